// Multiplies single-precision matrices with cuBLAS.
// cuprobe: {needs: {std: 11, machine_code: true}, libraries: [cublas]}
#define CUPROBE_ONE_STREAM
#include <cublas_v2.h>
#include <cuprobe.h>

#include <stdexcept>

static const int SIDE = 1024;

static void require(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusName(status));
}

CUPROBE(cublas) {
  cuprobe::Buffer<float> a(SIDE * SIDE), b(SIDE * SIDE), product(SIDE * SIDE);
  a.randomize(-1, 1);
  b.randomize(-1, 1);
  cublasHandle_t handle;
  require(cublasCreate(&handle));
  const float one = 1, zero = 0;
  // cuBLAS works in the legacy stream, whatever this file's default is.
  for (cuprobe::Timer timer("sgemm", 0, 2.0 * SIDE * SIDE * SIDE, cudaStreamLegacy);
       timer.running();)
    require(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &one, a.device(), SIDE,
                        b.device(), SIDE, &zero, product.device(), SIDE));
  require(cublasDestroy(handle));

  // The matrices are stored by columns.
  for (int row = 0; row < SIDE; row += 65)
    for (int column = 0; column < SIDE; column += 67) {
      double expected = 0;
      for (int k = 0; k < SIDE; ++k) expected += a[k * SIDE + row] * b[column * SIDE + k];
      CUPROBE_NEAR(product[column * SIDE + row], expected, 1e-3);
    }
}
