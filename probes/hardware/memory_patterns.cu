// Writes patterns to a quarter of free memory, or to 95% if given `full`, and reads them back.
// cuprobe: {timeout: 10m}
#include <string.h>

#include "pattern.cuh"

namespace {

const size_t CHUNK_WORDS = 128 * MIB / sizeof(Word);
const int MOST_CHUNKS = 8192;

// Plain allocations, in pieces so that fragmented memory serves too. Only the first must succeed.
struct Chunks {
  explicit Chunks(double bytes) : count(1) {
    CUPROBE_CUDA(cudaMalloc(&words[0], CHUNK_WORDS * sizeof(Word)));
    while (count < MOST_CHUNKS && this->bytes() < bytes &&
           cudaMalloc(&words[count], CHUNK_WORDS * sizeof(Word)) == cudaSuccess)
      ++count;
    cudaGetLastError();
  }
  ~Chunks() {
    while (count > 0) cudaFree(words[--count]);
  }
  double bytes() const { return double(count) * CHUNK_WORDS * sizeof(Word); }

  int count;
  Word* words[MOST_CHUNKS];
};

// All is written before any is read: no cache holds that much, and two addresses of one cell show.
void test(const Chunks& chunks, Pattern pattern) {
  Inspection inspection(pattern);
  for (int at = 0; at < chunks.count; ++at)
    fill(chunks.words[at], CHUNK_WORDS, pattern, at * CHUNK_WORDS);
  for (int at = 0; at < chunks.count; ++at) inspection.add(chunks.words[at], CHUNK_WORDS);
  inspection.conclude("memory");
}

}  // namespace

CUPROBE(memory_patterns) {
  const bool is_full = !strcmp(cuprobe::arg(0, ""), "full");
  if (is_full && cuprobe::attribute(cudaDevAttrIntegrated))
    cuprobe::skip("this GPU shares the host's memory, which a full test would exhaust");
  const double free = free_bytes(), share = is_full ? 0.95 : 0.25;
  const Chunks chunks(share * free);

  // Noise, solid words, a checkerboard, and in full a bit that walks through each half word.
  Pattern patterns[3 + 32] = {NOISE, {0, 0}, {0x5555555555555555ull, 0}};
  int count = 3;
  for (int bit = 0; is_full && bit < 32; ++bit) patterns[count++].bits = 0x100000001ull << bit;
  for (int at = 0; at < count; ++at) {
    const Pattern inverse = {~patterns[at].bits, patterns[at].noise};
    test(chunks, patterns[at]);
    test(chunks, inverse);
  }
  cuprobe::metric("patterns", 2 * count);
  cuprobe::metric("share", share);
  cuprobe::metric("tested", chunks.bytes() / GIB, "GiB");
  cuprobe::metric("free", free / GIB, "GiB");
}
