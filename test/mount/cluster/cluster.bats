#!/usr/bin/env bats
# Volumes under and over MooseFS, with its real servers: the recipes of docs/cluster.md.

load ../../support/helpers
load cluster

# chunks_on VOLUME...: counts the chunks that MooseFS keeps there.
chunks_on() {
  find "$@" -name 'chunk_*.mfs' | wc -l
}

# write_files FOLDER FIRST LAST: each file is named after its seed, and is one chunk of MooseFS.
write_files() {
  local seed
  for seed in $(seq "$2" "$3"); do
    genbytes 1M "$seed" >"$1/$seed"
  done
}

# check_files FOLDER FIRST LAST
check_files() {
  local seed
  for seed in $(seq "$2" "$3"); do
    genbytes 1M "$seed" | cmp - "$1/$seed"
  done
}

# growth_by_reading KEY VOLUME FILE: the read bypasses the page cache, so that the daemon sees it.
growth_by_reading() {
  on "$2" growth "$1" dd if="$2/$3" bs=1M iflag=direct status=none
}

# overwrite SOURCE TARGET: writes in place, with no truncation.
overwrite() {
  dd if="$1" of="$2" bs=1M conv=notrunc status=none
}

@test "cluster: a pool of three volumes survives the loss of one host (root)" {
  start_cluster writer
  write_files writer 1 12
  eventually prints 24 chunks_on host1 host2 host3
  for host in host1 host2 host3; do
    between "$(chunks_on "$host")" 1 12
  done

  lose_host 1
  mount_client reader # a new client has nothing cached
  eventually pool_has_hosts reader 2
  check_files reader 1 12
  write_files writer 13 16
  check_files reader 13 16

  # The master restores the second copies, and takes the host back with an empty volume.
  eventually prints 32 chunks_on host2 host3
  start_host 1
  eventually pool_has_hosts reader 3
}

@test "cluster: volumes in front of the pool see each other's changes, and cache reads (root)" {
  start_cluster pool-a
  mount_client pool-b
  add_volume a 16M --backing "$WORK/pool-a" --trust-times
  add_volume b 16M --backing "$WORK/pool-b" --trust-times
  genbytes 1M 1 >old
  genbytes 1M 2 >new

  for file in copied touched overwritten; do
    fails ENOENT cat "b/$file"
    cp old "a/$file"
    at_least "$(growth_by_reading cache_misses b "$file")" 1
    cmp old "b/$file"
  done

  # MooseFS has times in whole seconds, so this rewrite will seldom change either a time or the size.
  cp new a/fresh
  cmp new b/fresh
  cp old a/fresh
  cmp old b/fresh

  # For that reason a file stays on the card between opens only once it is 2 seconds old.
  for file in copied touched overwritten; do
    eventually prints 0 growth_by_reading cache_misses b "$file"
    at_least "$(growth_by_reading cache_hits b "$file")" 1
    prints 0 on b growth cache_misses cmp old "b/$file"
  done

  # Rewrites of the same size, of files that the other node has on its card.
  cp new a/copied
  cmp new b/copied
  overwrite new pool-a/touched
  touch pool-a/touched
  cmp new b/touched
  # A MooseFS client reports the time of a plain write to the master only once a second.
  overwrite new a/overwritten
  cmp new b/overwritten

  lists a copied fresh overwritten touched
  mv b/copied b/renamed
  fails ENOENT cat a/copied
  lists a fresh overwritten renamed touched
  cmp new a/renamed

  # With its default options, the client of MooseFS would remember the folder's old name for a second.
  mkdir a/folder
  put text a/folder/file
  holds b/folder/file text
  mv a/folder a/moved
  fails ENOENT cat b/folder/file
  holds b/moved/file text
}

@test "cluster: by default, an overwrite made directly in the pool is seen by the next open (root)" {
  start_cluster pool-a
  mount_client pool-b
  add_volume b 16M --backing "$WORK/pool-b"
  genbytes 1M 1 >old
  genbytes 1M 2 >new

  # The master may hear of one write's time at once by chance, so there are several.
  for file in 1 2 3 4; do
    cp old "pool-a/$file"
  done
  sleep 4 # until the times have arrived, and are too old to be doubted for their coarseness
  for file in 1 2 3 4; do
    cmp old "b/$file"
    overwrite new "pool-a/$file"
    cmp new "b/$file"
  done
}
