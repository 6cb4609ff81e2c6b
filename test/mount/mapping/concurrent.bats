#!/usr/bin/env bats
# GPU mappings beside writers, jobs and each other, by the seeded model in random_life.py.

load ../../support/helpers
load ../../support/cuda
load mapping

live_in() {
  mkdir "$1"
  cd "$1" || return 1
  WORK=$WORK run_python random_life.py $((${VRAMFS_TEST_SEED:-0} * 10 + $1)) "${MAPPING_STEPS:-60}"
}

lives() {
  local reserved
  reserved=$(statistic reserved_bytes)
  for seed in 1 2; do
    spawn live_in "$seed"
  done
  await_children
  eventually prints 0 statistic used_bytes
  eventually prints "$reserved" statistic reserved_bytes
}

@test "mapping: random lives on a fixed volume" {
  mount_on_card 56M
  lives
}

@test "mapping: random lives with compression and deduplication, on an elastic volume" {
  mount_importing 56M --compress --dedup --elastic -o slab_size=1M
  lives
}

@test "mapping: random lives on a pool" {
  POCL_DEVICES='pthread pthread' mount_importing 56M -d 0,1
  lives
}

@test "mapping: programs that map a file at the same moment get one copy" {
  mount_on_card 48M
  genbytes 35M | tee "$WORK/f" >f
  for i in {1..8}; do
    spawn gpumap -n -o "$WORK/out/$i" f
  done
  await_children
  for i in {1..8}; do
    cmp "$WORK/out/$i" "$WORK/f"
  done
  prints $((36 * MIB)) statistic used_bytes
}
