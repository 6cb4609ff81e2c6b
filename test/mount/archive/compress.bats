#!/usr/bin/env bats
# compress and decompress, and zstd on the device.

load ../../support/helpers

ran_on() {
  vramctl "$1" --json "${@:2}" | jq -r .ran_on
}

# in_frames BYTES: compresses standard input as frames of that much, each of which states its size.
in_frames() {
  split -b "$1" - "$WORK/part."
  zstd -qc "$WORK"/part.*
  rm "$WORK"/part.*
}

# bats test_tags=quick
@test "compress: the usual tools read each format, and decompress gives the file back" {
  mount_volume
  { genlog 700K && genbytes 70001; } >log
  truncate -s 1M log
  : >empty
  echo one >tiny
  cp log empty tiny "$WORK"
  for case in 'zst zstd' 'gz gzip' 'lz4 lz4'; do
    read -r ending program <<<"$case"
    chmod 640 log
    touch -d @1000000000.5 log
    prints '' vramctl compress --format "$ending" log empty tiny
    lists . "empty.$ending" "log.$ending" "tiny.$ending"
    has '%a %.1Y' '640 1000000000.5' "log.$ending"
    for file in log empty tiny; do
      "$program" -dc "$file.$ending" | cmp - "$WORK/$file"
      prints "$DEVICE" ran_on decompress "$file.$ending"
      cmp "$file" "$WORK/$file"
    done
    lists . empty log tiny
    has '%a %.1Y' '640 1000000000.5' log
  done
}

@test "compress: zstd is about as small as zstd -1, and has a seek table" {
  mount_volume
  genlog 3M >log
  prints "$DEVICE" ran_on compress -k log
  between "$(stat -c %s log.zst)" 1 $(($(zstd -1c log | wc -c) * 11 / 10))
  matches "$(zstd -lv log.zst 2>&1)" 'Zstandard Frames: 48.*Skippable Frames: 1.*Check: XXH64'
  prints ' 30 00 00 00 00 b1 ea 92 8f' od -An -tx1 <(tail -c 9 log.zst)
}

@test "compress: it works as logrotate's compresscmd, on a volume or elsewhere" {
  mount_volume
  genlog 200K | tee log >"$WORK/log"
  at_least "$(growth kernel_launches sh -c 'vramctl compress <log >one.zst')" 1
  vramctl compress <"$WORK/log" >two.zst
  head -c 1G log | vramctl compress --format gz >three.gz
  for file in one.zst two.zst three.gz; do
    vramctl decompress <"$file" | cmp - log
    vramctl decompress -c "$file" | cmp - log
  done
  (head -c 10 >/dev/null && vramctl compress) <log | zstd -d | cmp - <(tail -c +11 log)
  vramctl compress "$WORK/log"
  vramctl decompress "$WORK/log.zst"
  cmp log "$WORK/log"
  vramctl compress -o "$WORK/out.GZ" log
  gzip -dc <"$WORK/out.GZ" | cmp - log
}

@test "compress: nothing is overwritten or removed by mistake" {
  mount_sized 1M
  echo text >log
  echo other >log.zst
  ln -s log link
  mkdir dir
  exits 1 vramctl compress log
  matches "$said" 'log.zst exists; -f replaces it'
  holds log.zst 'other\n'
  for case in 'link not a regular' 'dir not a regular' 'absent No such' 'log.zst compressed already'; do
    exits 1 vramctl compress "${case%% *}"
    matches "$said" "${case#* }"
  done
  exits 1 vramctl decompress -f log.zst
  matches "$said" 'not in gzip, zstd'
  exits 1 vramctl decompress log
  matches "$said" 'does not end in'
  exits 2 vramctl compress -o out log link
  exits 2 vramctl compress --format xz log
  genbytes 700K >noise
  fails ENOSPC vramctl compress noise
  exits 1 vramctl compress -f absent log
  lists . dir link log.zst noise
  prints text vramctl decompress -c log.zst
}

@test "compress: the original goes only once its contents are in a file beside it" {
  mount_volume
  echo text >log
  ln -s /dev/null log.zst
  ln -s "$WORK/elsewhere" log.gz
  mkfifo log.lz4
  for ending in zst gz lz4; do
    exits 1 timeout 20 vramctl compress -f --format "$ending" log
    matches "$said" "log.$ending exists and is not a regular file"
  done
  holds log 'text\n'
  test ! -e "$WORK/elsewhere"
  gzip <log >./-.gz
  prints '' vramctl decompress -- -.gz
  holds ./- 'text\n'
}

