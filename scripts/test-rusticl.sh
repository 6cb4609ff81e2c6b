#!/bin/bash
# Runs the kernels' tests on Mesa's rusticl, which it unpacks into build/ and does not install. It
# needs root, for a mount namespace in which those files lie over /usr.
#
#   scripts/test-rusticl.sh [RELEASE]      of Debian, such as trixie; default: this system's
set -euo pipefail
cd "$(dirname "$0")/.."

folder=$PWD/build/rusticl/${1:-own}

unpack() {
  local apt=(apt-get -qq -o "Dir::Cache=$folder" -o Debug::NoLocking=1) package
  mkdir -p "$folder"/{archives,lists}/partial
  if [[ ${1:-} ]]; then
    sed -n "s/^URIs: \(.*debian\)\$/deb \1 $1 main/p" /etc/apt/sources.list.d/debian.sources \
      >"$folder/sources.list"
    apt+=(-o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=-
      -o "Dir::State::Lists=$folder/lists")
    "${apt[@]}" update
    apt+=(-t "$1")
  fi
  "${apt[@]}" install --download-only --reinstall --no-install-recommends -y mesa-opencl-icd
  for package in "$folder"/archives/*.deb; do
    dpkg-deb -x "$package" "$folder/unpacking"
  done
  rm -f "$folder"/unpacking/etc/OpenCL/vendors/mesa.icd # Clover
  mv "$folder/unpacking" "$folder/root"
}

if [[ ! -d $folder/root ]]; then
  unpack "$@"
fi
export OCL_ICD_VENDORS=$folder/root/etc/OpenCL/vendors RUSTICL_ENABLE=llvmpipe

# shellcheck disable=SC2016 # for the inner shell
exec unshare --mount bash -euc '
  mount -t overlay -o "lowerdir=$0/root/usr:/usr" overlay /usr
  report=$(bin/vramfs --check) || true
  echo "$report"
  [[ $report != *"all kernels"* ]] || export VRAMFS_TEST_ON_HOST=1
  exec test/run.sh bin build/release "$@"' "$folder" \
  test/unit/{lz4,deflate,gather,xxh32,fingerprint,hash,grep}_test.c
