#!/usr/bin/env bats
# --compress and --dedup: what becomes of a chunk, when, and that its bytes stay the same.

load ../../support/helpers
load ../../support/reduction

@test "reduction: each option turns on its own feature, and its scratch is not taken from SIZE" {
  # features COMPRESS DEDUP: prints reserved_bytes
  features() {
    prints "$1" statistic compress && prints "$2" statistic dedup &&
      prints $((8 * MIB)) statistic free_bytes && statistic reserved_bytes
  }
  mount_sized 8M
  plain=$(features off off)
  unmount_volume
  mount_sized 8M --dedup
  prints $((plain + 2 * MIB + 256 * KIB)) features off on
  unmount_volume
  mount_sized 8M --compress
  prints $((plain + 30 * MIB + 256 * KIB)) features on off
}

# bats test_tags=quick
@test "reduction: each kind of chunk settles as its mode says, and stats adds up" {
  check_kinds() {
    local -A wanted=(
      [rw]='raw raw raw raw raw raw raw raw raw raw raw'
      [dedup]='raw raw zero zero raw raw raw raw raw raw raw'
      [compress]='lz4 lz4 zero zero raw raw lz4 lz4 lz4 lz4 lz4'
    )
    mixed_bytes >f
    sync f
    prints "${wanted[${mode%,*}]}" kinds f
    prints 0 statistic unsettled_bytes
    cmp f <(mixed_bytes)
    at_least $(($(stat -c %b f) * 512)) "$(stat -c %s f)"
    prints 0 layout f 'map(select(.kind == "zero" and has("address"))) | length'
    saved_only_if '^(compress|dedup)' zero
    saved_only_if compress compress
    saved_only_if dedup dedup

    truncate -s $((10 * CHUNK)) f
    sync f
    jq '.used_bytes + .compress_saved_bytes + .dedup_saved_bytes + .zero_saved_bytes' \
      .vramfs/stats.json | prints $((10 * CHUNK)) cat
  }
  saved_only_if() {
    if [[ $mode =~ $1 ]]; then
      at_least "$(statistic "$2_saved_bytes")" 1
    else
      prints 0 statistic "$2_saved_bytes"
    fi
  }
  in_modes 8M check_kinds "${ALL_MODES[@]}"
}

@test "reduction: after sync, df shows a log at about the size that lz4 gives it" {
  mount_sized 8M --compress
  genlog 2M >log
  sync log
  used=$(($(df -B1 --output=used . | tail -n 1)))
  compressed=$(layout log 'map(.packed_bytes) | add')
  between "$compressed" 1 $(($(lz4 -1 -B4 <log | wc -c) * 115 / 100))
  between "$used" "$compressed" $((compressed + 32 * 64 + CHUNK))
  prints 32 layout log length
  prints false all_chunks log shared
}

@test "reduction: chunks settle by themselves, and without crossing the link" {
  mount_sized 8M -o compress,dedup
  genlog 1M >one
  genlog 1M >two
  eventually prints 0 statistic unsettled_bytes
  prints lz4 all_chunks two kind
  prints true all_chunks two shared
  between "$(statistic bytes_from_device)" 1 $((16 * KIB))
  between "$(statistic bytes_to_device)" $((2 * MIB)) $((2 * MIB + 64 * KIB))
}

@test "reduction: what would not shrink by an eighth stays raw, and is tried again only if written" {
  mount_sized 8M --compress
  { genbytes 64K 1 && genbytes 58K 2 && zeros 6K && genbytes 48K 3 && zeros 16K; } >f
  sync f
  prints 'raw raw lz4' kinds f
  prints 0 growth kernel_launches sync f
  genlog 64K | overwrite f 0
  sync f
  prints 'lz4 raw lz4' kinds f
}

@test "reduction: liblz4 serves a lone small read, and the device a large one" {
  mount_sized 8M --compress --cache none
  genlog 1M | tee "$WORK/log" >log
  sync log
  cmp <(fsop read log 300000 4K) <(fsop read "$WORK/log" 300000 4K)
  prints 1 traced read_unpacked_on_host count
  prints 0 traced device_unpack count
  for range in '65000 1000' '500001 200000' '1 16385' '1048575 1'; do
    # shellcheck disable=SC2086 # an offset and a length
    cmp <(fsop read log $range) <(fsop read "$WORK/log" $range)
  done
  at_least "$(traced device_unpack count)" 1
  prints lz4 all_chunks log kind
}

# bats test_tags=quick
@test "reduction: equal chunks are shared however they arrived, and changed apart" {
  check_sharing() {
    local size=$((4 * CHUNK + 1000)) used
    { genbytes 128K && genlog $((size - 2 * CHUNK)); } >"$WORK/data"
    cp "$WORK/data" first
    sync first
    used=$(statistic used_bytes)
    prints false all_chunks first shared

    dd if="$WORK/data" of=small bs=4K status=none
    for ((block = size / 4096; block >= 0; block--)); do
      dd if="$WORK/data" of=backward bs=4K skip="$block" seek="$block" count=1 status=none \
        conv=notrunc
    done
    { genbytes 128K && genbytes 128K; } >twice
    sync small backward twice
    prints "$used" statistic used_bytes
    prints true all_chunks first shared
    prints true all_chunks backward shared

    cp "$WORK/data" "$WORK/changed"
    for offset in 0 $((3 * CHUNK - 3)) $((size - 1)); do
      fsop write small "$offset" changed
      fsop write "$WORK/changed" "$offset" changed
    done
    sync small
    rm first
    cmp small "$WORK/changed"
    cmp backward "$WORK/data"
    cmp twice <(genbytes 128K && genbytes 128K)
  }
  in_modes 8M check_sharing dedup compress,dedup
}

