#!/usr/bin/env bats
# Cases for a machine with PoCL and an installed fuse3 package. Any GPU is hidden from them.

load ../../support/helpers
load ../../support/image

# PoCL then reports 1 GiB of memory, and 256 MiB as the largest allocation.
limit_device() {
  export POCL_MEMORY_LIMIT=1
}

setup_file() {
  prepare_suite
  export OCL_ICD_VENDORS=$SUITE/pocl-only
  mkdir -m 755 "$OCL_ICD_VENDORS"
  install -m 644 /etc/OpenCL/vendors/pocl.icd "$OCL_ICD_VENDORS"
}

# bats test_tags=quick
@test "pocl: with no GPU it mounts and warns, unless a GPU was asked for" {
  exits 0 vramfs "$MNT" 8M 3>&-
  matches "$said" $'^vramfs: warning: [^\n]*host RAM[^\n]*$'
  prints cpu statistic device_type
  unmount
  refuses_to_start 1 'no GPU.*driver' vramfs "$MNT" 8M -d gpu
}

@test "pocl: a volume larger than the largest allocation works across its arenas" {
  limit_device
  mount_sized 600M
  genlog 600M >log
  prints 0 statistic free_bytes
  cmp log <(genlog 600M)
  agrees_with_grep -Fnb timeout log
  agrees_with_xxhsum log
}

@test "pocl: an image that fits only if users share chunks loads, and keeps them out (root)" {
  needs_root
  limit_device
  mount_image 32M
  genlog 30M >original
  for ((user = ALICE; user < ALICE + 32; user++)); do
    as_user "$user" cp original "copy$user"
  done
  remount_image 32M
  logged 'other users are kept out'
  cmp "copy$ALICE" <(genlog 30M)
  fails EACCES as_user "$ALICE" ls "$MNT"
  rm copy*
  remount_image 32M
  as_user "$ALICE" ls "$MNT"
}

@test "pocl: a size can be a share of the device" {
  limit_device
  mount_sized 12.5%
  prints $((128 * MIB)) statistic total_bytes
}

@test "pocl: --fit and -f mount less than was asked, with a warning" {
  limit_device
  refuses_to_start 1 '2G.*--fit' vramfs "$MNT" 2G
  for options in '--fit --foreground' -f; do
    # shellcheck disable=SC2086 # one option or two
    start_daemon "$MNT" 2G $options
    between "$(statistic total_bytes)" $((512 * MIB)) "$GIB"
    matches "$(<"$LOG")" $'vramfs: warning: [^\n]*2G'
    unmount_volume
  done
}

@test "pocl: a missing or closed /dev/fuse is explained (root)" {
  needs_root
  refuses_to_start 1 '/dev/fuse.*modprobe' "${with_private_dev[@]}" none vramfs "$MNT" 1M
  chown "$ALICE" "$MNT"
  POCL_CACHE_DIR=$MNT refuses_to_start 1 /dev/fuse "${with_private_dev[@]}" 600 \
    setpriv --reuid="$ALICE" --regid="$ALICE" --clear-groups vramfs "$MNT" 1M
}

@test "pocl: a user mounts with ordinary limits, and the mount is that user's (root)" {
  needs_root
  # fusermount3 wants a user with a name.
  owner=$(id -u nobody)
  install -d -o "$owner" "$MNT" home
  export POCL_CACHE_DIR=$WORK/home MNT ALICE owner
  export -f as_user
  timeout -s KILL "$DEADLINE" "${with_private_dev[@]}" 666 bash -eux 3>&- <<'SCRIPT'
    ulimit -l 64 -n 1024
    as_user "$owner" vramfs "$MNT" 16M
    as_user "$owner" sh -c 'echo text >"$MNT/f"'
    test "$(as_user "$owner" stat -c %u "$MNT")" = "$owner"
    test "$(as_user "$owner" vramctl grep -Fc text "$MNT/f")" = 1
    as_user "$ALICE" ls "$MNT" 2>&1 | grep 'Permission denied'
    as_user "$owner" vramctl fsck "$MNT"
    as_user "$owner" vramctl unmount "$MNT" --save home/image
    as_user "$owner" vramfs "$MNT" 16M --image home/image
    test "$(as_user "$owner" cat "$MNT/f")" = text
    pid=$(as_user "$owner" sed -n 's/^pid //p' "$MNT/.vramfs/stats")
    as_user "$owner" fusermount3 -u "$MNT"
    echo "$pid" >pid
SCRIPT
  eventually has_ended "$(<pid)"
}
