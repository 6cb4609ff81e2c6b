#!/usr/bin/env bats
# A device that loses its memory in a suspend or a reset, or that stops answering.

load ../../support/helpers
load ../../support/faulty

# mount_doomed [OPTION...]: mounts vramfs-faulty with four slabs, and puts a file in the first.
mount_doomed() {
  use_faulty_daemon
  mount_sized 4M -o slab_size=1M --cache none "$@"
  await_kernels
  genlog 300K >"$WORK/log"
  cp "$WORK/log" log
  sync log
}

# ends_lost REGEX: the daemon exits by itself, and has logged that cause, once.
ends_lost() {
  local status=0
  wait "$supervisor" || status=$?
  supervisor=
  equal "$status" 0
  prints 1 grep -cE "^vramfs: the volume is lost: .*$1" "$LOG"
}

@test "lost: a suspend that keeps the memory changes nothing" {
  mount_doomed
  panel slept=3600
  cmp log "$WORK/log"
  echo more >>log
  sync log
}

@test "lost: after a suspend that drops the memory, each way to the data gives EIO" {
  for options in rw compress,dedup; do
    mount_doomed -o "$options"
    panel slept=0 slab=-1 order=wipe slept=3600
    fails EIO cat log
    equal "$said" 'cat: log: Input/output error'
    prints lost statistic state
    fails EIO dd if=log of=/dev/null bs=4K iflag=direct status=none
    fails EIO vramctl grep -c timeout log
    fails EIO vramctl hash log
    fails EIO vramctl hash -a sha256 log
    fails EIO vramctl encode hex log "$WORK/hex"
    fails EIO vramctl archive "$WORK/out.zip" log
    fails EIO libcopy log "$WORK/copy"
    fails EIO put text new
    fails EIO sync log
    lists . log new
    rm log new
    vramctl fsck "$MNT"
    leave_mount
    eventually unmount
    ends_lost 'has changed since the machine slept'
  done
}

# bats test_tags=quick
@test "lost: stats notices with no I/O, and one slab is enough" {
  mount_doomed
  panel slab=3 order=wipe
  prints ok statistic state
  panel slept=1
  prints lost statistic state
  fails EIO cat log
  leave_mount
  eventually unmount
  ends_lost 'has changed since the machine slept'
}

@test "lost: a failed command has the memory checked, with no suspend" {
  mount_doomed
  panel slab=0 order=wipe countdown=1 layer=opencl
  fails EIO cat log
  fails EIO cat log
  prints lost statistic state
  leave_mount
  eventually unmount
  ends_lost 'has changed since a command failed'
}

@test "lost: one device of a pool loses the volume" {
  use_faulty_daemon
  export POCL_DEVICES='pthread pthread'
  start_daemon "$MNT" 8M --foreground -d 0,1
  echo text >file
  panel slab=0 order=wipe slept=60
  prints lost statistic state
  fails EIO append text file
  leave_mount
  eventually unmount
  ends_lost 'has changed since the machine slept'
}

@test "lost: no save replaces a good image, even when no damaged file is left" {
  mount_doomed --image "$WORK/image" --save-every 50ms
  vramctl save "$MNT"
  vramctl save "$MNT" "$WORK/other"
  eventually prints '' vramctl save --if-changed "$MNT"
  sums=$(sha256sum "$WORK"/{image,other})
  panel slab=-1 order=wipe slept=3600
  rm log
  eventually grep -q 'cannot save image.*it stays as it was last saved' "$LOG"
  leave_mount
  for command in "save $MNT" "save $MNT $WORK/other" "unmount $MNT --save $WORK/other"; do
    # shellcheck disable=SC2086 # the words of a command
    exits 1 vramctl $command
    matches "$said" 'the volume is lost, so it is not saved'
  done
  exits 0 vramctl unmount "$MNT"
  matches "$said" 'the volume is lost: .*/image stays as it was last saved'
  ends_lost 'has changed since the machine slept'
  sha256sum --quiet -c <<<"$sums"

  mount_sized 4M --image "$WORK/image"
  cmp log "$WORK/log"
}

@test "lost: with a device that never answers again, the daemon ends at unmount and keeps the image" {
  mount_doomed --image "$WORK/image"
  vramctl save "$MNT"
  sums=$(sha256sum "$WORK/image")
  mkdir change
  panel countdown=1 lasting=1 layer=opencl
  leave_mount
  eventually unmount
  ends_lost 'does not answer since a command failed, but gives CL_OUT_OF_RESOURCES'
  sha256sum --quiet -c <<<"$sums"
}
