#!/usr/bin/env bats
# What a backed volume keeps on the card, and the jobs that read through it.

load ../../support/helpers
load ../../support/cuda
load ../mapping/mapping
load backing

# bats test_tags=quick
@test "backing cache: what is read stays, and stats, chunks and top say so" {
  mount_backed 8M
  genbytes 4M >"$FOLDER/file"
  prints backed jq -r '.extents[].kind' <(vramctl chunks file)
  prints 64 growth cache_misses read_all file
  prints $((4 * MIB)) statistic resident_bytes
  prints $((4 * MIB)) resident file
  prints 64 growth cache_hits read_all file
  prints 64 statistic cache_misses
  matches "$(vramctl top "$MNT")" 'Resident  4M of 8M, 0 kept; 50% of reads hit'
  mv file moved
  chmod 600 moved
  python3 -c 'open("moved", "r+b").read(1)'
  prints 0 growth cache_misses read_all moved
  rm moved
  eventually prints 0 statistic resident_bytes
}

@test "backing cache: it outlasts the kernel's memory of the file, and many other files" {
  mount_backed 8M
  mkdir "$FOLDER/dir" "$FOLDER/many"
  genbytes 1M >"$FOLDER/dir/file"
  (cd "$FOLDER/many" && seq 9000 | xargs touch)
  vramctl fetch dir
  exits 1 vramctl grep -r x many
  between "$(statistic inodes)" 1 8000
  prints "$MIB" resident dir/file
}

@test "backing cache: one pass over a huge file leaves the hot ones" {
  mount_backed 16M
  genbytes 6M >"$FOLDER/hot"
  genlog 64M >"$FOLDER/huge"
  let_times_pass
  cat hot hot >/dev/null
  cmp huge "$FOLDER/huge"
  prints $((6 * MIB)) resident hot
  agrees_with_grep -c status=404 huge
  agrees_with_xxhsum huge
  prints $((6 * MIB)) resident hot
  between "$(statistic resident_bytes)" $((10 * MIB)) $((16 * MIB))
}

@test "backing cache: a file that is read again takes the place of one that no longer is" {
  mount_backed 16M
  genbytes 12M >"$FOLDER/old"
  genlog 12M >"$FOLDER/new"
  let_times_pass
  for file in old old new new new; do
    read_all "$file"
  done
  prints $((12 * MIB)) resident new
}

@test "backing cache: fetch follows symlinks, --keep holds files, and evict lets go" {
  mount_backed 16M
  mkdir "$FOLDER/blobs" "$FOLDER/model"
  genbytes 10000000 >"$FOLDER/blobs/one"
  genlog 10M >"$FOLDER/other"
  ln -s ../blobs/one "$FOLDER/model/weights"
  prints '10000000 10000000' jq -r '"\(.total_bytes) \(.resident_bytes)"' <(vramctl fetch --json --keep model)
  prints 10000000 statistic kept_bytes
  exits 0 vramctl fetch other
  matches "$said" 'warning: only [0-9.]+M of 10M is on the card'
  exits 1 vramctl fetch --keep other
  matches "$said" 'cannot keep 10M'
  read_all other
  read_all other
  prints 0 growth cache_misses cmp model/weights "$FOLDER/blobs/one"
  prints 10000000 statistic kept_bytes

  vramctl release "$MNT"
  prints 0 statistic resident_bytes
  vramctl reclaim "$MNT"
  prints 10000000 resident blobs/one
  vramctl evict model
  prints 0 statistic kept_bytes
  prints 0 resident blobs/one
  fails ENOENT vramctl fetch absent

  vramctl fetch --keep other
  rm "$FOLDER/other"
  vramctl fetch --keep model
  prints 10000000 statistic kept_bytes
}

@test "backing cache: fetching leaves nothing in the folder's page cache" {
  mount_backed 16M
  genbytes 8M >"$FOLDER/file"
  sync "$FOLDER/file"
  for reader in 'vramctl fetch' read_all 'vramctl hash'; do
    vramctl evict file
    dd if="$FOLDER/file" iflag=nocache count=0 status=none
    $reader file
    prints $((8 * MIB)) resident file
    eventually prints 0 fincore -nrbo RES "$FOLDER/file"
  done
}

@test "backing cache: resize and compression change how much stays" {
  mount_backed 4M --compress
  genlog 6M >"$FOLDER/log"
  vramctl fetch log
  prints $((6 * MIB)) resident log
  vramctl resize "$MNT" 1M
  between "$(statistic resident_bytes)" 1 "$MIB"
  cmp log "$FOLDER/log"
}

@test "backing cache: jobs and the library work on files larger than the volume" {
  mount_backed 2M
  mkdir -p tree/deeper out
  genlog 9M >tree/log
  genbytes 3000001 >tree/deeper/noise
  (cd tree/deeper && seq 400 | split -l 1)
  ln tree/log tree/hard
  ln -s log tree/soft
  mkfifo tree/fifo
  setfattr -n user.colour -v blue tree/log
  chmod 444 tree/deeper/xaa
  for state in reclaim release; do
    vramctl "$state" "$MNT"
    agrees_with_grep -rn -e 'status=500.*users/17' -e '^399$' tree
    agrees_with_xxhsum tree/log tree/deeper/noise
    prints "$(sha256sum tree/log)" vramctl hash -a sha256 tree/log
    vramctl encode base64 tree/deeper/noise text
    vramctl decode base64 text bytes
    cmp "$FOLDER/bytes" "$FOLDER/tree/deeper/noise"
    libcopy tree/log copy
    cmp "$FOLDER/copy" "$FOLDER/tree/log"
  done
  vramctl reclaim "$MNT"
  for ending in tar.lz4 zip; do
    vramctl archive "all.$ending" tree || [[ $ending == zip ]] # which has no FIFOs
    vramctl extract "all.$ending" -C out
    diff -r --no-dereference -x fifo "$FOLDER/tree" "$FOLDER/out/tree"
  done
  vramctl extract all.tar.lz4 -C out
  has %h 2 "$FOLDER/out/tree/log"
  test -p "$FOLDER/out/tree/fifo"
  prints '' find "$FOLDER" -name '.vramfs*'
}

@test "backing cache: programs map a file that is fetched as it moves, and keep it through a release" {
  make_folder
  genbytes 20000001 >"$FOLDER/model"
  genlog 60M >"$FOLDER/large"
  cp "$FOLDER/model" wanted
  mount_on_card 32M --backing "$FOLDER"
  read_all large
  hold one model
  maps_as "$WORK/wanted" model
  prints 1 statistic gpu_mapped_files
  prints 0 growth cache_misses agrees_with_xxhsum model
  copies 'would not fit' large
  is_clean
  exits 0 vramctl release "$MNT"
  matches "$said" "19M stays, because gpumap .process ${HOLDERS[one]}. has mapped $MNT/model"
  printf changed | dd of="$FOLDER/model" conv=notrunc status=none
  cmp model "$FOLDER/model"
  let_go one "$WORK/wanted"
  eventually prints "$MIB" statistic reserved_bytes
  copies 'may hold only 0' model
  vramctl reclaim "$MNT"
  maps_as "$FOLDER/model" model
}
