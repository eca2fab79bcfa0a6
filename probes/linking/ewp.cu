// Calls the device runtime from an extensible whole program, without relocatable device code.
// cuprobe: {needs: {machine_code: true}, ewp: true, rdc: false, lto: false}
#define CUPROBE_ONE_STREAM
#include <cuprobe.h>

static const int COUNT = 64;

static __global__ void child(int* out, int offset) { out[threadIdx.x] = offset + threadIdx.x; }
static __global__ void parent(int* out, int offset) { child<<<1, COUNT>>>(out, 2 * offset); }

CUPROBE(ewp) {
  cuprobe::Buffer<int> out(COUNT);
  parent<<<1, 1>>>(out.device(), 500);
  for (int index = 0; index < COUNT; ++index) CUPROBE_EQUAL(out[index], 1000 + index);
}
