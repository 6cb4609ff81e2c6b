#!/usr/bin/env bats
# Drivers with faults, which mock-driver.c gives to PoCL. Any GPU is hidden.

load ../../support/helpers
load ../../support/image

setup_file() {
  prepare_suite
  export OCL_ICD_VENDORS=$SUITE/driver-vendors MOCK=$SUITE/mock-driver.so
  unset OCL_ICD_FILENAMES
  mkdir -m 755 "$OCL_ICD_VENDORS"
  install -m 644 /etc/OpenCL/vendors/pocl.icd "$OCL_ICD_VENDORS"
  build_library "$BATS_TEST_DIRNAME/mock-driver.c" "$MOCK" -lOpenCL
}

# use_driver FAULTS: from here on `vramfs`, and no other program, has the mock preloaded.
use_driver() {
  export MOCK_DRIVER=$1 MOCK_FAIL_FILE=$WORK/fail
  mkdir -p "$WORK/bin"
  cat >"$WORK/bin/vramfs" <<SCRIPT
#!/bin/sh
export LD_PRELOAD=$MOCK
ASAN_OPTIONS=\$ASAN_OPTIONS:verify_asan_link_order=0 exec $SUITE/bin/vramfs "\$@"
SCRIPT
  chmod +x "$WORK/bin/vramfs"
  PATH=$WORK/bin:$PATH
}

# The driver's compiler prints its count of errors to standard error.
HARMLESS_LOG+='| generated\.$'

# ran_on PLACE COMMAND ARGUMENT...: the JSON of that vramctl command says that it all ran on PLACE.
ran_on() {
  vramctl "$2" --json "${@:3}" | prints "$1" jq -r '[.. | .ran_on? // empty] | unique[]'
}

@test "kernels: one that gives a wrong digest from 64 KiB up is found out, and the host stands in" {
  use_driver bad-sha256
  mount_volume
  genbytes 200000 >f
  prints "$(sha256sum f)" vramctl hash --run-on device -a sha256 f
  ran_on host hash --run-on device -a sha256 f
  ran_on cpu hash --run-on device -a sha1 f
  logged 'sha256_slices of sha256.cl gave a wrong result in its test, so its work runs on the host'
}

@test "kernels: one that does not build or fit is left out, with its cause" {
  use_driver 'broken-md5 small-groups'
  mount_volume
  genbytes 200000 >f
  prints "$(md5sum f)" vramctl hash --run-on device -a md5 f
  logged 'md5_slices of md5.cl does not build: CL_BUILD_PROGRAM_FAILURE.*out of registers'
  agrees_with_xxhsum f
  logged 'xxh3_blocks of xxh3.cl needs work-groups of 128, and the device allows it 16'
}

@test "kernels: the test of each one fails if it does nothing, and --check names them all" {
  kernels=$(grep -r --include='*.c' 'KERNEL_IN(' "$SOURCE_ROOT/src" | wc -l)
  use_driver idle
  exits 0 vramfs --check
  # The long loop is the one kernel that the mock lets run.
  prints $((kernels - 1)) grep -c '^warning  kernels: .* gave a wrong result in its test' <<<"$said"
  matches "$said" 'ok +round trip'
}

# bats test_tags=quick
@test "kernels: none is used on a driver that cuts long loops short, or has OpenCL C 1.1" {
  for pair in 'short-loops:gave a wrong result' 'old-language:needs OpenCL C 1.2'; do
    use_driver "${pair%:*}"
    mount_volume
    genlog 200K >log
    agrees_with_grep -Fn timeout log
    ran_on host grep -Fc timeout log
    prints 0 statistic kernel_launches
    prints 1 grep -c "long loop ${pair#*:}.*all kernels' work runs on the host" "$LOG"
    unmount_volume
  done
}

@test "kernels: a device with OpenCL C 1.1 is chosen last" {
  export POCL_DEVICES='basic pthread'
  use_driver old-language
  mount_volume
  vramfs --list-devices | grep '^1 ' | grep -F " $(statistic device) "
}

@test "host versions: they pass the units of the kernels" {
  for unit in lz4 deflate gather xxh32 fingerprint; do
    MOCK_DRIVER=old-language LD_PRELOAD=$MOCK ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 \
      VRAMFS_TEST_ON_HOST=1 CMOCKA_MESSAGE_OUTPUT=STDOUT timeout "$DEADLINE" \
      "$VRAMFS_TOOLS/../unit/${unit}_test"
  done
}

