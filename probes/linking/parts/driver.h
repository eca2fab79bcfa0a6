// Loads and checks the kernel of cubes.cu with the driver API, and no runtime.
#pragma once

#include <cuda.h>
#include <dirent.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Exits with the driver's own words, from which cuprobe tells the cause.
inline void require(CUresult result, const char* what) {
  if (result == CUDA_SUCCESS) return;
  const char *name = "unknown", *meaning = "unknown";
  cuGetErrorName(result, &name);
  cuGetErrorString(result, &meaning);
  fprintf(stderr, "%s: CUDA error %d (%s): %s\n", what, result, name, meaning);
  exit(EXIT_FAILURE);
}
#define REQUIRE(call) require(call, #call)

// Moves to the program's folder, makes a context, and returns the GPU's arch: 90 for 9.0.
inline int start(char* program) {
  if (chdir(dirname(program)) != 0) require(CUDA_ERROR_FILE_NOT_FOUND, "the program's folder");
  CUdevice gpu;
  CUcontext context;
  int major, minor;
  // With one work queue, a context starts in half the time.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0);
  REQUIRE(cuInit(0));
  REQUIRE(cuDeviceGet(&gpu, 0));
  REQUIRE(cuDevicePrimaryCtxRetain(&context, gpu));
  REQUIRE(cuCtxSetCurrent(context));
  REQUIRE(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu));
  REQUIRE(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu));
  return 10 * major + minor;
}

// PTX and cubins come one arch to a file. This names the newest from `oldest` on that suits the
// GPU. `pattern` reads the arch, and then its suffix or the dot.
inline const char* best_file(const char* pattern, int oldest, int gpu) {
  static char best[sizeof(dirent)];
  DIR* folder = opendir(".");
  while (const dirent* file = folder ? readdir(folder) : NULL) {
    int arch;
    char suffix;
    if (sscanf(file->d_name, pattern, &arch, &suffix) != 2 || arch < oldest || arch > gpu) continue;
    if ((suffix == 'a' && arch != gpu) || (suffix == 'f' && arch / 10 != gpu / 10)) continue;
    oldest = arch;
    strcpy(best, file->d_name);
  }
  if (folder) closedir(folder);
  if (!*best) require(CUDA_ERROR_NO_BINARY_FOR_GPU, "choosing a file");
  return best;
}

// Returns the program's exit status.
inline int check_cubes(const char* file) {
  const int count = 64;
  int cubes[count];
  CUmodule module;
  CUfunction kernel;
  CUdeviceptr out;
  void* arguments[] = {&out};
  require(cuModuleLoad(&module, file), file);
  REQUIRE(cuModuleGetFunction(&kernel, module, "cubes"));
  REQUIRE(cuMemAlloc(&out, sizeof cubes));
  REQUIRE(cuMemsetD8(out, 0xff, sizeof cubes));
  REQUIRE(cuLaunchKernel(kernel, 1, 1, 1, count, 1, 1, 0, NULL, arguments, NULL));
  REQUIRE(cuMemcpyDtoH(cubes, out, sizeof cubes));
  for (int index = 0; index < count; ++index) {
    if (cubes[index] == index * index * index) continue;
    fprintf(stderr, "wrong result: the cube of %d is not %d\n", index, cubes[index]);
    return EXIT_FAILURE;
  }
  printf("%s gave the right cubes\n", file);
  return EXIT_SUCCESS;
}
