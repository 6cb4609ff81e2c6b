#!/bin/bash
# Checks format, static analysis, shell scripts, Python, JavaScript and includes. Runs them all, even if
# one fails.
# With --deep the analyzer follows as many paths as it does by default, which takes five times as long.
set -euo pipefail
shopt -s globstar nullglob
cd "$(dirname "$0")/.."

ANALYZER_NODES=10000
[[ ${1:-} != --deep ]] || ANALYZER_NODES=225000

c_sources=({src,test,bench,examples}/**/*.c)
c_headers=({src,test,bench,include}/**/*.h)
shell_files=(.ci/run {scripts,test,bench}/**/*.{sh,bash,bats} packaging/**/*.{sh,bash}
  packaging/systemd/*-sleep.in)

check_format() {
  clang-format --dry-run --Werror "${c_sources[@]}" "${c_headers[@]}" cl/*/*
}

check_analysis() {
  local flags
  read -ra flags < <(make -s --no-print-directory print-flags)
  printf '%s\n' "${c_sources[@]}" |
    xargs -P "$(nproc)" -I {} clang-tidy --quiet {} -- "${flags[@]}" \
      -Xclang -analyzer-config -Xclang max-nodes="$ANALYZER_NODES" 2>&1 |
    sed -E '/^[0-9]* warnings? generated\.$/d'
}

# The tests build with gcc, and clang warns of other things. This is the one that clang-tidy came with.
check_clang() {
  local flags
  read -rd '' -a flags < <(make -s --no-print-directory WERROR=1 print-flags print-warnings) || true
  printf '%s\n' src/**/*.c | xargs -P "$(nproc)" -n 20 \
    "$(dirname "$(realpath "$(command -v clang-tidy)")")/clang" "${flags[@]}" -fsyntax-only
}

check_shell() {
  shellcheck --external-sources "${shell_files[@]}"
}

# Tests need no type annotations, so mypy sees the source alone.
check_python() {
  local sources=(bench scripts/*.py src/preload python)
  black --quiet --check --diff --line-length 100 "${sources[@]}" test &&
    flake8 --max-line-length 100 --extend-ignore E203 "${sources[@]}" test &&
    mypy --strict --no-error-summary --cache-dir /dev/null "${sources[@]}"
}

check_page() {
  tsc --project src/cmd/web && NODE_PATH=/usr/share/nodejs eslint --format unix src/cmd/web/page
}

# PoCL and recent Clang let a function share a built-in's name. Older compilers refuse the program.
check_kernel_names() {
  local headers name status=0
  headers=("$(dirname "$(realpath "$(command -v clang-tidy)")")"/../lib/clang/*/include/opencl-c.h)
  ((${#headers[@]})) || return 1
  while read -r name; do
    if grep -q "__ovld.* $name(" "${headers[@]}"; then
      echo "cl: $name is a built-in function of OpenCL C"
      status=1
    fi
  done < <(grep -hoP '^(INLINE|static|kernel) .*?\b\K\w+(?=\((?!\())' cl/*/*)
  return "$status"
}

failures=()
check_format || failures+=(format)
check_analysis || failures+=(analysis)
check_clang || failures+=(clang)
check_shell || failures+=(shell)
check_python || failures+=(python)
check_page || failures+=(page)
python3 scripts/check_includes.py || failures+=(includes)
check_kernel_names || failures+=(kernel-names)
if ((${#failures[@]})); then
  echo "lint: failed: ${failures[*]}" >&2
  exit 1
fi
echo "lint: clean"
