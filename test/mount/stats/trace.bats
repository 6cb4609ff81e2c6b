#!/usr/bin/env bats
# /.vramfs/trace, which also shows that each fast path is taken; and the benchmarks.

# bats file_tags=quick

load ../../support/helpers

@test "trace: streams are fetched ahead, and both forms agree" {
  mount_roomy --cache none
  genbytes 64M | dd of=large bs=1M iflag=fullblock status=none
  prints 64 traced write_direct to_1M
  prints $((64 * MIB)) traced write_direct bytes
  dd if=large bs=128K status=none | cmp - <(genbytes 64M)
  at_least "$(traced read_ahead_hit bytes)" $((63 * MIB))
  between "$(traced write_direct p50_us)" 1 "$(traced write_direct p999_us)"
  # shellcheck disable=SC2016 # the fields are awk's
  prints "$(jq -r 'to_entries[] | "\(.key) \(.value.count) \(.value.bytes)"' .vramfs/trace.json)" \
    awk 'NR > 1 { print $1, $2, $3 }' .vramfs/trace
}

@test "trace: each way of writing has its own path" {
  mount_volume
  genbytes 1M >f
  cp f g
  prints "$MIB" traced copy_shared bytes
  prints "$MIB" traced write_cached bytes
  genbytes 4K | dd of=f bs=4K oflag=direct conv=notrunc status=none
  prints 4096 traced write_direct bytes
  racecheck chosen-time
  prints 4096 traced write_mapped bytes
}

@test "trace: small files do not pile up in the page cache either" {
  mount_volume
  truncate -s 16M small{1..16}
  cat small* >/dev/null
  evicted() {
    at_least "$(traced cache_drop bytes)" $((128 * MIB))
  }
  eventually evicted
}

@test "bench: vramfs --bench measures every size and the copy" {
  exits 0 vramfs --bench -d "$DEVICE"
  matches "$said" "\($DEVICE\).*pinned read.*"$'\n'"4K( +[0-9.]+){8}"$'\n'".*64M.*inside the device: [0-9.]+ GB/s"
}
