#!/usr/bin/env bats
# Elastic volumes, and resizing.

load ../../support/helpers
load ../../support/reduction

@test "elastic: an empty volume holds only scratch, under 256 MiB with every feature on" {
  mount_sized 90% --elastic --compress --dedup
  prints on statistic elastic
  prints 0 statistic arenas
  between "$(statistic reserved_bytes)" 1 $((256 * MIB))
}

# bats test_tags=quick
@test "elastic: memory is taken as files grow, up to the size, and is given back" {
  mount_sized 160M --elastic
  scratch=$(statistic reserved_bytes)
  genlog 100M >log
  prints $((scratch + 128 * MIB)) statistic reserved_bytes
  fallocate -l 60M reserved
  fails ENOSPC append x log
  cmp log <(genlog 100M)
  rm log reserved
  eventually prints "$scratch" statistic reserved_bytes
  put again file
  holds file again
}

@test "elastic: chunks, cells and blobs move so that arenas can go" {
  few_arenas() {
    between "$(statistic arenas)" 1 $(($(statistic used_bytes) / MIB + 2))
  }
  check_moves() {
    genlog 3M | split -b 3000 - small
    for i in {10..39}; do
      { genlog 200000 "$i" && genbytes 300000 "$i"; } >"large$i"
    done
    sync large*
    cp large11 shared
    before=$(statistic arenas)
    rm large?[02-68] small?[a-t]*
    sums=$(md5sum ./*)
    eventually few_arenas
    at_least "$before" $(($(statistic arenas) + 4))
    at_least "$(traced compact bytes)" "$MIB"
    prints "$sums" vramctl hash -a md5 ./*
  }
  in_modes 64M check_moves elastic,slab_size=1M elastic,slab_size=1M,compress,dedup
}

# bats test_tags=quick
@test "resize: a fixed volume grows, and shrinks to what is used" {
  mount_sized 8M
  scratch=$(($(statistic reserved_bytes) - 8 * MIB))
  genlog 8M >log
  vramctl resize "$MNT" 20m
  matches "$(df -B1 --output=size .)" $((20 * MIB))
  genlog 12M >second
  fails ENOSPC append x log
  exits 1 vramctl resize . 19M
  matches "$said" 'the files take 20M'
  rm second
  exits 0 vramctl resize . 10M
  matches "$said" 'no device memory was freed.* room for 20M .*--elastic'
  prints $((10 * MIB)) statistic total_bytes
  prints $((scratch + 20 * MIB)) statistic reserved_bytes
  prints "$((8 * MIB)) $((12 * MIB))" jq -j '.total_bytes, " ", .freed_bytes' \
    <(vramctl resize --json . 8M 2>&1)
  prints $((scratch + 8 * MIB)) statistic reserved_bytes
  fails ENOSPC append x log
  cmp log <(genlog 8M)
}

@test "resize: it waits for the room of a deleted file that the kernel is slow to forget" {
  mount_sized 8M
  genlog 8M >gone
  # O_PATH holds the inode, and does not open the file.
  python3 -c 'import os, subprocess, sys, time
inode = os.open("gone", os.O_PATH)
os.unlink("gone")
resize = subprocess.Popen(["vramctl", "resize", ".", "4M"])
time.sleep(0.3)
os.close(inode)
sys.exit(resize.wait())'
  prints $((4 * MIB)) statistic total_bytes
}

@test "resize: a fixed volume says when it has grown in too many steps" {
  mount_sized 1M
  for ((size = 2; size < 2000; size++)); do
    said=$(vramctl resize . "$((size * 64 + 1024))K" 2>&1) || break
  done
  at_least "$size" 62
  matches "$said" 'too many steps'
}

@test "resize: an elastic volume only changes its limit" {
  mount_sized 4M --elastic
  vramctl resize . 16M
  exits 0 vramctl resize . 12M
  equal "$said" ''
  prints 0 statistic arenas
  genlog 12M >log
  fails ENOSPC append x log
  exits 1 vramctl resize . 4M
  cmp log <(genlog 12M)
}

@test "resize: an elastic volume that started small can fill its new size" {
  mount_sized 64K --elastic
  vramctl resize . 128M
  fallocate -l 128M reserved
  prints 2 statistic arenas
}

@test "resize: a bad size, too large a one and another user are refused (root)" {
  needs_root
  mount_sized 8M
  exits 2 vramctl resize .
  exits 2 vramctl resize . lots
  matches "$said" "'lots'"
  exits 1 vramctl resize . 100T
  matches "$said" 'room for [0-9]'
  exits 1 as_user "$ALICE" vramctl resize . 16M
  matches "$said" 'only root'
  prints $((8 * MIB)) statistic total_bytes
}
