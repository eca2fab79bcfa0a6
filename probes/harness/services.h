// What a probe may ask of its surroundings, and the figures that it may record.
#pragma once

#include <unistd.h>

#include "job.h"
#include "records.h"

namespace cuprobe {

int arg_count() { return job.arg_count; }

const char* arg(int index, const char* otherwise) {
  return index >= 0 && index < job.arg_count ? job.args[index] : otherwise;
}

const char* beside(const char* name) {
  static char path[8192];
  const ssize_t length = readlink("/proc/self/exe", path, sizeof path / 2);
  if (length < 0) fail("the program cannot find its own folder");
  path[length] = '\0';
  snprintf(strrchr(path, '/') + 1, sizeof path / 2, "%s", name);
  return path;
}

int attribute(cudaDeviceAttr which) {
  int device, value;
  REQUIRE(cudaGetDevice(&device));
  REQUIRE(cudaDeviceGetAttribute(&value, which, device));
  return value;
}

int gpu_arch() {
  return 10 * attribute(cudaDevAttrComputeCapabilityMajor) +
         attribute(cudaDevAttrComputeCapabilityMinor);
}

double random(double low, double high) {
  // Knuth's MMIX generator. Its high 24 bits are exact in a float.
  job.random_state = job.random_state * 6364136223846793005u + 1442695040888963407u;
  return low + (high - low) * (static_cast<int>(job.random_state >> 40) / 16777216.0);
}

void metric(const char* name, double value, const char* unit) {
  if (!__builtin_isfinite(value)) fail("the metric %s is %g", name, value);
  if (!token) return (void)printf("  %s: %.9g %s\n", name, value, unit);
  begin_record("metric", name);
  put_number("value", value);
  put_text("unit", unit);
  end_record();
}

void digest(const char* name, const void* data, size_t bytes) {
  uint64_t hash = 14695981039346656037u;  // FNV-1a
  for (size_t index = 0; index < bytes; ++index)
    hash = (hash ^ static_cast<const unsigned char*>(data)[index]) * 1099511628211u;
  char text[17];
  snprintf(text, sizeof text, "%016llx", static_cast<unsigned long long>(hash));
  if (!token) return (void)printf("  %s: digest %s\n", name, text);
  begin_record("digest", name);
  put_text("hash", text);
  end_record();
}

}  // namespace cuprobe
