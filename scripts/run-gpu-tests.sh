#!/bin/sh
# The entry point of what pack-gpu-tests.sh packs.
#
# Usage: run [FILTER...]   the tests that need a GPU
#        run bench         the GPU benchmark
set -eu

cd "$(dirname "$0")"
export CARGO_MANIFEST_DIR="$PWD" CARGO_BIN_EXE_cuprobe="$PWD/cuprobe"
export CUPROBE_TEST_CACHE="${CUPROBE_TEST_CACHE:-$PWD/cache}"
if [ "${1:-}" = bench ]; then
  exec ./gpu_phase nvbench.whl
fi
exec ./cli --ignored --test-threads 1 --skip disks:: --skip slurm:: --skip page:: --skip qmake --skip whole_grid "$@"
