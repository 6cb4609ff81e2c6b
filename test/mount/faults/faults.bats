#!/usr/bin/env bats
# Fails OpenCL calls and allocations in turn; see sweep.py. This suite takes a sample of the
# calls, and `make faults` takes them all.

load ../../support/helpers
load ../../support/faulty
load sweep

REDUCED=(--compress --dedup --elastic -o slab_size=1M)

@test "faults: an OpenCL call of the workload fails once" {
  sweep 29 work opencl once
}

@test "faults: an OpenCL call fails once, on a volume with data reduction" {
  sweep 31 work opencl once "${REDUCED[@]}"
}

@test "faults: OpenCL fails for good" {
  sweep 41 work opencl lasting "${REDUCED[@]}"
}

@test "faults: an allocation of the workload fails once" {
  sweep 17 work allocation once "${REDUCED[@]}"
}

# bats test_tags=quick
@test "faults: fsck takes no lack of memory for damage" {
  VRAMFS_TEST_FAULT_STEPS='^fsck$' sweep 1 work allocation once "${REDUCED[@]}"
}

@test "faults: a save that lacks memory reports no success" {
  VRAMFS_TEST_FAULT_STEPS='^save$' sweep 1 work allocation once "${REDUCED[@]}"
}

@test "faults: a compressed file that cannot be read is not reported as having no match" {
  VRAMFS_TEST_FAULT_STEPS='^grep_compressed$' sweep 1 work opencl once
}

@test "faults: allocation fails for good" {
  sweep 23 work allocation lasting
}

@test "faults: an OpenCL call of mounting or unmounting fails once" {
  sweep 61 life opencl once "${REDUCED[@]}"
}

@test "faults: an unmount whose kernel fails to compile saves before it ends" {
  VRAMFS_TEST_FAULT_STEPS='^stop$' VRAMFS_TEST_FAULT_TURNS=12 sweep 1 life opencl once "${REDUCED[@]}"
}

@test "faults: OpenCL fails for good while mounting or unmounting" {
  sweep 67 life opencl lasting
}

@test "faults: an allocation of mounting or unmounting fails once" {
  sweep 41 life allocation once
}

@test "faults: an unmount that lacks memory saves before it ends" {
  VRAMFS_TEST_FAULT_STEPS='^stop$' VRAMFS_TEST_FAULT_TURNS=12 sweep 1 life allocation once
}

@test "faults: allocation fails for good while mounting or unmounting" {
  sweep 43 life allocation lasting "${REDUCED[@]}"
}
