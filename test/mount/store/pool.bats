#!/usr/bin/env bats
# Two devices as one volume. On a machine with a GPU they are that and PoCL.

load ../../support/helpers
load ../../support/reduction
load ../../support/archive

export POCL_DEVICES='pthread pthread'

# mount_pool SIZE [OPTION...]
mount_pool() {
  start_daemon "$MNT" "$1" --foreground -d 0,1 "${@:2}"
  prints 2 statistic devices
  prints "$DEVICE" statistic device_0_type
}

devices_of() {
  jq -c '[.extents[].device | numbers] | unique' "$MNT/.vramfs/chunks/$1"
}

# on_both FIGURE COMMAND...: the command raises that figure of each device.
on_both() {
  local first second
  first=$(statistic "device_0_$1")
  second=$(statistic "device_1_$1")
  "${@:2}"
  at_least "$(statistic "device_0_$1")" $((first + 1))
  at_least "$(statistic "device_1_$1")" $((second + 1))
}

# bats test_tags=quick
@test "pool: a file is striped, and every byte of both devices can be used" {
  mount_pool 16M
  genlog 16M >log
  prints 0 statistic free_bytes
  fails ENOSPC append x log
  prints '[0,1]' devices_of log
  cmp log <(genlog 16M)
  equal $(($(statistic device_0_used_bytes) + $(statistic device_1_used_bytes))) $((16 * MIB))
  rm log
  eventually prints 0 statistic used_bytes
}

@test "pool: small files fill both devices" {
  mount_pool 16M
  genlog 4M | split -b 10000
  at_least "$(statistic device_0_used_bytes)" "$MIB"
  at_least "$(statistic device_1_used_bytes)" "$MIB"
  agrees_with_grep -c timeout x*
  agrees_with_xxhsum x*
  prints "$(sha256sum x*)" vramctl hash -a sha256 --run-on device x*
}

@test "pool: grep and hash run on each device's own part" {
  for mode in rw compress; do
    mount_pool 16M -o "$mode"
    genlog 3M >log
    genlog 2M | tr -d '\n' >line
    sync log line
    on_both kernel_launches agrees_with_grep -c status=500 log
    agrees_with_grep -nb -E 'POST .*status=50[0-9]' log
    agrees_with_grep -c '^2.*[^x]$' line
    on_both kernel_launches agrees_with_xxhsum log line
    prints "$(b3sum log line)" vramctl hash -a blake3 log line
    prints 0 traced device_crossing count
    unmount_volume
  done
}

@test "pool: copies that do not line up, and jobs that make files, cross between devices" {
  for mode in rw compress,dedup; do
    mount_pool 32M -o "$mode" --cache none # in other modes the kernel makes such a copy
    genlog 2M >log
    sync log
    python3 -c 'import os
source, copy = os.open("log", os.O_RDONLY), os.open("copy", os.O_WRONLY | os.O_CREAT)
assert os.copy_file_range(source, copy, 2 << 20, 0, 300001) == 2 << 20'
    cmp -i 0:300001 log copy
    at_least "$(traced device_crossing bytes)" "$CHUNK"
    vramctl encode base64 log text
    cmp text <(base64 -w0 log)
    vramctl decode base64 text back
    cmp back log
    unmount_volume
  done
}

@test "pool: a tree on both devices is archived and extracted" {
  for mode in rw compress,dedup,elastic,slab_size=2M; do
    mount_pool 48M -o "$mode"
    make_tree
    genlog 2M >tree/log
    sync tree/log
    prints '[0,1]' devices_of tree/log
    for format in tar tar.lz4 zip; do
      vramctl archive "a.$format" tree
      sync "a.$format"
      vramctl extract --json "a.$format" -C "$format" >"$WORK/result"
      prints cpu jq -r .ran_on "$WORK/result"
      diff -r --no-dereference tree "$format/tree"
    done
    unmount_volume
  done
}

@test "pool: equal files are shared within each device" {
  mount_pool 32M --dedup
  genbytes 4M >"$WORK/data"
  for name in a b c d; do
    cp "$WORK/data" "$name"
    sync "$name"
  done
  between "$(statistic used_bytes)" $((4 * MIB)) $((5 * MIB))
  fsop write b $((3 * MIB)) changed
  cmp a "$WORK/data"
  cmp d "$WORK/data"
}

@test "pool: it can be elastic, and be resized" {
  mount_pool 8M
  vramctl resize . 24M
  genlog 24M >log
  cmp log <(genlog 24M)
  unmount_volume
  mount_pool 64M --elastic -o slab_size=2M
  on_both reserved_bytes dd if=/dev/urandom of=data bs=1M count=20 status=none
  rm data
  eventually prints 0 statistic arenas
}

@test "pool: a bad list of devices says what is wrong" {
  refuses_to_start 1 'device 0 is named twice' vramfs "$MNT" 8M -d 0,0
  refuses_to_start 1 'no device 63' vramfs "$MNT" 8M -o device=0:63
  refuses_to_start 1 "no device matches ''" vramfs "$MNT" 8M -d 0,
}
