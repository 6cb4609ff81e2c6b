#!/usr/bin/env bats
# The races of test/mount/cache/coherence.bats, in the page cache of Debian's kernel.

load helpers

# race CASE...
race() {
  local name
  guest vramfs /mnt/vram 256M
  for name; do
    echo "$name"
    guest env -C /mnt/vram racecheck "$name"
  done
  guest vramctl fsck /mnt/vram
}

@test "coherence: processes that read into their parts of one mapped file make a true copy" {
  race parallel-copy
}

@test "coherence: writes and stores to one page keep each other" {
  race same-page many-files store-after-write
}

@test "coherence: a read into a mapping arrives" {
  race read-into-mapping eviction
}

@test "coherence: holes and copies neither undo stores beside them nor are undone" {
  race punch-beside-stores copy-beside-stores
}

@test "coherence: fetching ahead, deep queues and late pages disturb nothing" {
  race prefetch deep-queue chosen-time
}

@test "coherence: random opens, mappings, changes and deaths agree with a model" {
  guest vramfs /mnt/vram 64M
  guest env -C /mnt/vram mixcheck 0 200
  guest vramctl fsck /mnt/vram
}
