#!/usr/bin/env bats
# A write through the page cache, whose pages are dropped and fetched again before it is stored.

load helpers

# check CASE [OPTION...]: on a mount with each.
check() {
  local option
  use_stalling write
  for option in cache=auto "${@:2}"; do
    echo "$option"
    mount_volume -o "$option"
    python3 -B "$BATS_TEST_DIRNAME/overtaken_writes.py" "$1" "$WORK/stall"
    unmount_volume
  done
}

@test "overtaken: a write is read back, though another program died with the file open" {
  check killed cache=full basic_fuse
}

@test "overtaken: a write is read back, though a descriptor that passes the cache by was mapped" {
  check mapped
}

@test "overtaken: a write is read back, though its pages were evicted" {
  check evicted
}

@test "overtaken: a write is read back, though the library wrote to the same page" {
  check library
}

@test "overtaken: a write is read back, though thousands of other reads came between" {
  check many_fetches
}

@test "overtaken: a write survives a store to the old page, and so does the store" {
  check dirtied
}

@test "overtaken: suspect pages go before the reply, though another drop waits for a write" {
  check stuck_drop
}

@test "overtaken: a write waits out a slow drop of its last page" {
  check slow_drop
}

@test "overtaken: writes that wait for their drops hold no worker" {
  check crowd
}

@test "overtaken: with no drop, a write keeps the pages that were read before it" {
  check undisturbed
}
