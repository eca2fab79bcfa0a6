// Times a loop's body.
#pragma once

#include <stdlib.h>
#include <time.h>

#include "job.h"
#include "records.h"

namespace cuprobe {
namespace {

// Under a sanitizer, a timed body runs once.
bool untimed;

double seconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

}  // namespace

// Each sample is enqueued behind a closed gate, so that the GPU never waits for the host between
// the sample's two events. The gate is a host function: a kernel would need code for every arch.
struct Sampler {
  enum { FEWEST = 5, ENOUGH = 20, MOST = 500 };
  enum Gate { CLOSED, OPEN, GAVE_WAY };

  char* name;
  double bytes, flops, started;
  cudaStream_t stream;
  cudaEvent_t start, stop;
  void* flush;
  int flush_bytes, passes, count, gate;
  double sorted_us[MOST];

  // A body that waits for the GPU would wait for ever, so the gate gives way after a second.
  static void hold_stream(void* gate_pointer) {
    int* gate = static_cast<int*>(gate_pointer);
    const double limit = seconds() + 1;
    while (__atomic_load_n(gate, __ATOMIC_ACQUIRE) == CLOSED)
      if (seconds() > limit) __sync_bool_compare_and_swap(gate, CLOSED, GAVE_WAY);
  }

  void open_gate() { __sync_bool_compare_and_swap(&gate, CLOSED, OPEN); }

  double median() const { return (sorted_us[(count - 1) / 2] + sorted_us[count / 2]) / 2; }

  void prepare() {
    synchronize();
    flush_bytes = attribute(cudaDevAttrL2CacheSize);
    REQUIRE(cudaMalloc(&flush, flush_bytes));
    REQUIRE(cudaEventCreate(&start));
    REQUIRE(cudaEventCreate(&stop));
    REQUIRE(cudaMemsetAsync(flush, 0, flush_bytes, stream));
    started = seconds();
    if (!token) return;
    begin_record("timing", name);
    if (bytes > 0) put_number("bytes", bytes);
    if (flops > 0) put_number("flops", flops);
    end_record();
  }

  void begin_sample() {
    if (gate != GAVE_WAY) {
      gate = CLOSED;
      REQUIRE(cudaLaunchHostFunc(stream, hold_stream, &gate));
    }
    REQUIRE(cudaMemsetAsync(flush, 0, flush_bytes, stream));
    REQUIRE(cudaEventRecord(start, stream));
  }

  void end_sample() {
    REQUIRE(cudaEventRecord(stop, stream));
    open_gate();
    synchronize();
    float milliseconds;
    REQUIRE(cudaEventElapsedTime(&milliseconds, start, stop));
    const double us = 1000.0 * milliseconds;
    int rank = count++;
    for (; rank > 0 && sorted_us[rank - 1] > us; --rank) sorted_us[rank] = sorted_us[rank - 1];
    sorted_us[rank] = us;
    if (!token) return;
    begin_record("sample");
    fprintf(records, ",\"us\":%.3f", us);
    end_record();
  }

  bool is_done() const {
    const bool out_of_time = count >= FEWEST && seconds() - started > 0.1;
    return count == MOST || out_of_time || (count >= ENOUGH && is_tight());
  }

  // The median's 95% interval lies within about the root of the count from the middle rank.
  bool is_tight() const {
    int reach = 1;
    while (reach * reach < count) ++reach;
    const double width = sorted_us[count / 2 + reach] - sorted_us[count / 2 - reach];
    return width <= 0.01 * median() || width <= 0.15;
  }
};

Timer::Timer(const char* name, double bytes, double flops, cudaStream_t stream)
    : sampler_(new Sampler()) {
  sampler_->name = strdup(name);
  sampler_->bytes = bytes;
  sampler_->flops = flops;
  sampler_->stream = stream ? stream : job.probe->stream;
}

Timer::~Timer() {
  sampler_->open_gate();
  cudaDeviceSynchronize();
  if (sampler_->start) cudaEventDestroy(sampler_->start);
  if (sampler_->stop) cudaEventDestroy(sampler_->stop);
  cudaFree(sampler_->flush);
  free(sampler_->name);
  delete sampler_;
}

bool Timer::running() {
  const int passes = sampler_->passes++;
  // The first pass has no gate: loading a kernel behind one would wait for it.
  if (passes == 0) return true;
  if (untimed) return false;
  passes == 1 ? sampler_->prepare() : sampler_->end_sample();
  if (sampler_->is_done()) {
    if (!token) printf("  %s: %.2f us\n", sampler_->name, sampler_->median());
    return false;
  }
  sampler_->begin_sample();
  return true;
}

}  // namespace cuprobe
