#!/usr/bin/env bats
# --check, and free memory. PoCL and mock libraries stand in for NVIDIA's, and any GPU is hidden.

load ../../support/helpers

setup_file() {
  prepare_suite
  export MOCKS=$SUITE/mocks
  mkdir -m 755 "$MOCKS" "$MOCKS/vendors"
  build_library "$SUPPORT/mocks/mock-nvidia.c" "$MOCKS/libnvidia-ml.so.1"
  install -m 644 /etc/OpenCL/vendors/pocl.icd "$MOCKS/vendors"
  export OCL_ICD_VENDORS=$MOCKS/vendors
  unset OCL_ICD_FILENAMES
}

# pretend_gpu FREE_BYTES: for `vramfs` from here on. Write to $WORK/free to change the figure.
pretend_gpu() {
  echo "$1" >"$WORK/free"
  mkdir "$WORK/bin"
  cat >"$WORK/bin/vramfs" <<SCRIPT
#!/bin/sh
export LD_LIBRARY_PATH=$MOCKS LD_PRELOAD=$MOCKS/libnvidia-ml.so.1 MOCK_FREE_FILE=$WORK/free
ASAN_OPTIONS=\$ASAN_OPTIONS:verify_asan_link_order=0 exec $SUITE/bin/vramfs "\$@"
SCRIPT
  chmod +x "$WORK/bin/vramfs"
  PATH=$WORK/bin:$PATH
}

# check STATUS [COMMAND...]: `vramfs --check`, or the command, exits with that status and leaves no
# temporary file. Sets $said.
check() {
  local command=("${@:2}")
  (($# > 1)) || command=(vramfs --check)
  mkdir -p "$WORK/tmp"
  TMPDIR=$WORK/tmp exits "$1" timeout -s KILL "$DEADLINE" "${command[@]}" 3>&-
  lists "$WORK/tmp"
}

# Lets a library of NVIDIA's name be found, in place of any real one. It is no driver.
nvidia_library() {
  mkdir lib
  cp "$MOCKS/libnvidia-ml.so.1" lib/libnvidia-opencl.so.1
  export LD_LIBRARY_PATH=$WORK/lib
}

own_vendors() {
  cp -R "$MOCKS/vendors" vendors
  export OCL_ICD_VENDORS=$WORK/vendors
}

@test "check: a working set-up passes, with a warning that there is no GPU" {
  check 0
  matches "$said" '^ok +FUSE.*ok +driver.*ok +device 0: .*\(cpu, .*warning +devices: .*host RAM'
  matches "$said" $'\nok +kernels: all [0-9]+ give the known answers\nok +round trip: [^\n]*\n0 failed, 1 warned$'
  check 1 vramfs --check -d gpu
  matches "$said" 'FAILED +devices: no GPU.*install'
}

@test "check: NVIDIA's library with no .icd file is found, and the advice mends that" {
  nvidia_library
  export OCL_ICD_VENDORS=$WORK/vendors
  mkdir vendors
  check 1
  matches "$said" 'FAILED +driver: no OpenCL driver.*install.*FAILED +driver: NVIDIA'
  cp "$MOCKS"/vendors/* vendors
  check 1
  matches "$said" "FAILED +driver: NVIDIA.*run '(mkdir -p $WORK/vendors [^']* >$WORK/vendors/[^']*)'"
  sh -c "${BASH_REMATCH[1]}"
  holds vendors/nvidia.icd 'libnvidia-opencl.so.1\n'
  check 0
}

@test "check: an .icd file that the loader cannot use is named, with the cause" {
  own_vendors
  echo libgone.so >vendors/gone.icd
  printf 'libc.so.6\r\n' >vendors/crlf.icd
  printf '\xef\xbb\xbflibc.so.6\n' >vendors/marked.icd
  touch vendors/empty.icd
  check 1 vramfs --check -d none-such
  for finding in 'gone.icd .*not load .libgone.so' 'crlf.icd has a CRLF' 'empty.icd is empty' \
    'marked.icd has .*byte order mark'; do
    matches "$said" "driver: $WORK/vendors/$finding"
  done
}

@test "check: a missing /dev/fuse, and no right to mount, are explained (root)" {
  needs_root
  check 1 unshare --mount --propagation private "$SUPPORT/private-dev.sh" none \
    vramfs --check
  matches "$said" '^FAILED +FUSE: .*modprobe.*ok +device 0'
  check 1 setpriv --bounding-set=-sys_admin --inh-caps=-sys_admin vramfs --check
  matches "$said" 'FAILED +round trip: cannot mount.*CAP_SYS_ADMIN'
}

@test "free memory: --list-devices shows it where it can be known" {
  heading=$'^INDEX  TYPE  MEMORY  NAME +FREE\n'
  matches "$(vramfs --list-devices)" "${heading}0      cpu   [0-9.]+[MGT] +[^ ].*  -$"
  pretend_gpu $((1536 * MIB))
  matches "$(vramfs --list-devices)" "${heading}0      gpu   [0-9.]+[MGT] +[^ ].*  1.5G$"
  rm free
  matches "$(vramfs --list-devices)" '  -$'
}

@test "free memory: a size above it is refused with a size that fits" {
  pretend_gpu $((400 * MIB))
  exits 1 vramfs "$MNT" 100M 3>&-
  matches "$said" '^vramfs: 100M does not fit.*room for (([0-9]+)[.0-9]*M):'
  fitting=${BASH_REMATCH[1]} whole=${BASH_REMATCH[2]}
  refuses_to_start 1 "room for $fitting" vramfs "$MNT" $((whole + 1))M
  start_daemon "$MNT" "$fitting" --foreground
  between "$(statistic total_bytes)" $((whole * MIB)) $(((whole + 1) * MIB))
  refused vramctl resize . 512M
  matches "$said" 'room for'
}

@test "free memory: with none left, an elastic volume gives ENOSPC and keeps its files" {
  pretend_gpu "$GIB"
  start_daemon "$MNT" 256M --foreground --elastic
  genbytes 10M 1 >kept
  held=$(statistic reserved_bytes)
  echo 0 >"$WORK/free"
  genbytes 80M 2 >"$WORK/large"
  fails ENOSPC cp "$WORK/large" large
  prints "$held" statistic reserved_bytes
  test -s large
  cmp -n "$(stat -c %s large)" large "$WORK/large"
  cmp kept <(genbytes 10M 1)
  vramctl fsck .
  echo "$GIB" >"$WORK/free"
  eventually cp "$WORK/large" large
  cmp large "$WORK/large"
}
