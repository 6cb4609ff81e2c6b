#!/usr/bin/env bats
# Every kernel under Oclgrind, which simulates a device and reports races and bad accesses. It
# reports to the daemon's log, where any line but a warning of the daemon's own fails the test.

load ../../support/helpers

# Optimising and inlining both bring in LLVM intrinsics that Oclgrind 21.10 does not know.
setup_file() {
  prepare_suite
  export SIMULATED=$SUITE/simulated
  mkdir "$SIMULATED"
  build_library "$BATS_TEST_DIRNAME/small-buffers.c" "$SIMULATED/small.so"
  cat >"$SIMULATED/simulate" <<SCRIPT
#!/bin/sh
export ASAN_OPTIONS=\$ASAN_OPTIONS:verify_asan_link_order=0
exec oclgrind --data-races --uniform-writes --global-mem-size $GIB \\
  --build-options '-cl-opt-disable -Dalways_inline=unused' \\
  sh -c 'LD_PRELOAD="$SIMULATED/small.so:\$LD_PRELOAD" exec "\$@"' sh "\$@"
SCRIPT
  cat >"$SIMULATED/vramfs" <<SCRIPT
#!/bin/sh
exec "$SIMULATED/simulate" "$SUITE/bin/vramfs-faulty" "\$@"
SCRIPT
  chmod +x "$SIMULATED"/{simulate,vramfs}
}

# The volume is elastic, since the reserve of a fixed one is too large to simulate.
mount_simulated() {
  PATH=$SIMULATED:$PATH start_daemon "$MNT" 1M --foreground -d Oclgrind -o elastic,slab_size=128K
  matches "$(statistic device)" Oclgrind
}

# launches COUNT COMMAND...: it succeeds, and at least that many kernels ran.
launches() {
  local count
  count=$(growth kernel_launches "${@:2}") || return
  at_least "$count" "$1"
}

@test "oclgrind: the hash kernels" {
  mount_simulated
  : >empty
  genbytes 56 >short
  genbytes 5000 >leaves
  genbytes 3000 >sparse
  fsop write sparse 68000 x
  files=(empty short leaves sparse)
  launches 1 agrees_with_xxhsum "${files[@]}"
  launches 1 prints "$(b3sum "${files[@]}")" vramctl hash -a blake3 "${files[@]}"
  crc=$(gzip <sparse | tail -c 8 | od -An -N4 -tx4)
  launches 1 prints "${crc# }  sparse" vramctl hash -a crc32 sparse
  launches 1 prints "$(md5sum sparse)" vramctl hash -a md5 --run-on device sparse
  for algorithm in sha256 sha1 md5 fnv1a64; do
    launches 1 prints "$(vramctl hash -a "$algorithm" --run-on host empty short leaves)" \
      vramctl hash -a "$algorithm" --run-on device empty short leaves
  done
}

@test "oclgrind: the grep kernels" {
  mount_simulated
  genlog 70K >log
  printf 'no last newline: status=500' >short
  fsop write sparse 66000 $'status=500\n'
  launches 1 agrees_with_grep -Fac status=500 log short sparse
  head -n 20 log >lines
  launches 1 agrees_with_grep -Fnb status=200 lines short
  # An automaton that is too large for local memory.
  launches 1 agrees_with_grep -En '[0-4].{5}[5-9] ' lines short
  # One that is too wide for a DFA.
  launches 1 agrees_with_grep -En '[0-9]{3}.{20}200' lines short
  # One that decodes UTF-8.
  printf 'é500\n500、\n500\xe3\x81\n' >wide
  LC_ALL=C.UTF-8 launches 1 agrees_with_grep -acw 500 wide
}

# write_apart PATH: small writes in a burst, since an idle daemon sends each one by itself.
write_apart() {
  python3 -c '
import os, sys
fd = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)
for index in range(200):
    os.pwrite(fd, bytes([index]) * (index % 90 + 1), index * 101)
os.fsync(fd)' "$1"
}

@test "oclgrind: scattering small writes and gathering small reads" {
  mount_simulated
  # This kernel is used once it is compiled, and nothing waits for that.
  eventually launches 1 write_apart f
  write_apart "$WORK/f"
  cmp f "$WORK/f"

  # One launch hashes, and one gathers the last bytes of the files.
  split -n 8 f part
  sync part*
  launches 2 agrees_with_xxhsum part*
}

# simulate_unit NAME: the unit passes on the small inputs it picks here, and Oclgrind says nothing.
simulate_unit() {
  : >reported
  VRAMFS_TEST_DEVICE=Oclgrind OCLGRIND_LOG=reported CMOCKA_MESSAGE_OUTPUT=STDOUT \
    timeout "$DEADLINE" "$SIMULATED/simulate" "$VRAMFS_TOOLS/../unit/$1"
  prints '' cat reported
}

@test "oclgrind: LZ4 both ways, of damaged blocks too" {
  simulate_unit lz4_test
}

@test "oclgrind: Deflate both ways, of damaged pieces too" {
  simulate_unit deflate_test
}

@test "oclgrind: zstd both ways, of damaged frames too" {
  simulate_unit zstd_test
}

@test "oclgrind: gathering spans" {
  simulate_unit gather_test
}

@test "oclgrind: XXH32" {
  simulate_unit xxh32_test
}

@test "oclgrind: fingerprints and comparisons" {
  simulate_unit fingerprint_test
}

@test "oclgrind: encoding and decoding" {
  mount_simulated
  genbytes 13001 >f
  launches 1 vramctl encode base64 f text -w 76
  base64 f | cmp - text
  cat text text text text >joined
  launches 2 vramctl decode base64 joined back
  cat f f f f | cmp - back
  genbytes 60K | base64 -w0 >text
  launches 2 vramctl decode base64 text back
  cmp back <(genbytes 60K)
  genbytes 96K | base64 | sed 1000G >text
  launches 2 vramctl decode base64 text back
  cmp back <(genbytes 96K)
  truncate -s 2101 f
  launches 1 vramctl encode hex f text
  launches 2 vramctl decode hex text back
  cmp f back
  put 'AAAA=!' text
  exits 1 vramctl decode base64 text back
  matches "$said" 'offset 4$'
}

@test "oclgrind: finding the headers of a tar" {
  mount_simulated
  mkdir tree
  genlog 3000 >tree/log
  echo long >"tree/$(printf 'n%.0s' {1..200})"
  tar -cf a.tar --format=pax tree
  launches 2 vramctl extract a.tar -C out
  diff -r tree out/tree
}