@test "decompress: other programs' files, of which those in small frames stay on the device" {
  mount_volume
  genlog 1500K | tee "$WORK/log" >log
  for case in 'gzip gz' 'zstd zst' 'xz xz' 'bzip2 bz2' 'lz4 lz4'; do
    "${case% *}" -1c log >"one.${case#* }"
    prints host ran_on decompress -f "one.${case#* }"
    cmp one log
  done
  for bytes in 1M 100001; do
    in_frames "$bytes" <log >many.zst
    printf 'P*M\x18\x02\0\0\0ab' >>many.zst
    prints "$DEVICE" ran_on decompress -f many.zst
    cmp many log
  done
}

@test "decompress: a damaged file is an error, which makes and removes nothing" {
  mount_volume
  genlog 500K >log
  for ending in zst gz lz4; do
    vramctl compress -k --format "$ending" log
    cp "log.$ending" "bad.$ending"
    head -c 60000 "log.$ending" >"cut.$ending"
    fsop write "bad.$ending" 50000 spoilt
    for name in bad cut; do
      exits 1 vramctl decompress "$name.$ending"
      matches "$said" "$name.$ending"
      test -f "$name.$ending"
      test ! -e "$name"
    done
  done
}

@test "extract: a tar.zst of small frames stays on the device, unless they cut its blocks" {
  mount_volume
  mkdir tree
  genlog 2M >tree/log
  (cd tree && seq 300 | split -l 1)
  for case in "1M $DEVICE" "10K $DEVICE" '100001 host'; do
    tar -c tree | in_frames "${case% *}" >a.tar.zst
    prints "${case#* }" ran_on extract a.tar.zst -C out
    diff -r tree out/tree
    rm -r out
  done
  vramctl archive a.tar.zst tree
  fsop write a.tar.zst 200000 spoilt
  exits 1 vramctl extract a.tar.zst -C out
  test ! -e out/tree/log
}

@test "compress: grep --decompress searches such files on the device, also on a full volume" {
  mount_sized 8M
  { genlog 2M && genbytes 200K | tr -d '\0'; } >"$WORK/log"
  for ending in zst gz lz4; do
    vramctl compress --format "$ending" -o "log.$ending" "$WORK/log"
    cp "$WORK/log" own
    vramctl compress --format "$ending" own
  done
  fill_volume rest
  export LC_ALL=C
  for ending in zst gz lz4; do
    for options in '-c status=404' '-nb users/17' '-o -C1 status=500' '-vc GET' '-m2 POST'; do
      # shellcheck disable=SC2086 # several words
      prints "$(grep $options "$WORK/log")" vramctl grep --decompress $options "own.$ending"
    done
    # A slow device gets small launches, and the host decompresses the pieces of the smallest.
    between "$(growth bytes_from_device vramctl grep --decompress -ac GET "own.$ending")" \
      1 $(($(stat -c %s "own.$ending") * 3 / 4))
    echo "--decompress -c status=404 own.$ending log.$ending" >.vramfs/grep
    matches "$(<.vramfs/grep)" "own.$ending:$(grep -c status=404 "$WORK/log")"$'\n'".*log.$ending: only vramctl"
    fsop write "own.$ending" 300000 spoilt
    exits 2 vramctl grep --decompress -c GET "own.$ending" "log.$ending"
    matches "$said" "own.$ending: damaged.*log.$ending:$(grep -c GET "$WORK/log")"
  done
}

@test "compress: grep --decompress holds no more seek tables than its user's limit allows" {
  mount_volume
  python3 - >many.zst <<'END'
import struct, sys
count = 1 << 20
table = struct.pack("<II", 4, 65536) * count + struct.pack("<IBI", count, 0, 0x8F92EAB1)
head = struct.pack("<II", 0x184D2A5E, len(table))
sys.stdout.buffer.write(b"\x28\xb5\x2f\xfd" * count + head + table)
END
  echo "--decompress -c a $(printf 'many.zst %.0s' {1..100})" >.vramfs/grep
  matches "$(<.vramfs/grep)" '^grep: the file lists of running jobs take too much memory'
}
