// What an audit's figures stand beside: a plain cudaMemcpy, and cuBLAS.
//
//   nvcc -O2 audit-references.cu -lcublas -o references && ./references
#include <cublas_v2.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#define REQUIRE(call)                                    \
  if (const int status = (call)) {                       \
    std::fprintf(stderr, "%s: %d\n", #call, status);     \
    std::exit(1);                                        \
  }

// The median of 11, by the host's clock.
template <class Work>
static double seconds(Work work) {
  std::vector<double> times;
  for (int pass = 0; pass < 11; ++pass) {
    const auto started = std::chrono::steady_clock::now();
    work();
    REQUIRE(cudaDeviceSynchronize());
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - started;
    times.push_back(time.count());
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

static void copies() {
  const size_t bytes = 256 << 20;
  std::vector<char> pageable(bytes, 1);
  void *pinned, *device;
  REQUIRE(cudaMallocHost(&pinned, bytes));
  REQUIRE(cudaMalloc(&device, bytes));
  const auto copy = [&](const char* name, void* to, const void* from) {
    const double time = seconds([&] { REQUIRE(cudaMemcpy(to, from, bytes, cudaMemcpyDefault)); });
    std::printf("cudaMemcpy, %s: %.1f GB/s\n", name, bytes / time / 1e9);
  };
  copy("pinned to device", device, pinned);
  copy("device to pinned", pinned, device);
  copy("pageable to device", device, pageable.data());
  copy("device to pageable", pageable.data(), device);
}

static void product() {
  const int side = 8192;
  std::vector<half> numbers(size_t(side) * side);
  std::minstd_rand generator;
  for (half& number : numbers) number = std::uniform_real_distribution<float>(-1, 1)(generator);
  const size_t bytes = numbers.size() * sizeof(half);
  half* matrices[3];
  for (half*& matrix : matrices) {
    REQUIRE(cudaMalloc(&matrix, bytes));
    REQUIRE(cudaMemcpy(matrix, numbers.data(), bytes, cudaMemcpyDefault));
  }
  cublasHandle_t cublas;
  REQUIRE(cublasCreate(&cublas));
  const float one = 1, zero = 0;
  const double time = seconds([&] {
    REQUIRE(cublasGemmEx(cublas, CUBLAS_OP_T, CUBLAS_OP_N, side, side, side, &one, matrices[0],
                         CUDA_R_16F, side, matrices[1], CUDA_R_16F, side, &zero, matrices[2],
                         CUDA_R_16F, side, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  });
  std::printf("cuBLAS, FP16 with FP32 sums, side %d: %.0f TFLOP/s\n", side,
              2.0 * side * side * side / time / 1e12);
}

int main() {
  copies();
  product();
}
