#!/usr/bin/env bats
# Everything at once, on a nearly full volume. `make soak` makes a long run of it.

load ../../support/helpers
load ../../support/image
load memory

SOAK=$VRAMFS_TOOLS/soak
RUN_SECONDS=10
[[ ! ${SOAK_LONG-} ]] || RUN_SECONDS=$SOAK_SECONDS
export POCL_DEVICES='pthread pthread'
export MALLOC_ARENA_MAX=128 # as on 16 cores

# The clients get this much, which is less than they want. A file that never changes takes the rest.
ROOM=$((16 * MIB))

# mount_everything SIZE IMAGE [OPTION...]. On PoCL it is a pool of two. A GPU works alone, since
# PoCL beside it would slow it down.
mount_everything() {
  local devices=$DEVICE
  [[ $DEVICE != cpu ]] || devices=0,1
  start_daemon "$MNT" "$1" --foreground "${MOUNT_OPTIONS[@]}" -d "$devices" \
    --compress --dedup --elastic --image "$2" "${@:3}"
  prints "$DEVICE" statistic device_type
}

say() {
  if [[ ${SOAK_LONG-} ]]; then
    sed -u 's/^/# /' >&3
  else
    cat
  fi
}

# An image does not keep the room that fallocate reserved.
describe_files() {
  describe_tree | sed 's/ blocks=.*//'
}

# As unmount_volume, but a timed save may have given way to writers.
unmount_after_soak() {
  leave_mount
  vramctl fsck "$MNT"
  prints 0 statistic device_errors
  eventually unmount
  end_daemon 0
  prints '' sed -E '/^vramfs: (warning: |cannot save image .*: volume full)/d' "$LOG"
}

# What the daemon holds for its callers: sockets, pipes and their memory. It keeps the socket on which
# it listens, whose flags are 00010000, and a GPU's driver keeps both ends of some pipes.
held() {
  local process unpaired=(cat)
  [[ $DEVICE == cpu ]] || unpaired=(uniq -u)
  process=/proc/$(statistic pid)
  comm -23 <(find "$process/fd" -printf '%l\n' | grep -E '^(socket|pipe|/memfd):' | sort | "${unpaired[@]}") \
    <(awk '$4 == "00010000" { print "socket:[" $7 "]" }' /proc/net/unix | sort) | wc -l
  grep -c /memfd: "$process/maps" || true
}

others_jobs() {
  vramctl jobs --json . | jq -c '[.jobs[] | select(.operation != "jobs")]'
}

# This leaves out metadata_bytes, because the tables of chunks never shrink.
usage() {
  grep -E '^(used|logical|stranded|unsettled|[a-z]+_saved)_bytes |^inodes ' .vramfs/stats
}

@test "soak: clients killed at random, beside jobs, saves and resizes, lose and leave nothing" {
  metered mount_everything "${VRAMFS_TEST_SIZE:-20M}" "$WORK/image" --save-every "$((RUN_SECONDS / 10))s"
  ballast=$(($(statistic total_bytes) - ROOM))
  unused=$(usage)
  idle=$(held)
  genbytes "$ballast" >ballast

  spawn sample_memory "$WORK/stop" "$WORK/memory"
  "$SOAK" "$RUN_SECONDS" $(((DEADLINE - RUN_SECONDS) / 2)) "$WORK" 3>&- | say
  touch "$WORK/stop"
  await_children
  report_memory "$WORK/memory" | say

  for path in pack device_unpack read_to_shared write_from_shared write_mapped; do
    at_least "$(traced "$path" count)" 1
  done
  eventually prints '[]' others_jobs
  eventually prints "$idle" held
  vramctl fsck .
  cmp ballast <(genbytes "$ballast")
  saved ballast "$WORK/copy" | cmp - ballast

  vramctl save .
  ln "$WORK/image" "$WORK/final"
  size=$(statistic total_bytes)
  describe_files >"$WORK/files"
  rm -r ./*
  eventually prints "$unused" usage
  unmount_after_soak

  mount_everything "$size" "$WORK/final"
  describe_files | diff "$WORK/files" -
  [[ ! ${SOAK_LONG-} ]] || memory_is_flat "$WORK/memory"
}
