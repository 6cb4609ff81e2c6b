#!/usr/bin/env bats
# A daemon that dies while one of its threads waits in the kernel for a request to be answered.

load ../../support/helpers
load ../../support/faulty

# A read is held up with its page locked. Punching a hole then has the daemon invalidate that page,
# for which one of its threads must wait.
mount_with_stuck_invalidation() {
  needs_root
  use_faulty_daemon
  mount_volume "$@"
  pid=$(statistic pid)
  genbytes 4K >f
  dd if=f iflag=nocache count=0 status=none
  stall read
  spawn cat f >/dev/null 2>&1
  await_stall
  spawn punch
  eventually has_stuck_thread
  cd "$WORK" || return 1
}

punch() {
  fsop allocate keep,punch f 0 1 2>"$WORK/writer"
}

has_stuck_thread() {
  grep -qs '^State:.D' "/proc/$pid/task"/*/status && sleep 0.1 &&
    grep -qs '^State:.D' "/proc/$pid/task"/*/status
}

# is_gone_after SIGNAL: it is sent on each try, since a driver's handler may swallow the first.
is_gone_after() {
  kill -"$1" "$pid" || true
  [[ ! -e /proc/$pid ]]
}

# dies_of SIGNAL: the daemon ends, and the programs that were waiting for it get an error.
dies_of() {
  local status=0
  if ! eventually is_gone_after "$1" 2>/dev/null; then
    umount -f "$MNT" || true
    fail "the daemon was stuck" || status=1
  fi
  wait "$supervisor" || true
  supervisor=
  await_children 2>/dev/null || true
  matches "$(<writer)" 'connection abort' || status=1
  return "$status"
}

# Call this only in a private mount namespace.
mount_fusectl() {
  mountpoint -q /sys/fs/fuse/connections || mount -t fusectl fusectl /sys/fs/fuse/connections
}

watchdog() {
  pgrep -x -P "$pid" fuse-watchdog
}

# bats test_tags=quick
@test "dying: kill -9 ends a daemon that waits for its own answer, and its mount gives errors (root)" {
  mount_with_stuck_invalidation
  dies_of KILL
  refused stat -f "$MNT"
  matches "$said" 'not connected'
  unmount
}

@test "dying: so does a crash, and auto_unmount then removes the mount (root)" {
  ulimit -c 0
  mount_with_stuck_invalidation -o auto_unmount
  dies_of SYS
  eventually exits 1 is_mounted
}

@test "dying: a user's daemon is freed too, where fusectl is mounted (root)" {
  needs_root
  use_faulty_daemon
  owner=$(id -u nobody) # fusermount3 wants a user with a name
  chown "$owner" . "$MNT"
  export POCL_CACHE_DIR=$WORK/cache MNT DEVICE SUPPORT owner
  export -f as_user eventually prints equal fail has_stuck_thread has_ended mount_fusectl panel \
    stall await_stall
  timeout -s KILL "$DEADLINE" "${with_private_dev[@]}" 666 bash -eux 3>&- <<'SCRIPT'
    mount_fusectl
    as_user "$owner" vramfs "$MNT" 16M -d "$DEVICE"
    pid=$(as_user "$owner" sed -n 's/^pid //p' "$MNT/.vramfs/stats")
    trap 'umount -f "$MNT"' EXIT
    as_user "$owner" sh -c 'genbytes 4K >"$MNT/f"; dd if="$MNT/f" iflag=nocache count=0'
    stall read
    as_user "$owner" cat "$MNT/f" &
    await_stall
    as_user "$owner" fsop allocate keep,punch "$MNT/f" 0 1 2>writer &
    eventually has_stuck_thread
    kill -KILL "$pid"
    eventually grep -q 'connection abort' writer
    eventually has_ended "$pid"
    wait
SCRIPT
}

@test "dying: a daemon that is only stuck or stopped for a while loses nothing (root)" {
  mount_with_stuck_invalidation
  kill -STOP "$pid"
  sleep 2.5
  kill -CONT "$pid"
  end_stall
  await_children 2>/dev/null || true
  holds writer ''
  all_zeros "$MNT/f" 0 1
  cmp -i 1 "$MNT/f" <(genbytes 4K)
}

@test "dying: the watchdog holds no folder, ends with its daemon, and can be done without (root)" {
  needs_root
  mount_volume
  pid=$(statistic pid)
  first=$(watchdog)
  prints / readlink "/proc/$first/cwd"
  unmount_volume
  has_ended "$first"

  mount_volume
  pid=$(statistic pid)
  kill -KILL "$(watchdog)"
  put old f
  holds f old
  punch # which invalidates the cached page
  holds f '\0ld'
}

@test "dying: root's watchdog keeps no mount of fusectl busy (root)" {
  needs_root
  export MNT DEVICE
  export -f mount_fusectl
  timeout -s KILL "$DEADLINE" unshare --mount --propagation private bash -eux 3>&- <<'SCRIPT'
    mount_fusectl
    vramfs "$MNT" 16M -d "$DEVICE"
    trap 'vramctl unmount "$MNT"' EXIT
    pgrep -x -P "$(sed -n 's/^pid //p' "$MNT/.vramfs/stats")" fuse-watchdog
    umount /sys/fs/fuse/connections
SCRIPT
}

@test "dying: search paths that lead into the volume hold up neither the mount nor its watchdog (root)" {
  needs_root
  LD_LIBRARY_PATH=$MNT/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} PATH=$PATH:$MNT/bin mount_volume
  pid=$(statistic pid)
  watchdog
  echo abab >text
  prints abab vramctl grep '\(ab\)\1' text
}
