#!/usr/bin/env bats
# --compress and --dedup on volumes that run out of room, and compaction.

load ../../support/helpers
load ../../support/reduction

@test "reduction space: a log larger than the volume fits, written in one go" {
  check_long_log() {
    dd if="$WORK/log" of=log bs=1M status=none
    cmp log "$WORK/log"
  }
  genlog 8M >log
  in_modes $(($(lz4 -1 -B4 <log | wc -c) * 13 / 10)) check_long_log compress compress,dedup
}

@test "reduction space: copies and zeros far larger than the volume fit" {
  check_copies() {
    zeros 8M >zeros
    sync zeros
    prints 0 statistic used_bytes
    prints $((8 * MIB)) statistic zero_saved_bytes
    all_zeros zeros 0 $((8 * MIB))
    [[ $mode == *dedup ]] || return 0
    for copy in {1..10}; do
      genbytes 1M >"$copy"
    done
    sync {1..10}
    prints "$MIB" statistic used_bytes
    prints $((9 * MIB)) statistic dedup_saved_bytes
    cmp 10 <(genbytes 1M)
  }
  in_modes 2M check_copies "${REDUCTION_MODES[@]}"
}

@test "reduction space: ENOSPC comes only when nothing more can be won, and keeps what was written" {
  check_enospc() {
    fails ENOSPC dd if="$WORK/log" of=log bs=64K status=none
    prints 0 statistic unsettled_bytes
    prints lz4 all_chunks log kind
    between "$(statistic free_bytes)" 0 $((2 * MIB / 10))
    cmp -n "$(stat -c %s log)" log "$WORK/log"
    agrees_with_grep -Fc status=500 log
    agrees_with_xxhsum log
  }
  genlog 16M >log
  in_modes 2M check_enospc compress compress,dedup
}

@test "reduction space: an overwrite without room fails and leaves the old bytes" {
  check_overwrite() {
    mixed_bytes | tee f >duplicate
    sync f duplicate
    fill_volume filler
    # A chunk that is compressed or shared, and one of zeros.
    for offset in 0 $((2 * CHUNK)); do
      genbytes 64K 7 | fails ENOSPC overwrite f "$offset"
      fails ENOSPC fsop write f $((offset + 60000)) x
    done
    cmp f <(mixed_bytes)
    truncate -s 70001 duplicate
    cmp duplicate <(mixed_bytes | head -c 70001)
    rm filler
    genbytes 64K 7 | overwrite f 0
    cmp -n "$CHUNK" f <(genbytes 64K 7)
  }
  in_modes 2M check_overwrite "${REDUCTION_MODES[@]}"
}

@test "reduction space: reserved chunks are never compressed or shared, so they can always be written" {
  check_reserved() {
    local size
    size=$(mixed_bytes | tee duplicate late | wc -c)
    fallocate -l "$size" early
    mixed_bytes | overwrite early 0
    sync duplicate late early
    fallocate -l "$size" late
    cmp late duplicate
    fill_volume filler
    for file in early late; do
      prints raw all_chunks "$file" kind
      prints false all_chunks "$file" shared
      genbytes "$size" 5 | overwrite "$file" 0
      cmp "$file" <(genbytes "$size" 5)
    done
    cmp duplicate <(mixed_bytes)
  }
  in_modes 4M check_reserved "${ALL_MODES[@]}"
}

@test "reduction space: room between small files is compacted for a large one" {
  check_compaction() {
    local free
    genbytes 2M | split -b 4K -d -a 3 - part
    rm part??[1-9]
    sync part*
    # The other modes compact unasked.
    [[ $mode != rw ]] || at_least "$(statistic stranded_bytes)" "$MIB"
    free=$(statistic free_bytes)
    fill_volume large
    at_least "$(stat -c %s large)" $((free - CHUNK))
    at_least "$(traced compact count)" 1
    cat part* | cmp - "$WORK/kept"
  }
  genbytes 2M | split -b 4K -d -a 3 - part
  cat part??0 >kept
  in_modes 3M check_compaction "${ALL_MODES[@]}"
}

@test "reduction space: churn strands under a tenth of the volume" {
  check_churn() {
    local before
    hammer churn 1 800
    before=$(cat c* | xxhsum)
    fill_volume filler
    between "$(statistic free_bytes)" 0 $((24 * MIB / 10))
    cat c* | prints "$before" xxhsum
  }
  in_modes 24M check_churn "${ALL_MODES[@]}"
}
