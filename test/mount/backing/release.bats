#!/usr/bin/env bats
# Giving device memory back, and volumes that spill.

load ../../support/helpers
load ../../support/faulty
load ../../support/cuda
load ../mapping/mapping
load backing

# fill_with_samples: puts files of several kinds on the volume, and copies of them in $WORK/wanted.
fill_with_samples() {
  mkdir -p "$WORK/wanted/small"
  genlog 6M >"$WORK/wanted/log"
  genbytes 5000001 >"$WORK/wanted/noise"
  cp "$WORK/wanted/log" "$WORK/wanted/same"
  truncate -s 1G "$WORK/wanted/sparse"
  head -c 300K "$WORK/wanted/log" | split -b 1500 - "$WORK/wanted/small/"
  cp -r "$WORK/wanted/." .
  cp noise clone
  cp noise "$WORK/wanted/clone"
  sync log same small/*
}

has_samples() {
  diff -r -x sparse "$WORK/wanted" "$MNT"
  is_clean
}

spill_file() {
  find "/proc/$(statistic pid)/fd" -lname "$1/* (deleted)"
}

# bats test_tags=quick
@test "release: the card is freed while files stay open and usable, and reclaim undoes it" {
  mkdir cache
  XDG_CACHE_HOME=$WORK/cache mount_sized 64M --cache none
  fill_with_samples
  exec {open}>>log
  held=$(statistic reserved_bytes) used=$(statistic used_bytes)
  exits 0 vramctl release "$MNT"
  matches "$said" '^Freed [0-9.]+M of device memory; the volume holds 1M.$'
  prints 0 statistic resident_bytes
  prints "$used" statistic spilled_bytes
  prints "$used" statistic used_bytes
  prints '600 0' stat -Lc '%a %h' "$(spill_file "$WORK/cache")"
  lists "$WORK/cache"
  prints spilled jq -r '.extents[].kind' <(vramctl chunks log)
  echo more | tee -a "$WORK/wanted/log" >&"$open"
  for folder in . "$WORK/wanted"; do
    printf changed | dd of="$folder/clone" bs=1 seek=70000 conv=notrunc status=none
    fallocate -p -o 1000 -l 5000 "$folder/same"
    fallocate -l 1M "$folder/reserved"
  done
  has_samples
  prints "$MIB" statistic reserved_bytes
  agrees_with_grep -rc status=404 log small
  agrees_with_xxhsum noise clone
  eventually prints "$MIB" statistic reserved_bytes

  vramctl reclaim "$MNT"
  prints "$held" statistic reserved_bytes
  prints 0 statistic spilled_bytes
  prints 0 stat -Lc %b "$(spill_file "$WORK/cache")"
  has_samples
}

@test "release: compressed and shared chunks stay so, on any kind of volume" {
  for options in compress,dedup elastic,slab_size=4M; do
    mount_sized 16M -o "$options" --cache none
    vramctl resize "$MNT" 28M
    fill_with_samples
    used=$(statistic used_bytes)
    vramctl release "$MNT"
    prints "$MIB" statistic reserved_bytes
    prints "$used" statistic spilled_bytes
    has_samples
    vramctl archive "$WORK/all.tar" log noise
    tar -xOf "$WORK/all.tar" log | cmp - log
    vramctl reclaim "$MNT"
    prints "$used" statistic resident_bytes
    has_samples
    rm -r ./*
    unmount_volume
  done
}

@test "release: a size frees that much, and the unused memory goes first" {
  mount_sized 64M
  fill_with_samples
  held=$(statistic reserved_bytes)
  prints $((16 * MIB)) jq .freed_bytes <(vramctl release --json "$MNT" 16M)
  prints 0 statistic spilled_bytes
  vramctl release "$MNT" 40M
  prints $((held - 56 * MIB)) statistic reserved_bytes
  between "$(statistic resident_bytes)" $((7 * MIB)) $((8 * MIB))
  matches "$(vramctl top "$MNT")" 'Resident  [0-9.]+M of 8M, [0-9.]+M spilled'
  prints $((64 * MIB)) statistic total_bytes
  has_samples
  vramctl release --sleep "$MNT"
  vramctl reclaim --sleep "$MNT"
  prints $((8 * MIB)) statistic resident_limit_bytes
  exits 2 vramctl release "$MNT" 3X
}

@test "release: a full volume is as full afterwards, and can be overwritten" {
  mount_sized 4M
  fill_volume full
  vramctl release "$MNT"
  fails ENOSPC append more other
  genbytes 4M | tee "$WORK/wanted" | dd of=full bs=100K conv=notrunc,fsync iflag=fullblock status=none
  vramctl reclaim "$MNT"
  prints 0 statistic spilled_bytes
  cmp full "$WORK/wanted"
}

@test "release: if the disk lacks room nothing changes, and another folder can be given (root)" {
  small_disk "$WORK/small" 8M
  mount_volume --spill "$WORK/small"
  fill_with_samples
  held=$(statistic reserved_bytes)
  fails ENOSPC vramctl release "$MNT"
  matches "$said" "cannot put [0-9.]+M in $WORK/small: .*nothing has changed"
  prints "$held" statistic reserved_bytes
  prints 0 statistic spilled_bytes
  prints 0 stat -Lc %b "$(spill_file "$WORK/small")"
  refused vramctl release --spill "$MNT/small" "$MNT"
  matches "$said" 'on the volume itself'
  vramctl release --spill "$WORK" "$MNT"
  has_samples
  refused vramctl release --spill "$WORK/small" "$MNT"
  matches "$said" 'reclaim them before'
}

# The daemon would wait for itself, and a user of the volume could choose the disk.
@test "release: a default folder is never looked up through the volume" {
  mkdir -p elsewhere home/.cache moved "$MNT/cache"
  for cache in "$MNT/cache" "$WORK/moved"; do
    XDG_CACHE_HOME=$cache HOME=$WORK/home mount_volume
    ln -s "$WORK/elsewhere" cache
    rmdir "$WORK/moved"
    ln -s "$MNT/cache" "$WORK/moved"
    fill_with_samples
    vramctl release "$MNT"
    test -n "$(spill_file "$WORK/home/.cache")"
    rm cache
    has_samples
    unmount_volume
    rm "$WORK/moved"
    mkdir "$WORK/moved"
  done
}

@test "release: with the disk full, writes fail and lose nothing (root)" {
  small_disk "$WORK/small" 4M
  mount_volume --spill "$WORK/small" --cache none
  genbytes 2M | tee file >"$WORK/wanted"
  vramctl release "$MNT"
  fill_volume more
  printf changed | tee >(dd of="$WORK/wanted" conv=notrunc status=none) | dd of=file conv=notrunc status=none
  eventually cmp file "$WORK/wanted"
}

@test "release: a suspend that wipes the card loses nothing, mapped files included" {
  use_faulty_daemon
  mount_on_card 48M --cache none
  fill_with_samples
  await_kernels
  hold one noise
  used=$(statistic used_bytes)
  vramctl release --sleep "$MNT"
  panel slept=60
  vramctl reclaim --sleep "$MNT"
  prints "$used" statistic used_bytes
  prints exported jq -r '.extents[].kind' <(vramctl chunks noise)
  has_samples

  vramctl release --sleep "$MNT"
  panel slab=-1 order=wipe slept=120
  has_samples
  echo more | tee -a log >>"$WORK/wanted/log"
  vramctl reclaim --sleep "$MNT"
  prints ok statistic state
  prints 0 statistic spilled_bytes
  has_samples
  agrees_with_grep -c GET log
  maps_as "$WORK/wanted/noise" noise
}

@test "release: mapped memory stays and is named, and goes once its program has" {
  mount_on_card 48M
  fill_with_samples
  hold one noise
  prints "$MNT/noise gpumap" jq -r '.mapped[] | "\(.path) \(.program)"' <(vramctl release --json "$MNT")
  equal "$(statistic resident_bytes)" "$(statistic exported_bytes)"
  maps_as "$WORK/wanted/noise" noise
  copies 'may hold only 0' log
  has_samples
  let_go one "$WORK/wanted/noise"
  eventually prints "$MIB" statistic reserved_bytes
  has_samples
}

@test "release: reclaim takes what the card has, and a job says if there is no room" {
  use_faulty_daemon
  mount_sized 32M
  fill_with_samples
  await_kernels
  vramctl release "$MNT"
  panel "full_context=$(panel last_context)"
  exits 1 vramctl reclaim "$MNT"
  matches "$said" 'has not got 32M more free'
  exits 2 vramctl grep -c GET log
  matches "$said" 'has given its device memory back'
  echo more | tee -a log >>"$WORK/wanted/log"
  has_samples
  panel full_context=0
  vramctl reclaim "$MNT"
  prints 0 statistic spilled_bytes
}

@test "release: it works when the card is so full that the driver refuses every buffer" {
  use_faulty_daemon
  mount_sized 32M --cache none
  fill_with_samples
  await_kernels
  used=$(statistic used_bytes)
  panel "full_context=$(panel last_context)"
  vramctl release "$MNT"
  prints "$used" statistic spilled_bytes
  has_samples
  panel full_context=0
  vramctl reclaim "$MNT"
  has_samples
}

@test "release: programs that read and write meanwhile notice nothing" {
  mount_volume
  spawn hammer_quietly
  while ! has_ended "${children[0]}"; do
    vramctl release "$MNT" 60M
    vramctl release "$MNT"
    vramctl reclaim "$MNT"
  done >/dev/null
  await_children
}

hammer_quietly() {
  fio --name=verify --directory="$MNT" --size=6M --numjobs=3 --rw=randwrite --bsrange=1k-200k --loops=3 \
    --verify=crc32c --verify_state_save=0 --output="$WORK/fio"
}

@test "spill: a volume is larger than its part of the card, and hot files come back" {
  mount_sized 64M --spill "$WORK" --resident 8M --cache none
  genbytes 3M | tee hot >"$WORK/hot"
  genlog 40M | tee cold >"$WORK/cold"
  between "$(statistic resident_bytes)" $((4 * MIB)) $((8 * MIB))
  prints 0 resident hot
  cmp hot "$WORK/hot"
  cmp hot "$WORK/hot"
  eventually prints $((3 * MIB)) resident hot
  cmp cold "$WORK/cold"
  prints $((3 * MIB)) resident hot
  fill_volume rest
  prints $((64 * MIB)) statistic used_bytes
  rm cold rest
  genbytes 5M >new
  genbytes 9M >newer
  vramctl fetch new
  prints $((5 * MIB)) resident new
  refused vramctl evict new
  refused vramctl resize "$MNT" 8M
  vramctl resize "$MNT" 1T
  prints $((8 * MIB)) statistic resident_limit_bytes
}

@test "spill: fetch counts the part of a file that fitted on the card" {
  mount_sized 64M --spill "$WORK" --resident 8M
  genbytes 12M >large
  exits 0 vramctl fetch large
  matches "$said" 'only 8M of 12M is on the card'
  vramctl fetch --json large >"$WORK/fetched"
  prints "$(resident large) $((12 * MIB))" jq -j '.resident_bytes, " ", .total_bytes' "$WORK/fetched"
}

@test "spill: the size may exceed the card, and an image of it loads again" {
  mount_on_card 1G --spill "$WORK" --image "$WORK/image"
  prints "$GIB" statistic total_bytes
  unmount_volume
  mount_sized 1G --spill "$WORK" --resident 2M --image "$WORK/image"
  fill_with_samples
  unmount_volume
  mount_sized 1G --spill "$WORK" --resident 2M --image "$WORK/image"
  has_samples
  kill_daemon
  prints '' find "$WORK" -maxdepth 1 -name '.vramfs*'
}

@test "spill: bad options are refused" {
  refuses_to_start 2 'add --spill DIR' vramfs "$MNT" 1M --resident 1M
  refuses_to_start 2 'spill makes no sense with --pin' vramfs "$MNT" 1M --pin --spill .
  refuses_to_start 1 'cannot spill to absent' vramfs "$MNT" 1M --spill absent
}
