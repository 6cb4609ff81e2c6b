#!/bin/bash
# Runs the targets that `make fuzzers` built, and prints TAP.
#   run.sh                      all, from their seeds alone: the same inputs on every run
#   run.sh SECONDS [TARGET...]  each for that long, adding to its corpus in build/fuzz/corpus
set -euo pipefail
cd "$(dirname "$0")/../.."

BUILD=build/fuzz

# Each target's longest input, and the number of runs that take it about 3 seconds.
TARGETS=(options command json regex archive deflate64 protocol)
declare -A MAX_LENGTH=([options]=512 [command]=512 [json]=512 [regex]=300 [archive]=16384 [deflate64]=512
  [protocol]=16384)
declare -A RUNS=([options]=30000 [command]=15000 [json]=12000 [regex]=1500 [archive]=20000 [deflate64]=3000
  [protocol]=15000)

# make_seeds TARGET DIRECTORY
make_seeds() {
  local line count=100
  if [[ -f test/fuzz/$1.seeds ]]; then
    while IFS= read -r line; do
      count=$((count + 1))
      printf %b "$line" >"$2/$count"
    done <"test/fuzz/$1.seeds"
  else
    "test/fuzz/$1_seeds.py" "$2"
  fi
}

# run_target TARGET [SECONDS]
run_target() {
  local seeds=$BUILD/seeds/$1 how
  rm -rf "$seeds" && mkdir -p "$seeds" "$BUILD/corpus/$1" && make_seeds "$1" "$seeds" || return
  if [[ $2 ]]; then
    how=(-max_total_time="$2" "$BUILD/corpus/$1")
  else
    how=(-seed=1 -runs="${RUNS[$1]}" -reload=0)
  fi
  # The sanitizers of clang 14 cannot cope with the address randomisation of newer kernels.
  time UBSAN_OPTIONS=print_stacktrace=1 setarch -R "$BUILD/$1" -dict="test/fuzz/$1.dict" \
    -max_len="${MAX_LENGTH[$1]}" -timeout=30 -close_fd_mask=2 -print_funcs=0 -artifact_prefix="$BUILD/$1-" \
    "${how[@]}" "$seeds"
}

main() {
  local seconds=${1:-} target number=0 status=0 TIMEFORMAT='%0R s, of CPU %0U + %0S'
  [[ $seconds =~ ^([1-9][0-9]*)?$ ]] || {
    echo "usage: $0 [SECONDS [TARGET...]]" >&2
    return 2
  }
  (($# < 2)) || TARGETS=("${@:2}")
  mkdir -p "$BUILD"
  echo "1..${#TARGETS[@]}"
  for target in "${TARGETS[@]}"; do
    if run_target "$target" "$seconds" &>"$BUILD/$target.log"; then
      echo "ok $((++number)) fuzz: $target"
      sed -nE 's/^#([0-9]+)\s+DONE +cov: ([0-9]+).*/# \1 runs, \2 edges/p; $s/^/# /p' "$BUILD/$target.log"
    else
      echo "not ok $((++number)) fuzz: $target"
      tail -n 60 "$BUILD/$target.log" | sed 's/^/# /'
      status=1
    fi
  done
  return "$status"
}

main "$@"
