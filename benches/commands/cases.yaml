# The cases under each input of inputs.rs: the arguments, the input in words, the exit status where
# it is not 0, and words of the output that show that the work was done.
nothing:
  - {run: --help, on: "", prints: Usage}
  - {run: completions bash, on: "", prints: _cuprobe}
  - {run: man, on: "", prints: .SH}
  - {run: detect, on: This machine, prints: GPU}
  - {run: export --to cmake --archs 90, on: One configuration, prints: CMAKE_CUDA_ARCHITECTURES}
  - {run: plan, on: The built-in matrix, prints: 96 cells}
matrices:
  - {run: plan --matrix largest.yaml, on: "100,000 cells", prints: 100000 cells}
  - {run: plan --matrix too-large.yaml, on: "100,400 cells, refused", exits: 2, prints: "100000"}
  - {run: export --to cmake --matrix largest.yaml --archs 90 --variant v7, on: "100,000 cells, narrowed to one configuration", prints: CMAKE_CUDA_ARCHITECTURES}
small-nights:
  - {run: show 13.0/gcc-11/hopper/v0/saxpy --results old.json, on: 256 cells, prints: passed}
  - {run: report new.json, on: 256 cells, exits: 1, prints: 256 cells}
  - {run: diff old.json new.json, on: 256 cells, exits: 1, prints: slower}
large-nights:
  - {run: show 13.0/gcc-11/hopper/v0/saxpy --results old.json, on: "50,000 cells with runs, timings and logs", prints: passed}
  - {run: report new.json, on: "50,000 cells", exits: 1, prints: 50000 cells}
  - {run: report shards/*, on: "50,000 cells in 100 shards", exits: 1, prints: 50000 cells}
  - {run: report new.json --format html, on: "50,000 cells", exits: 1, prints: </html>}
  - {run: report new.json --baseline old.json, on: "50,000 cells, twice", exits: 1, prints: slower}
  - {run: diff old.json new.json, on: "50,000 cells, twice", exits: 1, prints: slower}
fleet:
  - {run: report nodes/1.json, on: One audited node with 8 GPUs, prints: 8 GPUs}
  - {run: report nodes/*, on: "1,000 audited nodes with 8 GPUs each", exits: 1, prints: 8000 GPUs}
  - {run: report nodes/* --format prometheus, on: "1,000 audited nodes", exits: 1, prints: node1000}
  - {run: report nodes/* --out merged, on: "1,000 audited nodes", exits: 1, prints: 8000 GPUs}
logs:
  - {run: explain small.log, on: One failed compile, prints: api-removed}
  - {run: explain large.log, on: The same after 100 MB of commands and warnings, prints: api-removed}
projects:
  - {run: init --print small, on: A CMake project of 3 build files, prints: "cmake:"}
  - {run: init --print large, on: "20,000 compile commands, a quarter of them CUDA", prints: f19996.cu}
steps:
  - {run: cache --cache empty, on: An empty cache, prints: steps}
  - {run: cache --cache full, on: "200,000 steps", prints: holds 10 GB}
  - {run: cache prune --cache full, on: "200,000 steps, within the limit", prints: Freed 0 B}
programs:
  - {run: run --matrix 100.yaml --gpu none, on: "Warm: 10 tiny programs × 10 arch lists", prints: 100 built}
  - {run: build --matrix 5000.yaml, on: "Warm: 5,000 cells, 50 equal variants of those 100", prints: 5000 built}
  - {run: build --matrix 50000.yaml, on: "Warm: 50,000 cells, 500 equal variants of those 100", prints: 50000 built}
removed-field:
  - {run: bisect main --good 12.4 --gpu none, on: "Warm: 4 toolkits, and the channel is asked for its releases", prints: "12.9"}
built-program:
  - {run: inspect saxpy, on: The built-in probe for two archs, prints: sm_90}
library:
  - {run: inspect libcublasLt.so, on: "cuBLASLt of CUDA 12.4, 442 MB", prints: sm_90}
  - {run: inspect libcublasLt.so --covers sm_90, on: "cuBLASLt, some of whose code is for other GPUs", exits: 1, prints: sm_90}
