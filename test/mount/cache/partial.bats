#!/usr/bin/env bats
# Changes that fail half done. The kernel's caches must still agree with the volume.

load ../../support/helpers

check() {
  mount_sized 8M "${@:2}"
  run_python partial_changes.py "$1"
}

# bats test_tags=quick
@test "partial: a hole that is punched only in part reads the same through the page cache" {
  for option in cache=auto cache=full cache=auto,basic_fuse; do
    echo "$option"
    mount_sized 1M -o "$option"
    genbytes 256K >original
    cp original f
    fill_volume filler
    touch -d @1000 f
    exec {reader}<f
    cmp f original
    # The whole chunks in the hole are shared, so removing them frees nothing. There is then no room
    # to copy the chunk in which the hole ends.
    fails ENOSPC fsop allocate keep,punch f 1000 150000
    cat <&"$reader" >"$WORK/cached"
    exec {reader}<&-
    { head -c "$CHUNK" original && head -c "$CHUNK" /dev/zero; } >"$WORK/wanted"
    tail -c +$((2 * CHUNK + 1)) original >>"$WORK/wanted"
    dd if=f iflag=direct bs=1M status=none | cmp - "$WORK/wanted"
    cmp "$WORK/cached" "$WORK/wanted"
    at_least "$(stat -c %Y f)" 1001

    touch -d @1000 f
    fails ENOSPC fsop allocate keep,punch f 140000 100
    prints 1000 stat --cached=never -c %Y f
    unmount_volume
  done
}

@test "partial: a refused punch leaves the pages at its edges to a read that is filling them" {
  check edge_pages
}

@test "partial: an O_DIRECT write that fits in part leaves no old page beside a reader" {
  check direct_write
  unmount_volume
  check parallel_direct_write -o async_dio
  unmount_volume
  check submitted_direct_write --cache none
}

@test "partial: an open that an unmount refuses has made or emptied nothing" {
  check sealed_opens
}

@test "partial: after such an open, a write of the library still leaves no old page" {
  check refused_open
}
