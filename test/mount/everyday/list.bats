#!/usr/bin/env bats
# vramctl list, leaving out MOUNT, and the options of stats and top.

load ../../support/helpers
load ../../support/image
load everyday

# bats test_tags=quick
@test "list: it shows a volume's figures and its last save" {
  mount_image 16M
  genbytes 1M >f
  sync f
  prints 'mount state pid device total_bytes used_bytes image at_login' listed 'keys_unsorted | join(" ")'
  matches "$(vramctl list | grep -F "$MNT")" '  ok +16M +1M  never +no +.'
  vramctl save .
  for key in pid device total_bytes used_bytes image image_saved_at state; do
    prints "$(statistic "$key")" listed ".$key"
  done
  matches "$(vramctl list | grep -F "$MNT")" ' [0-9]+[sm] ago '
  exits 2 vramctl list "$MNT"
}

@test "list: a volume counts once, under any name, even if only a folder of it is mounted (root)" {
  needs_root
  local odd=$WORK/$'a b\\\n"\e'
  mount_sized 8M
  mkdir folder "$odd"
  cd "$WORK"
  mount --bind mnt/folder "$odd"
  other_mounts+=("$odd")
  prints '' listed .state "$odd"
  umount -i mnt
  prints $((8 * MIB)) listed .total_bytes "$odd"
  vramctl list | grep -F "$WORK/"'a b\?"?  ok'
  other_mounts=()
  vramctl unmount "$odd"
  await_daemon
}

@test "list: a daemon that cannot save after its unmount is shown with the reason (root)" {
  use_small_disk
  mount_image 16M
  local pid
  pid=$(statistic pid)
  genbytes 1M >f
  cd "$WORK"
  fill_disk
  refused vramctl save mnt
  prints 'ok No space left on device' listed '"\(.state) \(.image_error)"'
  umount -i mnt
  eventually prints "saving $pid true" listed '"\(.state) \(.pid) \(.image_error | test("No space"))"'
  vramctl list | grep -F "$MNT is unmounted, and pid $pid is still trying to save it: "
  rm disk/filler
  end_daemon 0
  prints '' listed .state
}

@test "list: a stuck daemon does not hang it, and a dead one is shown until it is unmounted" {
  mount_sized 8M
  local pid
  pid=$(statistic pid)
  exec 4<.
  cd "$WORK"
  kill -STOP "$pid"
  prints unresponsive listed .state
  kill -KILL "$pid"
  end_daemon 137
  prints 'dead null' listed '"\(.state) \(.pid)"'
  refused vramctl unmount mnt --save out.tar
  matches "$said" 'nothing to save'
  exits 0 vramctl unmount mnt/
  matches "$said" 'the daemon had died'
  exits 1 is_mounted
  prints '' listed .state
}

@test "list: a user sees no volume that keeps them out, and root sees a user's (root)" {
  needs_root
  mount_sized 8M -o mode=700
  cd "$WORK"
  as_user "$ALICE" vramctl list --json >seen
  exits 1 grep -F "$MNT" seen
  unmount_volume

  owner=$(id -u nobody) # fusermount3 wants a user with a name
  install -d -o "$owner" "$MNT" home
  export POCL_CACHE_DIR=$WORK/home MNT ALICE DEVICE owner
  export -f as_user listed
  timeout -s KILL "$DEADLINE" "${with_private_dev[@]}" 666 bash -eux 3>&- <<'SCRIPT'
    as_user "$owner" vramfs "$MNT" 8M -d "$DEVICE"
    listed .state >state
    listed .pid >pid
    as_user "$ALICE" vramctl list --json >seen
    as_user "$owner" vramctl unmount "$MNT"
SCRIPT
  holds state 'ok\n'
  exits 1 grep -F "$MNT" seen
  eventually has_ended "$(<pid)"
}

# bats test_tags=quick
@test "one volume: every command finds it, and with none or two they say so (root)" {
  needs_root
  exits 2 alone vramctl stats
  matches "$said" 'no volume is mounted'
  alone vramctl stats --help
  mount_image 16M
  echo text >f
  cd "$WORK"
  for words in stats 'top -d 0.1' jobs mappings fsck save 'release 1M' reclaim "release --spill $WORK" \
    reclaim 'resize 8M'; do
    # shellcheck disable=SC2086 # several words
    alone vramctl $words >/dev/null
  done
  prints $((8 * MIB)) statistic total_bytes
  prints text saved f

  # An only operand that names a file is still the mount.
  mkdir 1M
  refused alone vramctl release 1M
  matches "$said" '1M: not on a vramfs mount'
  exits 2 alone vramctl resize mnt
  matches "$said" 'give a mount and a size'

  vramfs "$WORK/1M" 1M "${MOUNT_OPTIONS[@]}" 3>&-
  exits 2 alone vramctl unmount
  matches "$said" "2 volumes are mounted, so name one: $MNT, $WORK/1M"
  vramctl unmount 1M
  alone sh -c 'vramctl unmount && ! test -e mnt/f'
}

@test "stats: -h changes sizes and times, and nothing else" {
  mount_image 16M
  genbytes 1536K >f
  vramctl stats -h . >"$WORK/human"
  prints "$(cut -d ' ' -f 1 .vramfs/stats)" cut -d ' ' -f 1 "$WORK/human"
  prints 4 grep -Ecx 'total_bytes 16M|logical_bytes 1.5M|inodes 2|image_saved_at never' "$WORK/human"
  vramctl save .
  vramctl stats --human-readable . | grep -Ex 'image_saved_at [0-9]+[sm] ago'
  exits 2 vramctl stats -h --json .
}

@test "top: it samples at the interval that is given" {
  mount_sized 8M
  at_least "$(vramctl top --json --interval 1.5 . | jq .interval_ms)" 1500
  for interval in 0 1ms 2h soon; do
    exits 2 vramctl top -d "$interval" .
    matches "$said" "bad interval '$interval'"
  done
}
