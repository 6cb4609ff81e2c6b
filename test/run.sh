#!/bin/bash
# Runs the units and the mount tests of one build, and ends with "N passed, N failed".
#
#   test/run.sh BIN BUILD [FILE.bats...]
set -euo pipefail

if (($# < 2)); then
  echo "usage: test/run.sh BIN BUILD [FILE.bats...]" >&2
  exit 2
fi
here=$(cd "$(dirname "$0")" && pwd)
build=$(realpath -m "$2")
VRAMFS_BIN=$(realpath -m "$1")
export VRAMFS_BIN VRAMFS_TOOLS=$build/test/tools
shift 2

readonly UNIT_SECONDS=600
passed=0
failed=0
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export POCL_CACHE_DIR=${POCL_CACHE_DIR:-$scratch/pocl}

# shellcheck source=test/sanitizers/options.bash
source "$here/sanitizers/options.bash"
export_sanitizer_options "$here/sanitizers"

# Runs a command that prints TAP. A case that was planned and did not pass has failed, skipped or
# not; a command that plans nothing, or fails with no case to blame, is one failure.
tally() {
  local status=0 good planned
  "$@" </dev/null 2>&1 | tee "$scratch/tap" || status=$?
  read -r good planned < <(awk '
    /^1\.\.[0-9]+$/ { planned += substr($0, 4) }
    /^ok [0-9]/ && tolower($0) !~ /# skip/ { good++ }
    END { print good + 0, planned + 0 }' "$scratch/tap")
  passed=$((passed + good))
  if ((planned > good)); then
    failed=$((failed + planned - good))
  elif ((status != 0 || planned == 0)); then
    echo "not ok - $* (exit status $status, $planned cases planned)"
    failed=$((failed + 1))
  fi
}

# The sources are listed, and not the programs, so that one that was not built is a failure.
for source in "$here"/unit/*_test.c; do
  unit=$(basename "$source" .c)
  echo "# $unit"
  CMOCKA_MESSAGE_OUTPUT=TAP tally timeout -k 10 "$UNIT_SECONDS" "$build/test/unit/$unit"
done

files=("$@")
if ((${#files[@]} == 0)); then
  for file in "$here"/mount/*.bats; do
    if [[ ${VRAMFS_TEST_DEVICE:-cpu} == cpu || $file != */@(pocl|setup-check|oclgrind).bats ]]; then
      files+=("$file")
    fi
  done
fi
echo "# mount tests"
tally bats --tap --timing --print-output-on-failure "${files[@]}"

echo "$passed passed, $failed failed"
((failed == 0))
