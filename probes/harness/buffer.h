// The part of a Buffer that does not depend on its type.
#pragma once

#include <stdlib.h>

#include "job.h"

namespace cuprobe {
namespace {

void* allocate(size_t bytes) {
  void* memory = malloc(bytes ? bytes : 1);
  if (!memory) fail("the host is out of memory: %zu bytes were asked for", bytes);
  return memory;
}

// A copy on the legacy stream is not ordered with non-blocking streams, hence the waits.
void copy(void* to, const void* from, size_t bytes) {
  synchronize();
  REQUIRE(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
  synchronize();
}

}  // namespace

namespace detail {

Memory::Memory(size_t count, size_t width)
    : device_(NULL), host_(NULL), count_(count), width_(width) {
  synchronize();
  REQUIRE(cudaMalloc(&device_, bytes()));
  poison();
}

Memory::~Memory() {
  cudaFree(device_);
  free(host_);
}

void Memory::upload() { copy(device_, host_copy(), bytes()); }

void Memory::download() {
  if (!host_) host_ = allocate(bytes());
  copy(host_, device_, bytes());
}

void Memory::zero() { set_bytes(0); }
void Memory::poison() { set_bytes(0xff); }

void Memory::digest(const char* name) {
  download();
  cuprobe::digest(name, host_, bytes());
}

void* Memory::host_copy() { return host_ ? host_ : (download(), host_); }

void Memory::read(size_t index, void* element) const {
  if (index >= count_) fail("element %zu of a buffer of %zu was asked for", index, count_);
  copy(element, static_cast<char*>(device_) + index * width_, width_);
}

void Memory::fill_randomly(double low, double high, void (*store)(void*, double)) {
  // A prime, so that an index that is wrong by a power of two meets another value.
  const size_t period = count_ < 32749 ? count_ : 32749;
  char* values = static_cast<char*>(allocate(period * width_));
  for (size_t index = 0; index < period; ++index) store(values + index * width_, random(low, high));
  copy(device_, values, period * width_);
  free(values);
  for (size_t filled = period * width_; filled < bytes(); filled *= 2) {
    const size_t left = bytes() - filled;
    REQUIRE(cudaMemcpy(static_cast<char*>(device_) + filled, device_, left < filled ? left : filled,
                       cudaMemcpyDeviceToDevice));
  }
  forget_host_copy();
}

void Memory::set_bytes(int value) {
  synchronize();
  REQUIRE(cudaMemset(device_, value, bytes()));
  forget_host_copy();
}

void Memory::forget_host_copy() {
  synchronize();
  free(host_);
  host_ = NULL;
}

}  // namespace detail
}  // namespace cuprobe
