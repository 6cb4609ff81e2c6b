#!/usr/bin/env bats
# The sweep of faults.bats on a backed volume and on a spilling one, with a disk that fails too.

load ../../support/helpers
load ../../support/faulty
load sweep

# The steps that reach the disk in ways of their own. `make faults` takes all.
SOME_STEPS='write_and|pieces|copy|mapping|names|grep_lines|hash_(xxh3|sha)|decode|archive_zip|own.tar|release'

# sweep_on backed|spilling STRIDE ARGUMENT...
sweep_on() {
  local options=(--backing "$WORK/disk")
  [[ $1 == backed ]] || options=(--spill "$WORK/disk" --resident 512K)
  [[ ${VRAMFS_TEST_FAULT_STRIDE:-} ]] || export VRAMFS_TEST_FAULT_STEPS=${VRAMFS_TEST_FAULT_STEPS:-$SOME_STEPS}
  mkdir "$WORK/disk"
  sweep "$2" work "${@:3}" "${options[@]}"
}

@test "disk faults: the backing folder's disk fails once" {
  sweep_on backed 5 disk once
}

@test "disk faults: the backing folder's disk is full" {
  sweep_on backed 5 full lasting
}

@test "disk faults: an OpenCL call fails on a backed volume" {
  sweep_on backed 41 opencl once --compress
}

@test "disk faults: OpenCL fails for good on a backed volume" {
  sweep_on backed 53 opencl lasting
}

@test "disk faults: an allocation fails on a backed volume" {
  sweep_on backed 43 allocation once
}

@test "disk faults: --include hides no failure to look up a folder" {
  VRAMFS_TEST_FAULT_STEPS='^grep_(tree|links)$' sweep_on backed 1 allocation once
}

@test "disk faults: the spill file's disk fails once" {
  sweep_on spilling 5 disk once --compress --dedup
}

@test "disk faults: the spill file's disk is full" {
  sweep_on spilling 5 full lasting
}

@test "disk faults: an OpenCL call fails on a spilling volume" {
  sweep_on spilling 41 opencl once
}

@test "disk faults: an allocation fails on a spilling volume" {
  sweep_on spilling 37 allocation once --compress
}
