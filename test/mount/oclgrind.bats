#!/usr/bin/env bats
# Every kernel under Oclgrind, which simulates a device and reports races and bad accesses.

load helpers

# Oclgrind preloads its library, which a sanitizer's runtime must be told to put up with. It reports
# to the daemon's log, where any line fails the test.
mount_simulated() {
  mkdir "$WORK/bin"
  printf '#!/bin/sh\nexec oclgrind --data-races --uniform-writes --check-api %s %s "$@"\n' \
    "--global-mem-size $GIB" "$(command -v vramfs)" >"$WORK/bin/vramfs"
  chmod +x "$WORK/bin/vramfs"
  ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 PATH=$WORK/bin:$PATH \
    start_daemon "$MNT" 4M --foreground -d Oclgrind -o slab_size=128K
  matches "$(statistic device)" Oclgrind
}

# launches COMMAND...: it succeeds, and a kernel ran.
launches() {
  local count
  count=$(growth kernel_launches "$@") || return
  at_least "$count" 1
}

@test "oclgrind: the hash kernels" {
  mount_simulated
  : >empty
  genbytes 56 >short
  genbytes 5000 >leaves
  genbytes 3000 >sparse
  fsop write sparse 68000 x
  files=(empty short leaves sparse)
  launches agrees_with_xxhsum "${files[@]}"
  launches prints "$(b3sum "${files[@]}")" vramctl hash -a blake3 "${files[@]}"
  crc=$(gzip <sparse | tail -c 8 | od -An -N4 -tx4)
  launches prints "${crc# }  sparse" vramctl hash -a crc32 sparse
  for algorithm in sha256 sha1 md5 fnv1a64; do
    launches prints "$(vramctl hash -a "$algorithm" --run-on host "${files[@]}")" \
      vramctl hash -a "$algorithm" --run-on device "${files[@]}"
  done
}

@test "oclgrind: the grep kernels" {
  mount_simulated
  genlog 70K >log
  printf 'no last newline: status=500' >short
  fsop write sparse 66000 $'status=500\n'
  launches agrees_with_grep -Fc status=500 log short sparse
  launches agrees_with_grep -Fnb status=500 log short
}

@test "oclgrind: scattering and gathering" {
  mount_simulated
  genbytes 300 >first
  vramctl hash first # the kernel that moves is compiled before this one
  for index in {1..8}; do
    genbytes $((300 + index)) "$index" >"$index"
  done
  agrees_with_xxhsum {1..8}
  cat .vramfs/trace
  false
}
