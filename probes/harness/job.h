// The probe that is running, and how it comes to a verdict.
#pragma once

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "../cuprobe.h"

namespace cuprobe {
namespace {

// Thrown to leave a probe. The verdict is stored first, so a probe cannot catch it away.
struct Stop {};

struct Probe {
  const char* name;
  void (*body)();
  cudaStream_t stream;
  bool one_stream;
  Probe* next;
};

struct Job {
  const Probe* probe;
  int arg_count;
  char** args;
  uint64_t random_state = 0;
  bool checked = false;
  const char* verdict = NULL;
  char message[1024] = "";
};

Job job;

#define FORMAT_MESSAGE(message, format)               \
  char message[sizeof job.message];                   \
  va_list values;                                     \
  va_start(values, format);                           \
  vsnprintf(message, sizeof message, format, values); \
  va_end(values)

// The first verdict stands.
__attribute__((format(printf, 2, 3))) void decide(const char* verdict, const char* format, ...) {
  if (job.verdict) return;
  FORMAT_MESSAGE(message, format);
  job.verdict = verdict;
  strcpy(job.message, message);
}

void decide_on_error(cudaError_t error, const char* place) {
  decide("cuda-error", "%s: CUDA error %d (%s): %s", place, error, cudaGetErrorName(error),
         cudaGetErrorString(error));
}

void require(cudaError_t error, const char* place) {
  if (error == cudaSuccess) return;
  decide_on_error(error, place);
  throw Stop();
}
#define REQUIRE(call) require(call, #call)

const char* base_name(const char* path) {
  const char* slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

}  // namespace

void skip(const char* format, ...) {
  FORMAT_MESSAGE(message, format);
  // The error that made the probe skip may be pending, but code that did not load is no skip.
  const cudaError_t error = cudaGetLastError();
  if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorUnsupportedPtxVersion)
    require(error, "kernel launch");
  synchronize();
  decide("skipped", "%s", message);
  throw Stop();
}

void fail(const char* format, ...) {
  FORMAT_MESSAGE(message, format);
  // A kernel that never ran leaves wrong results too, and its error is the real cause.
  synchronize();
  decide("wrong", "%s", message);
  throw Stop();
}

void synchronize() {
  require(cudaGetLastError(), "kernel launch or unchecked call");
  require(cudaDeviceSynchronize(), "kernel");
}

namespace detail {

void check_cuda(const char* file, int line, const char* text, cudaError_t error) {
  if (error == cudaSuccess) return;
  char place[512];
  snprintf(place, sizeof place, "%s:%d: %s", base_name(file), line, text);
  require(error, place);
}

void check(const char* file, int line, const char* text, bool holds) {
  job.checked = true;
  if (!holds) fail("%s:%d: %s does not hold", base_name(file), line, text);
}

void compare(const char* file, int line, const char* text, long double actual,
             long double expected, double tolerance, ptrdiff_t index) {
  job.checked = true;
  if (actual == expected || __builtin_fabsl(actual - expected) <= tolerance) return;
  char element[32] = "", within[32] = "";
  if (index >= 0) snprintf(element, sizeof element, "[%td]", index);
  if (tolerance > 0) snprintf(within, sizeof within, " within %g", tolerance);
  fail("%s:%d: %s%s is %.20Lg, expected %.20Lg%s", base_name(file), line, text, element, actual,
       expected, within);
}

}  // namespace detail
}  // namespace cuprobe
