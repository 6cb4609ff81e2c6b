#!/usr/bin/env bats
# grep and hash over compressed, zero and shared chunks.

load ../../support/helpers
load ../../support/reduction

FILES=(log duplicate zeros mixed borders regrown)

# Makes FILES in the current directory.
make_files() {
  genlog 1100000 | tee log duplicate >borders
  zeros 200000 >zeros
  mixed_bytes >mixed
  for chunk in {1..6}; do
    fsop write borders $((chunk * CHUNK - chunk)) STRADDLE
  done
  genlog 200000 3 >regrown
  sync "${FILES[@]}"
  # What lay past the cut is still in the compressed block.
  truncate -s 70001 regrown
  truncate -s 140000 regrown
}

@test "reduction jobs: grep agrees with GNU grep" {
  check_grep() {
    make_files
    agrees_with_grep -c status=500 "${FILES[@]}"
    agrees_with_grep -an -C2 timeout "${FILES[@]}"
    agrees_with_grep -acv status=200 "${FILES[@]}"
    agrees_with_grep -ob STRADDLE borders
    agrees_with_grep -nE 'STR[A-D]+LE|POST .*status=50[0-9]' borders duplicate
    agrees_with_grep -l status "${FILES[@]}"
    agrees_with_grep -a status= mixed regrown
  }
  in_modes 16M check_grep "${REDUCTION_MODES[@]}"
}

@test "reduction jobs: every hash is what the same bytes give uncompressed" {
  digests() {
    local algorithm
    for algorithm in xxh3 xxh128 blake3 crc32 crc32c; do
      vramctl hash -a "$algorithm" "${FILES[@]}" || return 1
    done
    for algorithm in sha256 sha1 md5 fnv1a64; do
      vramctl hash -a "$algorithm" --run-on device "${FILES[@]}" || return 1
      vramctl hash -a "$algorithm" --run-on host "${FILES[@]}" || return 1
    done
  }
  check_digests() {
    make_files
    agrees_with_xxhsum "${FILES[@]}"
    [[ $mode != rw ]] || plain=$(digests)
    prints "$plain" digests
  }
  in_modes 16M check_digests "${ALL_MODES[@]}"
}

@test "reduction jobs: chunks are decompressed on the device, and stay compressed" {
  mount_sized 16M -o compress,dedup
  genlog 4M >log
  sync log
  used=$(statistic used_bytes)
  for job in 'grep -Fc status=200' 'grep -n timeout' 'hash -a xxh3' 'hash -a blake3' \
    'hash -a crc32c' 'hash -a sha256 --run-on device'; do
    for key in bytes_from_device bytes_to_device; do
      # shellcheck disable=SC2086 # several words
      between "$(growth "$key" vramctl $job log)" 0 $((used / 3))
    done
  done
  prints 0 traced read_unpacked_on_host count
  prints "$used" statistic used_bytes
}
