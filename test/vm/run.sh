#!/bin/bash
# What `make test-vm` does: boots the guest, installs the package, and runs the suites against it.
#
#   test/vm/run.sh BIN BUILD CACHE PACKAGE [SUITE...]
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=test/vm/machine.bash
source "$here/machine.bash"

if (($# < 4)); then
  echo "usage: test/vm/run.sh BIN BUILD CACHE PACKAGE [SUITE...]" >&2
  exit 2
fi
bin=$1 build=$2 cache=$3 package=$4
suites=("${@:5}")
((${#suites[@]})) || suites=("$here"/*.bats)

VM=$(mktemp -d --tmpdir=/var/tmp)
export VM
qemu_pid=

clean_up() {
  if [[ $qemu_pid ]]; then
    kill "$qemu_pid" 2>/dev/null || true
    wait "$qemu_pid" || true
    cp "$VM/console" "$build/vm-console.log" || true
  fi
  rm -rf "$VM"
}
trap clean_up EXIT

pack_payload() {
  mkdir -p "$VM/payload/tools"
  cp "$package" "$here/provision.sh" "$VM/payload"
  cp "$build"/test/tools/{genbytes,racecheck,mixcheck,pressure} "$VM/payload/tools"
  "$here/kernels.sh" "$bin" "$build/vm-pocl"
  cp -R "$build/vm-pocl" "$VM/payload/pocl"
  tar -cf "$VM/payload.tar" -C "$VM" --owner=0 --group=0 --mode=a+rX payload
}

# Each case starts from the snapshot, so one that hangs the guest harms no other.
prepare() {
  local accelerator=tcg
  ! kvm_can_boot "$cache" || accelerator=kvm
  start_machine "$cache" "$accelerator" "$VM/payload.tar" && await_boot &&
    guest sh -ec 'tar -xmf /dev/vdc -C /opt; cd /opt/payload; ./provision.sh; sync' &&
    [[ ! $(monitor savevm ready | tee /dev/stderr) ]] &&
    echo "# Linux $(guest uname -r), $(guest systemctl --version | sed -n 1p), on $accelerator"
}

pack_payload
if ! prepare; then
  tail -n 30 "$VM/console" "$VM/qemu" || true
  echo "not ok - the guest did not boot, or did not take the package"
  echo "0 passed, 1 failed"
  exit 1
fi
VRAMFS_TEST_JOBS=1 "$here/../run.sh" "$bin" "$build" "${suites[@]}"
