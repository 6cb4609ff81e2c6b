#!/bin/bash
# Runs suites of one build, several at a time, and ends with "N passed, N failed".
#
#   test/run.sh [--quick] BIN BUILD [SUITE...]
#
# A suite is test/unit/NAME_test.c, test/mount/FEATURE/NAME.bats, or a script that prints TAP. The
# default is all units and mount tests. With --quick, only the mount tests tagged "quick" run.
set -euo pipefail

filter=()
if [[ ${1:-} == --quick ]]; then
  filter=(--filter-tags quick)
  shift
fi
if (($# < 2)); then
  echo "usage: test/run.sh [--quick] BIN BUILD [SUITE...]" >&2
  exit 2
fi
here=$(cd "$(dirname "$0")" && pwd)
build=$(realpath -m "$2")
VRAMFS_BIN=$(realpath -m "$1")
export VRAMFS_BIN VRAMFS_TOOLS=$build/test/tools
shift 2

readonly UNIT_SECONDS=600
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export POCL_CACHE_DIR=${POCL_CACHE_DIR:-$scratch/pocl}

# shellcheck source=test/support/sanitizers/options.bash
source "$here/support/sanitizers/options.bash"
export_sanitizer_options "$here/support/sanitizers"

# Each suite has a mount table of its own, without the volumes of this machine. Otherwise a test that
# copies the table would keep another suite's daemon alive, and one that lists volumes would see more.
# The tests of a GPU compare its free memory, and so must be alone.
apart=()
jobs=1
if unshare --mount true 2>/dev/null; then
  apart=("$here/support/hide-volumes.sh" "$scratch")
  [[ ${VRAMFS_TEST_DEVICE:-cpu} != cpu ]] || jobs=$(($(nproc) < 3 ? $(nproc) + 1 : 4))
fi
jobs=${VRAMFS_TEST_JOBS:-$jobs}

print_tap() {
  case $1 in
    *.c) CMOCKA_MESSAGE_OUTPUT=TAP timeout -k 10 "$UNIT_SECONDS" "$build/test/unit/$(basename "$1" .c)" ;;
    *.bats) "${apart[@]}" bats --tap --timing --print-output-on-failure "${filter[@]}" "$1" ;;
    *) "$1" ;;
  esac
}

# run_suite SUITE NUMBER: a case that was planned and did not pass has failed, skipped or not. A
# suite that plans nothing, or fails with no case to blame, is one failure.
run_suite() {
  local tap=$scratch/$2.tap status=0 good planned bad TIMEFORMAT="# ${1##*/} took %0R s; %0U + %0S s of CPU"
  { time print_tap "$1" </dev/null || status=$?; } >"$tap" 2>&1
  read -r good planned < <(awk '
    /^1\.\.[0-9]+$/ { planned += substr($0, 4) }
    /^ok [0-9]/ && tolower($0) !~ /# skip/ { good++ }
    END { print good + 0, planned + 0 }' "$tap")
  bad=$((planned > good ? planned - good : 0))
  if ((!bad && (status != 0 || planned == 0))); then
    echo "not ok - $1 (exit status $status, $planned cases planned)" >>"$tap"
    bad=1
  fi
  flock "$scratch" cat "$tap"
  echo "$good $bad" >"$scratch/$2.count"
}

# Whether a suite belongs in the default list. Some test PoCL or mocks, and say nothing of a GPU.
# One needs the real CUDA.
is_wanted() {
  if [[ ${VRAMFS_TEST_DEVICE:-cpu} != cpu && $1 == */@(pocl|drivers|setup-check|oclgrind|sanitizers|mock-cuda|mapping-faults|keep-free).bats ]]; then
    return 1
  fi
  [[ ${VRAMFS_TEST_DEVICE:-cpu} != cpu || $1 != */engines.bats ]] || return 1
  [[ ${#filter[@]} == 0 || $1 != *.bats ]] || grep -qE '^# bats (file|test)_tags=quick$' "$1"
}

# The sources are listed, and not the programs, so that a unit that was not built is a failure.
suites=("$@")
if ((${#suites[@]} == 0)); then
  for suite in "$here"/unit/*_test.c "$here"/mount/*/*.bats; do
    if is_wanted "$suite"; then
      suites+=("$suite")
    fi
  done
fi

running=0
for i in "${!suites[@]}"; do
  if ((running++ >= jobs)); then
    wait -n || true
  fi
  (
    trap - INT QUIT # a background job would otherwise ignore them, and so would the tests
    run_suite "${suites[i]}" "$i"
  ) &
done
wait

passed=0
failed=0
for i in "${!suites[@]}"; do
  good=0 bad=1
  read -r good bad <"$scratch/$i.count" || true
  passed=$((passed + good))
  failed=$((failed + bad))
done
echo "$passed passed, $failed failed"
((failed == 0))
