#!/usr/bin/env bats
# Images of volumes that span devices or change their size, and saves beside other work.

load ../../support/helpers
load ../../support/image
load ../../support/faulty

export POCL_DEVICES='pthread pthread'

# comes_back SIZE [OPTION...]: the tree is the same after a save and a mount with those arguments.
comes_back() {
  describe_tree >"$WORK/before"
  remount_image "$@"
  describe_tree | diff "$WORK/before" -
}

# Two pages of cells on one card, and five chunks. They load mixed up, so both cards get cells.
fill_with_cells() {
  python3 -c '
import os, random
random.seed(1)
lengths = [1024] * 64 + [2048] * 32 + [65536] * 5
for number, length in enumerate(lengths):
    with open(str(number), "wb") as file:
        file.write(random.randbytes(length))
for place, number in enumerate(random.sample(range(len(lengths)), len(lengths))):
    os.rename(str(number), f"f{place:03}")'
  prints 0 statistic free_bytes
}

@test "image: a full pool fits back, though its cards come back with more part-used chunks" {
  mount_image 448K -d 0,1
  prints 2 statistic devices
  fill_with_cells
  comes_back 448K -d 0,1
  fails ENOSPC put x more
  comes_back 448K -d 0,1 --elastic --dedup
  prints $((448 * KIB)) statistic total_bytes
}

@test "image: a save outlasts growing, shrinking and arenas that move" {
  use_faulty_daemon
  mount_image 8M --elastic -o slab_size=1M
  genbytes 3M 1 >gone
  genbytes 3M 2 >kept
  rm gone
  begin_stalled_save
  vramctl resize . 16M
  genbytes 10M 3 >passing
  rm passing
  vramctl resize . 4M
  end_stall
  await_children
  saved kept | cmp - <(genbytes 3M 2)
  fill_volume filler
  comes_back 4M --elastic -o slab_size=1M
}

@test "image: a volume that was grown and filled needs its new size" {
  mount_image 1M
  vramctl save .
  vramctl resize . 2M
  fill_volume full
  comes_back 2M
  unmount_volume
  refuses_image 'too large for a volume of 1M' 1M
}

# mount_recorded [OPTION...]: mounts with no size, so that the one recorded in the image is used.
mount_recorded() {
  start_daemon "$MNT" --foreground -d "$DEVICE" --image "$(image)" "$@"
}

settings() {
  echo "$(statistic total_bytes) $(statistic compress) $(statistic dedup)"
}

@test "image: it records the size and the data reduction, for a mount that gives no size" {
  mount_image 2M --compress
  genlog 4M >log
  remount_image 2M --compress
  vramctl resize . 3M
  unmount_volume
  mount_recorded
  prints "$((3 * MIB)) on off" settings
  unmount_volume
  mount_recorded --dedup
  prints "$((3 * MIB)) on on" settings

  remount_image 5M # with a size, the command line alone decides
  prints "$((5 * MIB)) off off" settings
  unmount_volume
  mount_recorded
  prints "$((5 * MIB)) off off" settings
  cmp log <(genlog 4M)
}

@test "image: an elastic volume comes back elastic" {
  mount_image 256M --elastic
  held=$(statistic reserved_bytes)
  unmount_volume
  mount_recorded
  prints "$held" statistic reserved_bytes
}

@test "image: the fixture that records its volume mounts with no size" {
  mkdir disk
  cp "$SOURCE_ROOT/test/fixtures/image-v1-settings.tar.lz4" "$(image)"
  mount_recorded -o ro
  prints "$((3 * MIB)) on on" settings
  holds note 'kept\n'
}

@test "image: with no size, one that is missing, foreign or records none is refused by name" {
  local start=(vramfs "$MNT" -d "$DEVICE" --image "$(image)")
  mkdir disk
  refuses_to_start 1 'does not exist yet: give a size' "${start[@]}"
  put text "$(image)"
  refuses_to_start 1 'not a vramfs image' "${start[@]}"
  cp "$SOURCE_ROOT/test/fixtures/image-v1.tar.lz4" "$(image)"
  refuses_to_start 1 'does not record .*size: give a size' "${start[@]}"
  mount_image 1M
  unmount_volume
  mount_recorded
  prints "$MIB off off" settings
}

@test "image: a refusal names the exact size and the data reduction that it was saved with" {
  mount_image 4160K --compress --dedup
  genlog 6M >log
  unmount_volume
  refuses_image "saved with '4160K --compress --dedup'" 4160K
  refuses_image "saved with '4160K --compress --dedup'" 1M --compress --dedup
}

@test "image: one that records no size, and finds no room on the device, says what its files take" {
  mkdir disk files mocks
  genbytes 40M >files/big
  echo small >files/small
  tar -C files --format=pax --pax-option=VRAMFS.version=1 -c . | lz4 -qc >"$(image)"
  build_library "$SUPPORT/mocks/mock-nvidia.c" mocks/libnvidia-ml.so.1
  cp /etc/OpenCL/vendors/pocl.icd mocks
  echo $((300 * MIB)) >free # enough to mount, but not for an arena
  # CUDA's OpenCL loader needs the slash at the end of OCL_ICD_VENDORS.
  refuses_to_start 1 'free memory .* files take up to 41024K .* add --compress' \
    env -u OCL_ICD_FILENAMES OCL_ICD_VENDORS="$WORK/mocks/" MOCK_FREE_FILE="$WORK/free" \
    LD_LIBRARY_PATH="$WORK/mocks${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" LD_PRELOAD="$WORK/mocks/libnvidia-ml.so.1" \
    ASAN_OPTIONS="$ASAN_OPTIONS:verify_asan_link_order=0" \
    vramfs "$MNT" 1M --elastic --image "$(image)"
}
