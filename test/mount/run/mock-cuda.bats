#!/usr/bin/env bats
# The cases of `vramctl run` that need the mock of CUDA, and say nothing of a GPU.

load ../../support/helpers
load ../../support/cuda
load run

@test "mock-cuda: a copy to a GPU that the volume cannot reach is the program's own" {
  mount_for_runs
  same_result second-device
  matches "$said" "1M: ${CAUSES[target]}.*1M: the volume is on another device"
  unmount_volume
  mount_volume
  same_result unreachable
  matches "$said" '2M: .*lacks cl_khr_external_memory'
}

@test "mock-cuda: a later version of a function is not wrapped, and threads may be cut short" {
  mount_for_runs
  passes unknown-functions
  passes cancelled
  same_result exit-while-copying
}
