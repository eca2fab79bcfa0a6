// Launches kernels from a kernel, and then one that waits for them all.
// cuprobe: {needs: {machine_code: true}, rdc: true}
#define CUPROBE_ONE_STREAM
#include <cuprobe.h>

static const int ROWS = 8, COLUMNS = 64;

static __global__ void fill_row(int* row, int factor) { row[threadIdx.x] = factor * threadIdx.x; }

static __global__ void add_rows(const int* table, int* sums) {
  int sum = 0;
  for (int row = 0; row < ROWS; ++row) sum += table[row * COLUMNS + threadIdx.x];
  sums[threadIdx.x] = sum;
}

static __global__ void parent(int* table, int* sums) {
  for (int row = 0; row < ROWS; ++row)
    fill_row<<<1, COLUMNS, 0, cudaStreamFireAndForget>>>(table + row * COLUMNS, row + 1);
  add_rows<<<1, COLUMNS, 0, cudaStreamTailLaunch>>>(table, sums);
}

CUPROBE(dynamic_parallelism) {
  cuprobe::Buffer<int> table(ROWS * COLUMNS), sums(COLUMNS);
  parent<<<1, 1>>>(table.device(), sums.device());
  for (int column = 0; column < COLUMNS; ++column)
    CUPROBE_EQUAL(sums[column], column * ROWS * (ROWS + 1) / 2);
}
