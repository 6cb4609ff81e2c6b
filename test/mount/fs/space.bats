#!/usr/bin/env bats
# Accounting, and running out.

load ../../support/helpers

free_by_statfs() {
  echo $(($(stat -f -c '%a * %S' "$MNT")))
}

# bats test_tags=quick
@test "space: statfs and stats agree, and follow the files" {
  mount_sized 32M
  equal $(($(stat -f -c '%b * %S' .))) $((32 * MIB))
  prints 255 stat -f -c %l .
  prints $((32 * MIB)) free_by_statfs
  equal "$(growth inodes touch a b)" 2
  genbytes 5M >a
  prints $((27 * MIB)) free_by_statfs
  prints $((27 * MIB)) statistic free_bytes
  prints $((5 * MIB)) statistic used_bytes
  at_least "$(statistic reserved_bytes)" $((32 * MIB))
  truncate -s 1M a
  prints $((31 * MIB)) free_by_statfs
}

# bats test_tags=quick
@test "space: a full volume gives ENOSPC, keeps its files, and gets every byte back" {
  mount_sized 32M -o slab_size=1M
  genbytes 5M >kept
  fill_volume filler
  has %s $((27 * MIB)) filler
  prints 0 free_by_statfs
  fails ENOSPC append x kept
  fails ENOSPC put x small
  cmp kept <(genbytes 5M)
  fsop write filler 1M overwritten
  mkdir d
  mv kept d

  # No pause: the room must be there as soon as rm returns.
  rm -r d filler small
  genbytes 32M >whole
  cmp whole <(genbytes 32M)
  rm whole
  prints 0 statistic used_bytes
  prints $((32 * MIB)) free_by_statfs
}

@test "space: reserved room is still there when the volume is full" {
  mount_sized 16M
  fails ENOSPC fallocate -l 17M reserved
  prints 0 statistic used_bytes
  fallocate -l 4M reserved
  cp reserved copy
  fill_volume filler
  genbytes 4M | dd of=reserved bs=1M conv=notrunc status=none
  cmp reserved <(genbytes 4M)
  all_zeros copy 0 $((4 * MIB))
}

@test "space: a fallocate that only just fails reserves nothing" {
  mount_sized 16M
  put x other
  genbytes 3000 >f
  before=$(stat -c %b f && statistic used_bytes)
  # The bytes would fit, but the last few need a chunk for cells of their size.
  fails ENOSPC fallocate -n -l $((16 * MIB - CHUNK + 2000)) f
  equal "$(stat -c %b f && statistic used_bytes)" "$before"
  prints false jq 'any(.extents[]; .reserved)' .vramfs/chunks/f
  cmp f <(genbytes 3000)
}

@test "space: on a full volume, shared chunks can be copied but not changed" {
  mount_sized 16M
  genbytes 4M >a
  fill_volume filler
  cp a b
  fails ENOSPC fsop write b 100 x
  cmp a <(genbytes 4M)
  cmp a b
  truncate -s 100 b
  cmp b <(genbytes 100)
  fsop allocate keep,punch filler 0 1M
  fsop write b 100 x
}

@test "space: grep and hash work on a full volume" {
  mount_sized 16M
  genlog 16M >log
  prints 0 statistic free_bytes
  agrees_with_grep -Fn status=500 log
  agrees_with_xxhsum log
}

@test "space: 100,000 one-byte files fit in 512M" {
  mount_sized 512M
  mkdir d
  fsop populate d 100000
  between "$(statistic used_bytes)" 100000 $((100000 * 4 * KIB))
  find d -type f | prints 100000 wc -l
  rm -r d
  eventually prints 0 statistic used_bytes
}

@test "space: room that small files held serves a large one" {
  mount_sized 1M
  mkdir d
  fails ENOSPC fsop populate d 100000
  rm -r d
  genbytes 1M >whole
  cmp whole <(genbytes 1M)
}

@test "space: nr_inodes limits the number of files" {
  mount_volume -o nr_inodes=10
  prints '10 9' stat -f -c '%c %d' .
  touch {1..9}
  fails ENOSPC touch more
  fails ENOSPC mkdir more
  rm 1
  touch more
}

@test "space: metadata past its budget gives ENOSPC, until some is removed" {
  mount_volume -o metadata_size=1M
  printf text >kept
  mkdir d
  fails ENOSPC fsop populate d 100000
  fails ENOSPC fsop setxattr - kept user.large "$(printf '%060000d' 0)"
  holds kept text
  rm -r d
  fsop populate . 100
}

@test "space: an O_DIRECT write that fits only in part gives ENOSPC" {
  mount_sized 1M
  genbytes 64K >other
  fails ENOSPC dd if=<(genbytes 1M) of=f bs=1M iflag=fullblock oflag=direct
  cmp -n "$(stat -c %s f)" f <(genbytes 1M)
  has %s "$(wc -c <f)" f
}

@test "space: a write that is refused leaves nothing in the page cache" {
  mount_sized 1M
  genbytes 1000 | tee short >neighbour
  genbytes 64K >whole
  cp whole shared
  fill_volume filler
  for file in short shared; do
    cp "$file" "$WORK/before"
    cmp "$file" "$WORK/before"
    fails ENOSPC dd if=/dev/zero of="$file" bs=9000 count=1 seek=500 oflag=seek_bytes conv=notrunc
    cmp "$file" "$WORK/before"
    fails ENOSPC python3 -c 'import os, sys
os.pwrite(os.open(sys.argv[1], os.O_RDWR), bytes(8192), 0)' "$file"
    cmp "$file" "$WORK/before"
  done
}
