#!/usr/bin/env bats
# GPU mappings: fails call 1 of a mapping's life, then call 2, and so on until a run meets no fault.

load ../../support/helpers
load ../../support/cuda
load ../../support/faulty
load mapping

# life: maps a file of two pieces, and changes it so that it moves back. Any error must be reported.
life() {
  if said=$(gpumap -a 8:1 -o "$WORK/mapped" f 2>&1); then
    cmp "$WORK/mapped" "$WORK/f"
  else
    matches "$said" '^gpumap: '
  fi
  [[ $said == shared ]] || refusals=$((refusals + 1))
  truncate -s $((17 * MIB - CHUNK)) f 2>/dev/null || true
  df "$MNT" >/dev/null
}

# sweep ARM DISARM: ARM takes the number of the call, and DISARM prints whether one failed.
sweep() {
  local reserved struck=1 call refusals=0
  genbytes 17M >"$WORK/f"
  await_kernels
  reserved=$(statistic reserved_bytes)
  for ((call = 1; struck; call += STRIDE)); do
    echo "call $call"
    cp "$WORK/f" f
    sync f
    "$1" "$call"
    life
    struck=$("$2")
    is_clean
    cmp -n $((17 * MIB - CHUNK)) <(dd if=f bs=1M iflag=direct status=none) "$WORK/f"
    rm f
    eventually prints "$reserved" statistic reserved_bytes
    eventually prints 0 statistic used_bytes
    eventually prints 0 statistic gpu_mappings
    prints '' find "/proc/$(statistic pid)/fd" -lname '*mock-cuda*'
  done
  at_least "$refusals" 2
}

arm_cuda() {
  echo "$1" >"$MOCK_CUDA_FAULT"
}

disarm_cuda() {
  echo $(($(<"$MOCK_CUDA_FAULT") == 0))
  echo 0 >"$MOCK_CUDA_FAULT"
}

arm_panel() {
  panel "countdown=$1" fired=0 "layer=$LAYER"
}

disarm_panel() {
  panel layer=0 fired
}

# The daemon has logged and counted the faults, which the usual clean-up would take for a failure.
finish() {
  prints ok statistic state
  leave_mount
  eventually unmount
  HARMLESS_LOG='^vramfs: ' await_daemon
}

@test "mapping faults: a call of CUDA fails, in the daemon or in the program" {
  export MOCK_CUDA_FAULT=$WORK/fault
  mount_on_card 24M
  STRIDE=1 sweep arm_cuda disarm_cuda
  finish
}

@test "mapping faults: an OpenCL call fails" {
  use_faulty_daemon
  mount_on_card 24M
  LAYER=opencl STRIDE=${VRAMFS_TEST_FAULT_STRIDE:-3} sweep arm_panel disarm_panel
  finish
}

@test "mapping faults: an allocation fails" {
  use_faulty_daemon
  mount_on_card 24M --dedup
  LAYER=allocation STRIDE=1 sweep arm_panel disarm_panel
  finish
}

@test "mapping faults: memory that the card will not give back at once is not shown as free" {
  use_faulty_daemon
  mount_on_card 24M
  reserved=$(statistic reserved_bytes)
  genbytes 20M >f
  maps_as f f
  eventually prints "$reserved" statistic reserved_bytes
  panel "full_context=$(panel last_context)"
  rm f
  eventually prints 0 statistic exported_bytes
  prints $((20 * MIB)) df_used
  fill_volume filler
  has %s $((4 * MIB)) filler
  rm filler
  panel full_context=0
  eventually prints "$reserved" statistic reserved_bytes
  eventually prints 0 df_used
  genbytes 24M >full
}

@test "mapping faults: an unmount takes no memory in place of what a program still has" {
  use_faulty_daemon
  mount_on_card 48M
  await_kernels
  reserved=$(statistic reserved_bytes)
  genbytes 32M | tee "$WORK/f" >f
  hold one f
  rm f
  eventually prints "$reserved" statistic reserved_bytes
  panel fired=0 "full_context=$(panel last_context)"
  unmount_volume
  prints 0 panel fired
  let_go one "$WORK/f"
}

@test "mapping faults: a lost device is not mapped" {
  use_faulty_daemon
  mount_on_card 24M
  genbytes 1M >f
  maps_as f f
  panel slab=-1 order=wipe slept=5
  eventually prints lost statistic state
  fails EIO gpumap f
  rm f
  leave_mount
  eventually unmount
  HARMLESS_LOG='^vramfs: ' await_daemon
}
