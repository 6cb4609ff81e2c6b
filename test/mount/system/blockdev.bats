#!/usr/bin/env bats
# Block devices on a volume: vramctl blockdev, and nbdkit.

load ../../support/helpers
load blockdev

# in_ext4 DISK SCRIPT: runs it in the disk's filesystem, mounted where nobody else sees it.
in_ext4() {
  mkdir -p "$WORK/ext4"
  # shellcheck disable=SC2016 # for the inner shell
  unshare --mount bash -ec 'mount "$1" "$2"; (cd "$2"; eval "$3"); umount "$2"' - "$1" "$WORK/ext4" "$2"
}

# bats test_tags=quick
@test "blockdev: a new file is private, reserved and behind a direct device (root)" {
  needs_root
  mount_sized 32M
  disk=$(vramctl blockdev 'a disk' 16M)
  prints "$disk" our_disks
  prints 1 cat "/sys/block/${disk##*/}/loop/dio"
  prints $((16 * MIB)) blockdev --getsize64 "$disk"
  has %a 600 'a disk'
  prints $((16 * MIB)) statistic used_bytes

  fill_volume rest
  genbytes 16M 1 | dd of="$disk" bs=1M iflag=fullblock oflag=direct conv=fsync status=none
  cmp "$disk" <(genbytes 16M 1)
  cmp 'a disk' <(genbytes 16M 1)
}

@test "blockdev: an unmount names the device that keeps the volume busy (root)" {
  needs_root
  mount_sized 8M
  disk=$(vramctl blockdev disk 1M)
  leave_mount
  exits 1 vramctl unmount "$MNT"
  matches "$said" "is busy.*'losetup -d $disk'"
}

@test "blockdev: ext4 passes e2fsck after real work, and trimming frees memory (root)" {
  needs_root
  mount_sized 128M
  disk=$(vramctl blockdev disk 96M)
  mkfs.ext4 -q -E nodiscard,lazy_itable_init=0 "$disk"
  in_ext4 "$disk" "cp -r '$SOURCE_ROOT/src' '$SOURCE_ROOT/docs' .
    genbytes 40M 1 >large
    fio --name=random --size=8M --rw=randwrite --bsrange=4k-64k --direct=1 --ioengine=libaio \
      --iodepth=16 --verify=crc32c --output='$WORK/fio'
    sqlite3 db 'create table t as select value, randomblob(200) from generate_series(1, 9000)'
    mv src moved; rm -r docs"
  e2fsck -fn "$disk"

  detach "$disk"
  disk=$(vramctl blockdev disk)
  prints $((96 * MIB)) statistic used_bytes
  in_ext4 "$disk" "cmp large <(genbytes 40M 1); rm large; sync -f .; fstrim ."
  between "$(statistic used_bytes)" $((8 * MIB)) $((40 * MIB))
  e2fsck -fn "$disk"
  in_ext4 "$disk" "diff -r '$SOURCE_ROOT/src' moved; sqlite3 db 'pragma integrity_check' | grep -x ok"
}

@test "blockdev: discard gives up the reservation, and fallocate takes it again (root)" {
  needs_root
  mount_sized 32M
  genbytes 16M 1 >disk
  disk=$(vramctl blockdev disk)
  blkdiscard --offset 4M --length 8M "$disk"
  prints $((8 * MIB)) statistic used_bytes
  fill_volume rest
  refused dd if=/dev/zero of="$disk" bs=1M seek=5 count=1 oflag=direct
  matches "$said" 'No space left|Input/output error'
  rm rest
  eventually prints $((8 * MIB)) statistic used_bytes
  fallocate -l 16M disk
  prints $((16 * MIB)) statistic used_bytes
  cmp -n $((4 * MIB)) "$disk" <(genbytes 16M 1)
  all_zeros "$disk" $((4 * MIB)) $((8 * MIB))
  cmp -i $((12 * MIB)) "$disk" <(genbytes 16M 1)
}

