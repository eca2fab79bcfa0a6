// The `main` of a program of probes. With the headers beside it, which define all that cuprobe.h
// declares, it is one translation unit, so that a probe is built with one more command.
//
// By hand, `program [ARG...]` runs every probe with those arguments and prints for a person.
// cuprobe sets CUPROBE_TOKEN, passes `NAME COUNT ARG...` for each probe, and reads records.
#include <stdlib.h>
#include <unistd.h>

#include <exception>

#include "buffer.h"
#include "job.h"
#include "records.h"
#include "services.h"
#include "timer.h"

namespace cuprobe {

static Probe* probes;

void detail::enroll(const char* name, void (*body)(), cudaStream_t stream, bool one_stream) {
  Probe** last = &probes;
  while (*last) last = &(*last)->next;
  *last = static_cast<Probe*>(malloc(sizeof(Probe)));
  **last = Probe{name, body, stream, one_stream, NULL};
}

namespace {

enum { PASSED = 0, FAILED = 1, MISUSED = 2, SKIPPED = 77 };

void run_body() {
  try {
    require(cudaFree(NULL), "starting CUDA");
    job.probe->body();
    synchronize();
    if (!job.checked) decide("unchecked", "the probe checked no result");
    decide("passed", "%s", "");
  } catch (const Stop&) {
  } catch (const std::exception& exception) {
    const cudaError_t error = cudaGetLastError();
    if (error != cudaSuccess) decide_on_error(error, exception.what());
    decide("exception", "uncaught exception: %s", exception.what());
  }
}

int run(const Job& chosen) {
  job = chosen;
  if (token) {
    begin_record("begin", job.probe->name);
    end_record();
  } else {
    puts(job.probe->name);
  }
  run_body();
  const bool passed = !strcmp(job.verdict, "passed"), skipped = !strcmp(job.verdict, "skipped");
  if (token) {
    begin_record("end");
    put_text("verdict", job.verdict);
    put_text("message", job.message);
    end_record();
  } else {
    printf("  %s%s\n", passed ? "passed" : skipped ? "skipped: " : "FAILED: ", job.message);
  }
  return passed ? PASSED : skipped ? SKIPPED : FAILED;
}

// Says how many jobs it wrote, or 0 for arguments that name no probe.
int choose_jobs(Job* jobs, int argc, char** argv) {
  int count = 0;
  if (!token) {
    for (const Probe* probe = probes; probe; probe = probe->next)
      jobs[count++] = Job{probe, argc - 1, argv + 1};
    return count;
  }
  for (int at = 1; at + 1 < argc; at += 2 + jobs[count++].arg_count) {
    const Probe* probe = probes;
    while (probe && strcmp(probe->name, argv[at])) probe = probe->next;
    if (!probe) fprintf(stderr, "this program has no CUPROBE(%s)\n", argv[at]);
    if (!probe) return 0;
    jobs[count] = Job{probe, atoi(argv[at + 1]), argv + at + 2};
  }
  return count;
}

void open_records() {
  // Output survives a crash, and a probe's two streams stay in order with the records.
  setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
  untimed = getenv("CUPROBE_UNTIMED");
  if (!getenv("CUPROBE_TOKEN")) return;
  token = strdup(getenv("CUPROBE_TOKEN"));
  unsetenv("CUPROBE_TOKEN");
  records = fdopen(dup(STDOUT_FILENO), "w");
  dup2(STDOUT_FILENO, STDERR_FILENO);
}

int run_all(int argc, char** argv) {
  open_records();
  int most = argc;
  for (const Probe* probe = probes; probe; probe = probe->next) ++most;
  Job* jobs = static_cast<Job*>(calloc(most, sizeof(Job)));
  const int count = choose_jobs(jobs, argc, argv);
  bool one_stream = true;
  for (int index = 0; index < count; ++index) one_stream &= jobs[index].probe->one_stream;
  if (one_stream) setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0);

  int status = count > 0 ? SKIPPED : MISUSED;
  for (int index = 0; index < count; ++index) {
    const int ending = run(jobs[index]);
    if (status == SKIPPED || ending == FAILED) status = ending;
    // A sticky error fails every later call, so the remaining probes need a new process.
    if (cudaDeviceSynchronize() != cudaSuccess) {
      if (!token && index + 1 < count) puts("CUDA is unusable: the other probes were not run.");
      status = FAILED;
      break;
    }
    cudaSetDevice(0);
    cudaGetLastError();
  }
  free(jobs);
  return status;
}

}  // namespace
}  // namespace cuprobe

int main(int argc, char** argv) { return cuprobe::run_all(argc, argv); }