@test "reduction: chunks that differ in one byte, or in length, are not shared" {
  mount_sized 8M --dedup --cache none
  for offset in 0 32767 65535; do
    genlog 64K >"$offset"
    fsop write "$offset" "$offset" '~'
  done
  genlog 64K >whole
  genlog 64K | head -c 65535 >short
  sync ./*
  prints 0 statistic dedup_saved_bytes
  prints $((5 * CHUNK)) statistic used_bytes
}

@test "reduction: overwrites, truncation, holes and cp change settled chunks as they would plain ones" {
  # change COMMAND...: runs it on a new, settled file and on a copy on the host. The two must agree.
  change() {
    local place
    for place in "$WORK/host" "$MNT"; do
      cp "$WORK/mixed" "$place/f"
      sync "$place/f"
      (cd "$place" && "$@" >/dev/null)
    done
    cmp f "$WORK/host/f"
    sync f
    cmp f "$WORK/host/f"
    rm f
  }
  patch_each_kind() {
    for offset in 65530 131070 200000 262140 400000 664350 700000; do
      fsop write f "$offset" 'across a border' || return 1
    done
  }
  cut_and_regrow() {
    truncate -s "$1" f && sync f && truncate -s 500000 f && fsop write f $(($1 + 999)) x
  }
  copy_and_patch() {
    cp f g && patch_each_kind && cmp g "$WORK/mixed" && fsop copy g 1001 f 70000 500000 &&
      fsop copy g 0 f 128K 192K && rm g
  }
  check_changes() {
    change patch_each_kind
    change append more f
    change cut_and_regrow 70001
    change cut_and_regrow 140001
    change fsop allocate keep,punch f 1000 400000
    change fsop allocate - f 1000 800000
    change copy_and_patch
  }
  mkdir host
  mixed_bytes >mixed
  in_modes 8M check_changes "${ALL_MODES[@]}"
}

@test "reduction: cp shares compressed chunks, and moves nothing" {
  mount_sized 8M --compress
  genlog 1M >log
  sync log
  used=$(statistic used_bytes)
  prints 0 growth bytes_from_device cp log copy
  prints "$used" statistic used_bytes
  prints true all_chunks copy shared
  cmp copy <(genlog 1M)
}

@test "reduction: a mapping reads and changes settled chunks" {
  store() {
    python3 -c '
import mmap, os, sys
with open(sys.argv[1], "r+b") as file, mmap.mmap(file.fileno(), 0) as view:
    for at in range(4090, len(view) - 20, 50000):
        view[at : at + 20] = b"<" + view[at - 4000 : at - 3982] + b">"
        view.flush()' "$1"
  }
  check_mapping() {
    mixed_bytes | tee f >duplicate
    sync f duplicate
    store f
    cmp f "$WORK/stored"
    cmp duplicate <(mixed_bytes)
    mapcheck mapped 200000
  }
  mixed_bytes >stored
  store stored
  CACHE=auto in_modes 8M check_mapping "${REDUCTION_MODES[@]}"
}

@test "reduction: random changes match a model" {
  check_model() {
    hammer reducible 2 500
    vramctl fsck .
  }
  in_modes 32M check_model "${ALL_MODES[@]}"
}

@test "reduction: fsync leaves an often overwritten chunk until a writer needs room, or it cools" {
  heat() {
    genlog 128K "$1" >"$1"
    for wanted in 'lz4 lz4' 'raw lz4' 'raw lz4'; do
      sync "$1"
      fsop write "$1" 100 "$wanted"
      sync "$1"
      prints "$wanted" kinds "$1"
    done
  }
  mount_sized 2M --compress
  heat 1
  prints "$CHUNK" statistic unsettled_bytes
  fill_volume filler
  prints 'lz4 lz4' kinds 1
  rm filler
  heat 2
  eventually prints 'lz4 lz4' kinds 2
}

@test "reduction: a log that is synced after every append is compressed all the same" {
  mount_sized 8M --compress
  genlog 128K >"$WORK/log"
  for record in {0..15}; do
    fsop read "$WORK/log" $((record * 8))K 8K >>log
    sync log
  done
  prints 'lz4 lz4' kinds log
  cmp log "$WORK/log"
}

@test "reduction: SQLite keeps a sound database, in both journal modes" {
  check_sqlite() {
    for journal in delete wal; do
      {
        echo "PRAGMA journal_mode = $journal; CREATE TABLE t (n, text); CREATE INDEX i ON t (n);"
        for n in {1..20}; do
          echo "INSERT INTO t VALUES ($n, printf('%.30000c', 'x')); UPDATE t SET n = n + 1;"
        done
      } | sqlite3 -bail "$journal.db"
      prints $'420|600000\nok' sqlite3 "$journal.db" \
        'VACUUM; SELECT sum(n), sum(length(text)) FROM t; PRAGMA integrity_check'
    done
  }
  CACHE=auto in_modes 16M check_sqlite "${REDUCTION_MODES[@]}"
}

@test "reduction: --bench-packing measures both kernels" {
  genlog 1M >log
  exits 0 vramfs --bench-packing log -d "$DEVICE"
  matches "$said" $'(^|\n)pack_gbps [0-9.]*[1-9]'
  matches "$said" $'\nunpack_gbps [0-9.]*[1-9]'
  fails ENOENT vramfs --bench-packing missing -d "$DEVICE"
}
