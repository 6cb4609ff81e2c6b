#!/usr/bin/env bats
# libvramfs with memory that the program allocated, whose bytes pass through a staging buffer.

load ../../support/helpers
load ../../support/cuda

KINDS=(own-host own-cuda)

@test "staging: random ranges match a model" {
  mount_importing 64M
  for kind in "${KINDS[@]}"; do
    sharecheck model "$kind" direct "$kind"
  done
}

# bats test_tags=quick
@test "staging: the end of the file, threads, a fork, mappings, detaching and bad calls" {
  mount_importing 64M
  for name in past-end threads coherence detached refusals; do
    for kind in "${KINDS[@]}"; do
      sharecheck "$name" "$kind" direct "$name-$kind"
    done
  done
  sharecheck private-fork own-host direct fork
}

@test "staging: memory larger than the buffer bypasses FUSE, and that of a GPU the link too" {
  local size=$((34 * MIB + 1))
  [[ $DEVICE == cpu ]] || size=$((258 * MIB + 1))
  mount_importing $((4 * size / MIB))M
  genbytes "$size" >f
  sync f
  before=$(($(statistic bytes_to_device) + $(statistic bytes_from_device)))
  sharecheck copy own-cuda direct f <<<by-gpu
  equal $(($(statistic bytes_to_device) + $(statistic bytes_from_device))) "$before"
  sharecheck copy own-host direct f <<<by-host
  for path in read_to_gpu write_from_gpu read_to_shared write_from_shared; do
    prints "$size" traced "$path" bytes
  done
  cmp f by-gpu
  cmp f by-host
}

@test "staging: with no direct way the same calls copy, and a full volume gives ENOSPC" {
  mount_importing 8M
  genbytes 5M | tee "$WORK/outside" >f
  for kind in "${KINDS[@]}"; do
    sharecheck past-end "$kind" copy "$WORK/past-end"
    prints 'copied the file is not on vramfs' \
      sharecheck copy "$kind" copy "$WORK/outside" <<<"$WORK/$kind"
    cmp f "$WORK/$kind"
    fails ENOSPC sharecheck copy "$kind" direct f <<<copy
    cmp -n $((3 * MIB)) f copy
    rm copy
  done
}
