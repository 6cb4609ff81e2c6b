#!/usr/bin/env bats
# Many callers at once. This file is also run under ThreadSanitizer.

load ../../support/helpers

# repeat COUNT COMMAND...
repeat() {
  local i
  for ((i = 0; i < $1; i++)); do
    "${@:2}" || return 1
  done
}

resize_twice() {
  vramctl resize . 96M && vramctl resize . 64M
}

@test "concurrent: random changes to separate files match a model" {
  mount_sized 256M -o slab_size=1M
  hammer files 6 1500
}

@test "concurrent: random changes match a model with no page cache" {
  mount_volume --cache none
  hammer files 6 1500
}

@test "concurrent: writers that share pages of one file lose nothing" {
  for option in cache=auto cache=none cache=full basic_fuse; do
    echo "$option"
    mount_volume -o "$option"
    hammer stripes 6 200
    unmount_volume
  done
}

# bats test_tags=quick
@test "concurrent: racing renames, links and removals leave a sound tree" {
  mount_volume
  inodes=$(statistic inodes)
  mkdir tree
  (cd tree && hammer names 6 5000)
  vramctl fsck .
  rm -r tree
  eventually prints "$inodes" statistic inodes
  eventually prints 0 statistic used_bytes
}

@test "concurrent: appended lines all arrive whole" {
  mount_volume
  for writer in 1 2 3 4; do
    spawn repeat 500 append "line from writer $writer"$'\n' f
  done
  await_children
  sort f | prints "$(printf '    500 line from writer %d\n' 1 2 3 4)" uniq -c
}

@test "concurrent: streams written and read together stay apart" {
  mount_roomy
  write_and_check() {
    genbytes 24M "$1" >"$1"
    cmp "$1" <(genbytes 24M "$1")
  }
  for seed in 1 2 3 4; do
    spawn write_and_check "$seed"
  done
  await_children
}

@test "concurrent: writers racing for the last room fill it exactly" {
  mount_sized 32M
  for writer in 1 2 3 4; do
    spawn fill_volume "$writer"
  done
  await_children
  prints $((32 * MIB)) statistic logical_bytes
  rm 1 2 3 4
  eventually prints 0 statistic used_bytes
}

# bats test_tags=quick
@test "concurrent: jobs, fsck and stats are right beside writers" {
  mount_sized 256M -o slab_size=1M
  genlog 4M >log
  spawn hammer files 2 800
  spawn repeat 15 prints "$(grep -Fc status=500 log)" vramctl grep -Fc status=500 log
  spawn repeat 15 prints "$(xxh3 log)" vramctl hash log
  spawn repeat 15 vramctl fsck .
  spawn repeat 50 prints ok statistic state
  await_children
}

@test "concurrent: writers, jobs and fsck are right while chunks are compressed and shared" {
  mount_sized 32M -o compress,dedup,slab_size=1M --cache none
  genlog 1M >"$WORK/log"
  count=$(grep -Fc status=500 "$WORK/log")
  digest=$(xxh3_digest "$WORK/log")
  # The jobs race the settling of the file that they read.
  write_and_search() {
    cp "$WORK/log" "$1" &&
      { sync "$1" & } &&
      prints "$count" vramctl grep -Fc status=500 "$1" &&
      prints "XXH3 ($1) = $digest" vramctl hash "$1" &&
      cmp "$1" "$WORK/log" &&
      wait $!
  }
  spawn hammer reducible 3 400
  spawn repeat 8 write_and_search one
  spawn repeat 8 write_and_search two
  spawn repeat 15 vramctl fsck .
  await_children
  at_least "$(traced pack count)" 1
  at_least "$(traced device_unpack count)" 1
  rm ./*
  eventually prints 0 statistic used_bytes
}

@test "concurrent: writers, jobs and fsck are right while a pool grows, shrinks and is resized" {
  export POCL_DEVICES='pthread pthread'
  genlog 1M >"$WORK/log"
  count=$(grep -Fc status=500 "$WORK/log")
  digest=$(xxh3_digest "$WORK/log")
  search() {
    prints "$count" vramctl grep -Fc status=500 log &&
      prints "XXH3 (log) = $digest" vramctl hash log &&
      vramctl fsck . &&
      cmp log "$WORK/log"
  }
  for mode in rw elastic,compress,dedup; do
    start_daemon "$MNT" 64M --foreground -d 0,1 -o "$mode,slab_size=1M,cache=none"
    fallocate -l 24M ballast
    cp "$WORK/log" log
    rm ballast
    spawn hammer reducible 2 300
    spawn repeat 10 resize_twice
    spawn repeat 10 search
    await_children
    search
    unmount_volume
  done
}

@test "concurrent: writers that outrun compression wait for it" {
  mount_sized 6M -o compress,dedup
  write_log() {
    genlog 2M "$1" >"$1" && cmp "$1" <(genlog 2M "$1")
  }
  for seed in 1 2 3 4; do
    spawn write_log "$seed"
  done
  await_children
}

@test "concurrent: a job sees a file as it was at one moment" {
  mount_volume
  genbytes 4M 1 >one
  genbytes 4M 2 >two
  cp one f
  either="^($(xxh3_digest one)|$(xxh3_digest two))  f$"
  flip() {
    fsop copy two 0 f 0 4M >/dev/null && fsop copy one 0 f 0 4M >/dev/null
  }
  spawn repeat 100 flip
  for _ in {1..30}; do
    matches "$(vramctl hash --untagged f)" "$either"
  done
  await_children
}

@test "concurrent: saves beside writers, compression and resizing give images that load" {
  local options=(--image "$WORK/image" -o 'compress,dedup,elastic,slab_size=1M')
  mount_sized 64M "${options[@]}" --save-every 20ms
  spawn hammer reducible 2 100
  spawn repeat 10 resize_twice
  spawn repeat 3 vramctl save .
  spawn repeat 3 vramctl save . "$WORK/copy"
  await_children
  genlog 200K >last
  vramctl hash -r . | sort >"$WORK/before"
  unmount_volume
  mount_sized 64M "${options[@]}"
  vramctl hash -r . | sort | diff "$WORK/before" -
  lz4 -dc "$WORK/copy" | tar t >/dev/null
}

@test "concurrent: each descriptor of a command file gets its own answer" {
  mount_volume
  ask() {
    local fd
    exec {fd}<>.vramfs/hash
    echo "$1" >&"$fd"
    cat <&"$fd"
  }
  for name in 1 2 3 4; do
    genbytes 300000 "$name" >"$name"
    spawn repeat 15 prints "$(xxh3 "$name")" ask "$name"
  done
  await_children
}
