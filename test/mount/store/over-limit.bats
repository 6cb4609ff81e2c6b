#!/usr/bin/env bats
# A full volume goes over its size for the writes that it cannot refuse.

load ../../support/helpers
load ../../support/image
load ../../support/faulty

full_volume() {
  run_python full_volume.py "$@"
}

# Makes f, whose chunks are shared with `original`, and fills the volume.
share_and_fill() {
  genbytes "$1" >original
  cp original f
  fill_volume filler
}

@test "over limit: stores to a mapping are kept, and other writes are refused until there is room" {
  for option in rw compress,dedup elastic; do
    echo "$option"
    mount_sized 8M -o "$option"
    share_and_fill 2M
    genbytes 2M 2 >"$WORK/new"
    full_volume store "$WORK/new"
    dd if=f iflag=direct bs=1M status=none | cmp - "$WORK/new"
    cmp original <(genbytes 2M)
    between "$(statistic used_bytes)" $((9 * MIB)) $((10 * MIB))
    prints 0 statistic free_bytes
    prints 0 stat -f -c %a .
    prints 0 statistic lost_bytes
    fails ENOSPC put x new
    fails ENOSPC fallocate -l 1 new
    truncate -s -1M filler
    fails ENOSPC put x new
    rm original
    put x new
    unmount_volume
  done
}

@test "over limit: memory that is borrowed for it goes back to the driver" {
  mount_sized 64M
  held=$(statistic reserved_bytes)
  share_and_fill 60M
  genbytes 60M 2 >"$WORK/new"
  full_volume store "$WORK/new"
  at_least "$(statistic reserved_bytes)" $((held + 28 * MIB))
  vramctl resize . 64M
  rm original
  eventually prints "$held" statistic reserved_bytes
  dd if=f iflag=direct bs=1M status=none | cmp - "$WORK/new"
}

@test "over limit: stores go to the spill file when the card has no more memory to borrow" {
  use_faulty_daemon
  mkdir cache
  XDG_CACHE_HOME=$WORK/cache mount_sized 64M
  share_and_fill 48M
  genbytes 48M 2 >"$WORK/new"
  held=$(statistic reserved_bytes)
  panel "full_context=$(panel last_context)"
  full_volume store "$WORK/new"
  prints 0 statistic lost_bytes
  prints "$held" statistic reserved_bytes
  between "$(statistic spilled_bytes)" $((15 * MIB)) $((48 * MIB))
  dd if=f iflag=direct bs=1M status=none | cmp - "$WORK/new"
  cmp original <(genbytes 48M)
  fails ENOSPC put x new
  rm original
  vramctl reclaim "$MNT"
  prints 0 statistic spilled_bytes
  dd if=f iflag=direct bs=1M status=none | cmp - "$WORK/new"
}

@test "over limit: stores are kept when it is the metadata that is full" {
  mount_image 16M -o metadata_size=64K
  truncate -s 1T f
  fails ENOSPC fsop populate . 1000
  full_volume scatter
  prints 0 statistic lost_bytes
  at_least "$(statistic metadata_bytes)" $((80 * KIB))
  remount_image 16M -o metadata_size=64K
}

@test "over limit: past the bound, a loss is logged, counted, and reported by msync, fsync and close" {
  mount_sized 8M
  truncate -s 64M f
  fill_volume filler
  full_volume lose
  prints $((40 * MIB)) statistic used_bytes
  prints $((3 * 4 * KIB)) statistic lost_bytes
  logged 'stores to a mapping of inode [0-9]+ are lost.*can go no further'
  all_zeros f $((32 * MIB)) $((32 * MIB))
}

# bats test_tags=quick
@test "over limit: a write that starts or ends in a page with stores is kept with them" {
  mount_sized 8M
  share_and_fill 1M
  truncate -s 24M f
  full_volume write_beside_store
}

@test "over limit: a write into a cached page is kept, though the file has no reader yet" {
  mount_sized 8M
  genbytes 1M >original
  cp original f
  cmp f original
  exec {writer}>>f
  fill_volume filler
  printf new | dd of=f conv=notrunc status=none
  prints new head -c 3 f
  dd if=f iflag=direct bs=1M status=none | cmp - f
  exec {writer}>&-
}

@test "over limit: overwriting a copy waits for a save, and then is refused like any other write" {
  use_faulty_daemon
  mount_image 8M
  share_and_fill 2M
  begin_stalled_save
  spawn fails ENOSPC dd if=/dev/zero of=f bs=1M count=2 conv=notrunc status=none
  sleep 0.5
  end_stall
  await_children
  prints $((8 * MIB)) statistic used_bytes
}

@test "over limit: writers that wait for a save to a pipe leave it a worker to be read with" {
  mount_sized 20M
  for i in {1..20}; do
    genbytes 1M "$i" >"f$i"
  done
  exec {image}< <(vramctl save . -)
  head -c 1 <&"$image" >"$WORK/image"
  for i in {1..20}; do
    spawn dd if=/dev/zero of="f$i" bs=1M count=1 conv=notrunc status=none
  done
  sleep 0.5
  cat <&"$image" >>"$WORK/image"
  await_children
  saved f20 "$WORK/image" | cmp - <(genbytes 1M 20)
  prints $((20 * MIB)) statistic used_bytes
}

@test "over limit: so do transfers that wait for their turn with one shared memory" {
  mount_sized 32M
  genbytes 1M >source
  fill_volume full
  exec {image}< <(vramctl save . -)
  head -c 1 <&"$image" >"$WORK/image"
  rm full
  spawn libcopy source f{1..20}
  sleep 0.5
  cat <&"$image" >>"$WORK/image"
  await_children
  for i in {1..20}; do
    cmp "f$i" source
  done
}

@test "over limit: reserved room can be written at once, though a save that has stalled holds it" {
  use_faulty_daemon
  mount_image 32M
  fallocate -l 24M f
  genbytes 24M 1<>f
  fill_volume filler
  begin_stalled_save
  genbytes 24M 2 1<>f
  cmp f <(genbytes 24M 2)
  end_stall
  await_children
  saved f | cmp - <(genbytes 24M)
}

@test "over limit: a volume that is over its size is saved, and loads whole" {
  mount_image 8M
  share_and_fill 2M
  genbytes 2M 2 >"$WORK/new"
  full_volume store "$WORK/new"
  remount_image 8M
  logged 'take 10.*more than the size'
  cmp f "$WORK/new"
  full_volume store original
  prints 0 statistic lost_bytes
  vramctl resize . 9M
  fails ENOSPC put x new
  vramctl resize . 11M
  put x new
}
