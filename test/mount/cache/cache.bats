#!/usr/bin/env bats
# Every way of using the page cache must look the same to programs.

load ../../support/helpers

check_mappings() {
  mapcheck small 100001
  mapcheck large $((80 * MIB + 1))
  rm small large
}

check_earlier_descriptors() {
  local reader writer
  exec {writer}>f {reader}<f
  printf one >&"$writer"
  prints one cat <&"$reader"
  holds f one
  printf two >&"$writer"
  prints two cat <&"$reader"
  printf ONE >g
  fsop copy g 0 f 0 3
  holds f ONEtwo
  put new f
  holds f new
}

check_programs() {
  cp "$SUITE/bin/genbytes" program
  cmp <(./program 100) <(genbytes 100)
  truncate -s 80M program
  cmp <(./program 100) <(genbytes 100)
  cp "$SUITE/bin/genlog" program
  cmp <(./program 100) <(genlog 100)
}

insert_rows() {
  local i
  for ((i = 0; i < 40; i++)); do
    echo "INSERT INTO t SELECT $1, randomblob(3000) FROM t LIMIT 10;"
  done | sqlite3 -bail -cmd '.timeout 60000' db
}

check_sqlite_wal() {
  local writer
  prints wal sqlite3 db 'PRAGMA journal_mode = WAL'
  sqlite3 db 'CREATE TABLE t (writer, data); CREATE INDEX i ON t (data);
              INSERT INTO t VALUES (0, 0), (0, 1), (0, 2), (0, 3), (0, 4);
              INSERT INTO t SELECT * FROM t'
  for writer in 1 2 3; do
    spawn insert_rows "$writer"
  done
  await_children
  prints $'1210\nok' sqlite3 db 'VACUUM; SELECT count(*) FROM t; PRAGMA integrity_check'
}

check_all() {
  check_mappings
  check_earlier_descriptors
  check_programs
  check_sqlite_wal
}

# Prints how many bytes of a file come from the device when it is read a second time.
fetched_again() {
  cat "$1" >/dev/null
  growth bytes_from_device cat "$1"
}

resident() {
  fincore --bytes --noheadings --raw --output RES "$1"
}

# bats test_tags=quick
@test "cache: mmap, coherence, programs and SQLite's WAL, with auto" {
  mount_roomy --cache auto
  check_all
}

@test "cache: coherence and programs with none, which refuses a shared mapping with any flags" {
  mount_roomy --cache none
  check_earlier_descriptors
  check_programs
  for flags in O_RDWR O_RDONLY 'O_RDWR | os.O_DIRECT'; do
    refused python3 -c "import mmap, os; mmap.mmap(os.open('f', os.$flags), 1, prot=mmap.PROT_READ)"
    matches "$said" 'No such device'
  done
  prints 0 traced write_cached count
}

@test "cache: mmap, coherence, programs and SQLite's WAL, with full" {
  mount_roomy -o cache=full
  check_all
}

@test "cache: mmap, coherence, programs and SQLite's WAL, on an old kernel" {
  mount_roomy -o basic_fuse
  check_all
}

@test "cache: a large file stays out of host RAM, unless the cache is full" {
  for option in cache=auto cache=none cache=auto,basic_fuse cache=full; do
    echo "$option"
    mount_roomy -o "$option"
    genbytes 192M >large
    if [[ $option == cache=full ]]; then
      between "$(fetched_again large)" 0 $((96 * MIB))
    else
      at_least "$(fetched_again large)" $((96 * MIB))
    fi
    unmount_volume
  done
}

@test "cache: a stream is evicted behind a write-only descriptor, and after a read-write one" {
  mount_roomy
  exec {fd}>one
  genbytes 64M >&"$fd"
  between "$(resident one)" 0 $((8 * MIB))
  exec {fd}>&-
  rm one
  evicted=$(traced cache_drop bytes)
  at_least "$evicted" $((56 * MIB))

  # Linux may reclaim a few clean pages by itself, so only the daemon's own count is exact.
  exec {fd}<>two
  genbytes 192M >&"$fd"
  between "$(growth bytes_from_device cat two)" 0 $((16 * MIB))
  prints "$evicted" traced cache_drop bytes
  exec {fd}>&-
  is_bounded() {
    between "$(resident two)" 0 $((128 * MIB))
  }
  eventually is_bounded
}

@test "cache: writes that are smaller than a page are evicted too" {
  mount_roomy
  exec {fd}>f
  genbytes 24M | dd bs=4000 iflag=fullblock status=none >&"$fd"
  between "$(resident f)" 0 $((8 * MIB))
  exec {fd}>&-
}

@test "cache: a writer that is killed before its write is sent leaves nothing in the page cache" {
  for option in cache=auto cache=full; do
    mount_volume -o "$option"
    genbytes 1280K >f
    run_python killed_writer.py f "$(statistic pid)"
    cmp f <(genbytes 1280K)
    unmount_volume
  done
}

@test "cache: beside another writer, an fsync takes back the bytes of one that was killed" {
  mount_volume
  genbytes 1280K >f
  exec {other}>>f
  run_python killed_writer.py f "$(statistic pid)"
  sync f
  cmp f <(genbytes 1280K)
  exec {other}>&-
  run_python killed_writer.py f "$(statistic pid)" shared
}

@test "cache: closing a writable file, by exit or by exec, keeps its pages" {
  mount_volume
  genbytes 1M >f
  cmp f <(genbytes 1M)
  python3 -c 'import os; os.open("f", os.O_RDWR); os._exit(0)'
  python3 -c 'import os; os.open("f", os.O_RDWR | os.O_CLOEXEC); os.execlp("true", "true")'
  prints 0 growth bytes_from_device cat f
}
