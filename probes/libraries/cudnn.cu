// Filters an image with a cuDNN convolution.
// cuprobe: {needs: {std: 11, machine_code: true}, libraries: [cudnn]}
#define CUPROBE_ONE_STREAM
#include <cudnn.h>
#include <cuprobe.h>

#include <stdexcept>

static const int SIDE = 32, TAPS = 3, OUT_SIDE = SIDE - TAPS + 1;

static void require(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS) throw std::runtime_error(cudnnGetErrorString(status));
}

static cudnnTensorDescriptor_t square_image(int side) {
  cudnnTensorDescriptor_t shape;
  require(cudnnCreateTensorDescriptor(&shape));
  require(cudnnSetTensor4dDescriptor(shape, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, side, side));
  return shape;
}

CUPROBE(cudnn) {
  cuprobe::Buffer<float> in(SIDE * SIDE), weights(TAPS * TAPS), out(OUT_SIDE * OUT_SIDE);
  in.randomize(-1, 1);
  weights.randomize(-1, 1);

  cudnnHandle_t handle;
  cudnnFilterDescriptor_t filter;
  cudnnConvolutionDescriptor_t convolution;
  require(cudnnCreate(&handle));
  require(cudnnCreateFilterDescriptor(&filter));
  require(
      cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 1, 1, TAPS, TAPS));
  require(cudnnCreateConvolutionDescriptor(&convolution));
  require(cudnnSetConvolution2dDescriptor(convolution, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                                          CUDNN_DATA_FLOAT));
  const cudnnTensorDescriptor_t in_shape = square_image(SIDE), out_shape = square_image(OUT_SIDE);
  const float one = 1, zero = 0;
  require(cudnnConvolutionForward(handle, &one, in_shape, in.device(), filter, weights.device(),
                                  convolution, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, nullptr, 0,
                                  &zero, out_shape, out.device()));

  for (int y = 0; y < OUT_SIDE; ++y)
    for (int x = 0; x < OUT_SIDE; ++x) {
      double expected = 0;
      for (int tap = 0; tap < TAPS * TAPS; ++tap)
        expected += weights[tap] * in[(y + tap / TAPS) * SIDE + x + tap % TAPS];
      // cuDNN may multiply in TF32, which has 11 significant bits.
      CUPROBE_NEAR(out[y * OUT_SIDE + x], expected, 0.01);
    }

  require(cudnnDestroyTensorDescriptor(in_shape));
  require(cudnnDestroyTensorDescriptor(out_shape));
  require(cudnnDestroyConvolutionDescriptor(convolution));
  require(cudnnDestroyFilterDescriptor(filter));
  require(cudnnDestroy(handle));
}