@test "blockdev: an existing file keeps its contents and mode, and only grows (root)" {
  needs_root
  mount_sized 32M --compress --dedup
  genlog 3000001 >"$WORK/text"
  bytes=$(stat -c %s "$WORK/text")
  cp "$WORK/text" disk
  sync disk
  exits 1 vramctl blockdev disk 1M
  matches "$said" "already has $bytes bytes"
  cmp disk "$WORK/text"

  vramctl blockdev --json disk 5mb >"$WORK/json"
  prints 5000192 jq .bytes "$WORK/json"
  disk=$(jq -r .device "$WORK/json")
  prints 5000192 blockdev --getsize64 "$disk"
  cmp -n "$bytes" "$disk" "$WORK/text"
  all_zeros "$disk" "$bytes" $((5000192 - bytes))
  has %a 644 disk
  at_least "$(statistic used_bytes)" 5000192
}

@test "blockdev: a file gets one device, under any of its names (root)" {
  needs_root
  mount_sized 32M
  disk=$(vramctl blockdev disk 1M)
  ln disk other
  exits 1 vramctl blockdev disk 2M
  matches "$said" "is already $disk;"
  exits 1 vramctl blockdev other
  matches "$said" 'is locked'
  has %s "$MIB" disk
  detach "$disk"

  disk=$(losetup --find --show disk)
  exits 1 vramctl blockdev disk
  matches "$said" "is already $disk;"
  prints "$disk" our_disks
}

@test "blockdev: a refusal names its cause and leaves nothing behind (root)" {
  needs_root
  mount_sized 8M
  mkfifo pipe
  touch empty
  echo text | tee kept >"$WORK/host"
  ln -s "$WORK/host" link
  while IFS='|' read -r status words reason; do
    read -ra words <<<"$words"
    exits "$status" vramctl blockdev "${words[@]}"
    matches "$said" "^blockdev: .*$reason"
  done <<CASES
2||give a file and a size
2|new 1M more|give a file and a size
2|new lots|lots
2|new 0|0
2|new 50%|50%
1|new|give a size to make it
1|empty|is empty
1|new 9M|cannot reserve 9M.* free
1|kept 9M|cannot reserve 9M.* free
1|none/new 1M|No such file
1|pipe 1M|not a regular file
1|. 1M|not a regular file
1|../new 1M|not on a vramfs mount
1|link 1M|not on a vramfs mount
CASES
  exits 1 as_user "$ALICE" vramctl blockdev new 1M
  matches "$said" 'loop devices need root'
  lists . empty kept link pipe
  holds kept 'text\n'
  holds "$WORK/host" 'text\n'
  exits 1 test -e "$WORK/new"
  prints '' our_disks
}

@test "blockdev: if no device can be set up, the file is as it was (root)" {
  needs_root
  mount_sized 8M
  echo text >kept
  # A /dev of its own, as in a container that was given the control device alone.
  for file in new kept; do
    exits 1 unshare --mount sh -ec "mount -t tmpfs none /dev; mknod /dev/loop-control c 10 237
      vramctl blockdev $file 1M"
    matches "$said" 'cannot use /dev/loop[0-9]+: No such file'
  done
  lists . kept
  holds kept 'text\n'
  between "$(statistic used_bytes)" "$KIB" "$CHUNK"
}

@test "blockdev: nbdkit serves a file as a network disk" {
  mount_sized 64M
  fallocate -l 32M disk
  mkfs.ext4 -q -d "$SOURCE_ROOT/src" "$WORK/sent" 32M
  port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
  spawn nbdkit --foreground --ipaddr 127.0.0.1 --port "$port" --pidfile "$WORK/pid" file "$MNT/disk"
  eventually test -s "$WORK/pid"
  uri=nbd://127.0.0.1:$port
  prints $((32 * MIB)) nbdinfo --size "$uri"
  nbdinfo --can trim "$uri"

  nbdcopy --flush "$WORK/sent" "$uri"
  cmp disk "$WORK/sent"
  nbdcopy "$uri" "$WORK/received"
  cmp "$WORK/received" "$WORK/sent"
  e2fsck -fn "$WORK/received"
  between "$(statistic used_bytes)" "$MIB" $((16 * MIB)) # runs of zeros arrived as holes
}
