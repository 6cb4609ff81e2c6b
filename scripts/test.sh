#!/bin/bash
# Installs what is missing, runs each suite, and ends with "N passed, N failed". Most run under ASan
# and UBSan. With --all, each runs in every build that it can. WERROR=1 makes compiler warnings fatal.
set -euo pipefail
cd "$(dirname "$0")/.."

if (($# > 1)) || [[ ${1:---all} != --all ]]; then
  echo "usage: scripts/test.sh [--all]" >&2
  exit 2
fi

passed=0
failed=0
scratch=$(mktemp -d)
export POCL_CACHE_DIR=$scratch/pocl

# The builds stay the user's; only the tests run as root.
as_root=()
if ((EUID != 0)) && command -v sudo >/dev/null; then
  kept=$(compgen -e | grep -E '^(VRAMFS|POCL|OCL)_' | paste -sd ,)
  as_root=(sudo --preserve-env="$kept")
fi

finish() {
  local status=$?
  "${as_root[@]}" rm -rf "$scratch"
  ((status == 0)) || failed=$((failed + 1))
  echo "$passed passed, $failed failed"
  exit $((failed > 0))
}
trap finish EXIT
trap 'exit 1' INT TERM

# test_build SANITIZE BIN BUILD SUITE...
test_build() {
  local label=${1:-plain} launcher=("${as_root[@]}")
  echo "# build: $label"
  if ! make -s -j"$(nproc)" SANITIZE="$1" test-programs ${1:+CFLAGS="${CFLAGS:--O1 -g1}"}; then
    failed=$((failed + 1))
    return
  fi
  # The sanitizers of GCC 13 and older crash on kernels with 32 bits of address randomisation.
  if [[ $1 ]] && setarch -R true 2>/dev/null; then
    launcher+=(setarch -R)
  fi
  "${launcher[@]}" test/run.sh "${@:2}" | tee "$scratch/output" |
    sed -uE "s/^[0-9]+ passed, [0-9]+ failed$/# $label: &/" || true
  if [[ $(tail -n 1 "$scratch/output") =~ ^([0-9]+)\ passed,\ ([0-9]+)\ failed$ ]]; then
    passed=$((passed + BASH_REMATCH[1]))
    failed=$((failed + BASH_REMATCH[2]))
  else
    failed=$((failed + 1))
  fi
}

# The slowest come first, so that none ends alone. For most, the size of the source is a fair guess.
# engines.bats needs a GPU.
list_suites() {
  {
    printf 'test/mount/%s.bats\n' faults/faults faults/disk-faults device/oclgrind web/page fs/space \
      cache/coherence mapping/mapping-faults codec/encoding store/reduction store/reduction-space \
      device/pocl
    echo test/unit/model_test.c
    stat -c '%s %n' test/unit/*_test.c test/mount/*/*.bats | sort -rn | cut -d ' ' -f 2
  } | awk -v device="${VRAMFS_TEST_DEVICE:-cpu}" '!seen[$0]++ && (device != "cpu" || !/engines/)'
}

# pick REGEX lists the suites whose names match, and omit REGEX the others.
pick() {
  list_suites | grep -E "${@:2}" "/($1)[.]"
}

omit() {
  pick "$1" -v
}

# Oclgrind checks the kernels, which are the same in every build. Python cannot load a sanitized library.
ONLY_PLAIN='oclgrind|python|bind|pytorch'
# These spend their time in other programs, the kernels or the preloaded library, where a sanitizer
# sees nothing.
RATHER_PLAIN=$ONLY_PLAIN'|install|manuals|sanitizers|copies|mock-cuda|hook|cluster|page'
# These fill volumes to count what fits, which a sanitizer makes too slow for every run.
RATHER_PLAIN+='|space|reduction-space|image-sizing'
THREADED='concurrent|soak|release'

if (($#)); then
  mapfile -t plain < <(pick '.*')
  mapfile -t address < <(omit "$ONLY_PLAIN")
  mapfile -t thread < <(pick "$THREADED|library|.*_test")
else
  mapfile -t plain < <(pick "$RATHER_PLAIN")
  mapfile -t address < <(omit "$RATHER_PLAIN|$THREADED")
  mapfile -t thread < <(pick "$THREADED")
fi

scripts/setup.sh test
make -s -j"$(nproc)" fuzzers || failed=$((failed + 1))
test_build '' bin build/release "${plain[@]}" test/fuzz/run.sh
test_build address,undefined build/address/bin build/address "${address[@]}"
test_build thread build/thread/bin build/thread "${thread[@]}"
