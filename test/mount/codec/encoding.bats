#!/usr/bin/env bats
# encode and decode against coreutils.

load ../../support/helpers
load ../../support/jobdir

cases() {
  run_python encoding_cases.py "$1"
}

# both_ways FILE COLS: encodes and decodes with each codec, both into a file and to standard output,
# whose rounds have another size.
both_ways() {
  local codec
  for codec in base64 hex; do
    basenc "--${codec/hex/base16}" -w "$2" "$1" >"$WORK/text"
    vramctl encode "$codec" "$1" text -w "$2"
    cmp text "$WORK/text"
    vramctl encode "$codec" "$1" - -w "$2" | cmp - "$WORK/text"
    sync text
    vramctl decode "$codec" text back
    cmp back "$1"
    vramctl decode "$codec" text - | cmp - "$1"
  done
}

@test "encoding: lengths and widths around every border" {
  mount_volume
  cases lengths
}

@test "encoding: ragged lines, CRLF, a BOM, small letters and pads in the middle" {
  mount_sized 256M -o slab_size=128K
  cases untidy
}

@test "encoding: lines of one width, and a chunk in which one differs" {
  mount_volume
  cases ruled
}

@test "encoding: the first bad character is named, and no file is left" {
  mount_volume
  cases faults
  genbytes 6M | base64 -w0 >text
  fsop write text 7000001 '*'
  exits 1 vramctl decode base64 text "$WORK/out" --json
  matches "$said" '"error_offset": ?7000001'
  fails ENOENT stat "$WORK/out"
}

@test "encoding: many rounds, and text that ends just past one" {
  mount_volume
  genbytes $((9 * MIB + 1)) >f
  both_ways f 76
  truncate -s $((3 * MIB + 1)) f
  both_ways f 0
  truncate -s $((3 * MIB - 1)) f
  both_ways f $((4 * MIB - 1))
}

# bats test_tags=quick
@test "encoding: holes, and a file scattered over many slabs" {
  mount_sized 64M -o slab_size=128K
  genbytes 3M >"$WORK/source"
  for ((i = 47; i >= 0; i--)); do
    dd if="$WORK/source" of=f bs=64K skip=$i seek=$i count=$((i % 5 != 0)) conv=notrunc status=none
  done
  fsop write f 4000000 x
  truncate -s 4500001 f
  both_ways f 0
  both_ways f 1
}

@test "encoding: compressed and shared chunks" {
  mount_sized 48M --compress --dedup
  {
    genlog 1200K
    genlog 1200K
    head -c 200K /dev/zero
    genbytes 100001
  } >f
  sync f
  between "$(statistic used_bytes)" 1 "$MIB"
  both_ways f 76
}

@test "encoding: the bytes stay on the device" {
  mount_volume
  genbytes 4M >f
  between "$(growth bytes_from_device vramctl encode base64 f text)" 0 $((16 * KIB))
  between "$(growth bytes_from_device vramctl decode base64 text back)" 0 $((16 * KIB))
}

@test "encoding: kernels write straight into a long output, and nothing is left past its end" {
  mount_sized 128M
  genbytes $((8 * MIB + 1)) >f
  for columns in 0 76; do
    vramctl encode base64 f text -w "$columns"
    vramctl decode base64 text back
    cmp f back
    truncate -s 9M back
    cmp back <(cat f && head -c $((MIB - 1)) /dev/zero)
    between "$(statistic used_bytes)" 1 $(($(stat -c %s text) + 16 * MIB + CHUNK))
    rm text back
  done
  between "$(traced device_copy bytes)" 0 "$MIB"
}

@test "encoding: whole tiles of digits, at every alignment of their bytes" {
  mount_volume
  genbytes 600K >"$WORK/body"
  for length in {0..5}; do
    genbytes "$length" 7 >"$WORK/head"
    for breaks in '' $'\n' $'\n\n\n\n'; do
      printf '%s' "$(base64 "$WORK/head")" "$breaks" "$(base64 -w0 "$WORK/body")" >text
      vramctl decode base64 text back
      cat "$WORK/head" "$WORK/body" | cmp - back
    done
  done
}

@test "encoding: an output that fills the volume to the last byte" {
  mount_sized 24M
  genbytes 8M >f
  vramctl encode hex f text
  prints 0 statistic free_bytes
  rm f
  vramctl decode hex text back
  cmp back <(genbytes 8M)
}

# bats test_tags=quick
@test "encoding: command files and JSON jobs" {
  mount_volume
  put hello f
  echo 'HEX f text -w 4' >.vramfs/encode
  prints '' cat .vramfs/encode
  holds text '6865\n6C6C\n6F\n'
  echo 'hex /text /back' >.vramfs/decode
  prints '' cat .vramfs/decode
  holds back hello
  fails EINVAL put $'hex f -\n' .vramfs/encode

  submit a '{"op":"encode","codec":"base64","direction":"encode","input":"/f","output":"/a"}'
  prints "5 8 $DEVICE" result_of a '"\(.input_bytes) \(.output_bytes) \(.ran_on)"'
  holds a aGVsbG8=
  submit b '{"output":"b","input":"a","op":"encode","direction":"decode","codec":"base64"}'
  ends_as b 'done'
  holds b hello
  submit c '{"op":"decode","codec":"hex","input":"a","output":"c"}'
  ends_as c failed
  prints "a: invalid hex: unexpected 'G' at offset 1" status_of c .error
  while IFS='|' read -r keys complaint; do
    fails EINVAL submit d "{\"op\":\"encode\",\"input\":\"f\",$keys}"
    matches "$(status_of d .error)" "$complaint"
  done <<'CASES'
"codec":"hex"|no "output" was given
"codec":"hex","output":["x","y"]|"output" takes a string$
"codec":"hex","output":"x","direction":"up"|one of: encode decode
"codec":"hex","output":"x","paths":"f"|unknown key "paths"; use "codec", "input", "output"
"codec":"rot13","output":"x"|unknown codec 'rot13'
CASES
}

@test "encoding: bad command lines and inputs" {
  mount_volume
  put hello f
  exits 2 vramctl encode hex f
  exits 2 vramctl encode hex f out -w -1
  exits 2 vramctl encode hex f - --json
  fails ENOENT vramctl encode hex missing out
  fails EISDIR vramctl decode hex . out
  truncate -s 2E f
  exits 1 vramctl encode hex f out
  matches "$said" 'File too large'
  lists . f
}