@test "host versions: with no compiler, a volume compresses, saves, loads, encodes and archives" {
  use_driver no-compiler
  mount_image 16M --compress --dedup
  mkdir tree
  genlog 1M | tee tree/log >tree/duplicate
  genbytes 100001 >tree/noise
  sync tree/*
  between "$(statistic used_bytes)" 1 $((700 * KIB))
  vramctl encode -w 76 base64 tree/noise text
  base64 tree/noise | cmp - text
  vramctl decode base64 text back
  cmp back tree/noise
  for ending in tar tar.lz4 tar.gz zip; do
    vramctl archive "a.$ending" tree
    bsdtar -xOf "a.$ending" tree/log | cmp - <(genlog 1M)
    vramctl extract "a.$ending" -C "$ending"
    diff -r tree "$ending/tree"
  done
  describe_tree >"$WORK/before"
  leave_mount
  kill "$(statistic pid)"
  end_daemon 0
  mount_image 16M --compress --dedup
  describe_tree | diff "$WORK/before" -
  agrees_with_xxhsum tree/*
  prints "$(b3sum tree/*)" vramctl hash -a blake3 tree/*
  LC_ALL=C.UTF-8 agrees_with_grep -Ewn '[0-4].{7}[5-9]' tree/log
  prints 0 statistic kernel_launches
}

@test "check: a device that gives wrong bytes back fails the round trip" {
  use_driver forgetful
  mkdir tmp
  TMPDIR=$WORK/tmp exits 1 timeout -s KILL "$DEADLINE" vramfs --check 3>&-
  matches "$said" 'FAILED +round trip: writing a file and reading it back gave a wrong result'
  lists tmp
}

@test "pinned memory: where Linux cannot pin the driver's, ordinary pages are used" {
  use_driver unpinnable
  mount_volume
  genbytes 3M >f
  dd if=f iflag=direct bs=1M status=none | cmp - <(genbytes 3M)
  agrees_with_xxhsum f
}

@test "queues: one that a failure ruins is replaced, and the volume is not lost" {
  use_driver ''
  mount_volume
  genbytes 1M >f
  touch "$WORK/fail"
  fails EIO dd if=f iflag=direct bs=1M of=/dev/null
  prints ok statistic state
  dd if=f iflag=direct bs=1M status=none | cmp - <(genbytes 1M)
  leave_mount
  unmount
  end_daemon 0
}

# warns REGEX ARGUMENT...: such a mount logs one warning, which matches; with an empty REGEX, none.
warns() {
  start_daemon "$MNT" --foreground "${@:2}"
  unmount_volume
  matches "$(<"$LOG")" "^${1:+vramfs: warning: [^$'\n']*$1[^$'\n']*}\$"
}

@test "host RAM: an integrated GPU is said to have it, and --check agrees" {
  use_driver 'gpu old-language'
  exits 0 vramfs --check
  matches "$said" 'warning +memory: [^:]* is an integrated GPU'
  use_driver gpu
  warns 'is an integrated GPU: the files are in host RAM' 8M
}

@test "host RAM: with no figure of free memory, the mount warns, and --fit leaves a quarter" {
  export POCL_MEMORY_LIMIT=1
  use_driver 'gpu discrete'
  start_daemon "$MNT" 2G --foreground --fit
  logged 'does not say how much memory is free'
  between "$(statistic reserved_bytes)" $((760 * MIB)) $((768 * MIB))
}

# Makes sysfs show one card of amdgpu's, with 1 GiB of which the desktop has 400 MiB. Sets $card.
pretend_amdgpu() {
  needs_root
  card=$WORK/bus/pci/drivers/amdgpu/0000:03:00.0
  mkdir -p "$card"/{power,hwmon/hwmon2}
  echo "$GIB" >"$card/mem_info_vram_total"
  echo $((400 * MIB)) >"$card/mem_info_vram_used"
  echo on >"$card/power/control"
  mount --bind "$WORK/bus" /sys/bus
  other_mounts+=(/sys/bus)
  export MOCK_USED_FILE=$card/mem_info_vram_used
}

@test "host RAM: amdgpu's own figures give the free memory, and show where an arena went (root)" {
  pretend_amdgpu
  use_driver 'gpu discrete amd'
  matches "$(vramfs --list-devices)" '  624M$'
  refuses_to_start 1 'room for 235M' vramfs "$MNT" 300M
  warns 'gave 96M, but its memory in use grew by 0' 64M
  use_driver 'gpu discrete amd counted'
  warns '' 64M
}

@test "host RAM: an amdgpu card that may be powered down, or is an APU, gets a warning (root)" {
  pretend_amdgpu
  use_driver 'gpu discrete amd counted'
  echo auto >"$card/power/control"
  warns "powered down when idle.*'echo on >/sys/bus/pci/devices/0000:03:00.0/power/control'" 8M
  echo vddnb >"$card/hwmon/hwmon2/in1_label"
  warns 'is an integrated GPU' 8M
}
