#!/usr/bin/env bats
# --keep-free, with a mock driver. `make bench` takes a real card's memory away.

load ../../support/helpers

# say_free MIB: what the driver reports.
say_free() {
  echo $(($1 * MIB)) >"$WORK/free.new"
  mv "$WORK/free.new" "$WORK/free"
}

@test "keep-free: the volume yields to other programs, and returns only when there is plenty" {
  mkdir mocks
  build_library "$SUPPORT/mocks/mock-nvidia.c" mocks/libnvidia-ml.so.1
  allow_preloading
  say_free 8192
  MOCK_FREE_FILE=$WORK/free LD_LIBRARY_PATH=$WORK/mocks LD_PRELOAD=$WORK/mocks/libnvidia-ml.so.1 \
    start_daemon "$MNT" 160M --foreground -d 0 --keep-free 1G --spill "$WORK" --cache none
  genbytes 20M | tee file >"$WORK/wanted"
  say_free 1000
  eventually prints "$MIB" statistic reserved_bytes
  cmp file "$WORK/wanted"
  say_free 1200
  sleep 6
  prints 0 statistic resident_limit_bytes
  say_free 8192
  sleep 1
  prints 0 statistic resident_limit_bytes
  eventually prints 0 statistic spilled_bytes
  prints $((160 * MIB)) statistic resident_limit_bytes
  cmp file "$WORK/wanted"
}

@test "keep-free: a driver that reports no free memory is refused" {
  refuses_to_start 1 'does not say how much memory is free' vramfs "$MNT" 1M -d cpu --keep-free 1G
}
