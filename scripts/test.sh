#!/bin/bash
# Installs what is missing and tests three builds: plain, ASan with UBSan, and ThreadSanitizer.
# The last line is "N passed, N failed". WERROR=1 makes compiler warnings fatal.
set -euo pipefail
cd "$(dirname "$0")/.."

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

# test_build SANITIZE BIN BUILD [FILE.bats...]
test_build() {
  local label=${1:-plain} launcher=("${as_root[@]}")
  echo "# build: $label"
  if ! make -s -j"$(nproc)" SANITIZE="$1" test-programs; then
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

scripts/setup.sh test
test_build '' bin build/release
# Oclgrind checks the kernels, which are the same in every build. Python cannot load a sanitized library.
mapfile -t host_tests < <(printf '%s\n' test/mount/*.bats | grep -vE '/(oclgrind|python)\.bats$')
test_build address,undefined build/address/bin build/address "${host_tests[@]}"
test_build thread build/thread/bin build/thread test/mount/concurrent.bats
