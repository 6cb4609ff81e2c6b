#!/usr/bin/env bats
# Writes, mappings and the daemon's own changes, racing in the page cache. No byte may be lost.

load ../../support/helpers
load ../../support/faulty

# hold CASE: runs that case of held_writes.py in each mode that uses the page cache.
hold() {
  local option
  use_faulty_daemon
  for option in cache=auto cache=full; do
    echo "$option"
    mount_volume -o "$option"
    run_python held_writes.py "$1"
    unmount_volume
  done
}

@test "coherence: a write outlasts the death of another program that has the file open" {
  hold killed
}

@test "coherence: a write outlasts the mapping of other descriptors, with any flags" {
  hold mapped
}

@test "coherence: a write outlasts eviction, and a reader that comes after that" {
  hold evicted
}

@test "coherence: a write outlasts a write of the library to the same page" {
  hold library
}

# bats test_tags=quick
@test "coherence: a write-back does not overtake the write that came before its stores" {
  hold write_back
}

@test "coherence: processes that read into their parts of one mapped file make a true copy" {
  mount_roomy
  racecheck parallel-copy
}

# bats test_tags=quick
@test "coherence: writes and stores to one page keep each other, in one file or in hundreds" {
  mount_volume
  racecheck same-page
  racecheck many-files
  racecheck store-after-write
}

@test "coherence: a read into a mapping arrives, whatever else is done with that file" {
  mount_volume
  racecheck read-into-mapping
  racecheck eviction
}

@test "coherence: holes and copies neither undo stores beside them nor are undone" {
  mount_volume
  racecheck punch-beside-stores
  racecheck copy-beside-stores
}

@test "coherence: a copy ends, though the target's write-only descriptor asks for read-ahead" {
  mount_volume
  genbytes 8M 1 >source
  genbytes 8M 2 >target
  python3 -c '
import os
source, target = os.open("source", os.O_RDONLY), os.open("target", os.O_WRONLY)
for _ in range(100):
    os.posix_fadvise(target, 0, 0, os.POSIX_FADV_WILLNEED)
    assert os.copy_file_range(source, target, 8 << 20, 0, 0) == 8 << 20'
  cmp source target
}

@test "coherence: pages that are fetched ahead give way to writes and to truncation" {
  mount_roomy
  racecheck prefetch
  at_least "$(traced cache_prefetch count)" 1
}

@test "coherence: deep queues of direct writes stop nothing, and late pages move no chosen time" {
  for option in rw async_dio; do
    mount_volume -o "$option"
    racecheck deep-queue
    racecheck chosen-time
    unmount_volume
  done
}

@test "coherence: a write beside an asynchronous direct write to its page can be read back" {
  mount_volume
  racecheck write-beside-direct
}

@test "coherence: random opens, mappings, changes and deaths agree with a model" {
  for option in cache=auto cache=full basic_fuse cache=none; do
    echo "$option"
    mount_volume -o "$option"
    mixcheck "${VRAMFS_TEST_SEED:-0}" 1500
    unmount_volume
  done
}
