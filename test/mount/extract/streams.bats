#!/usr/bin/env bats
# Compressed tars of other programs, whose only checksum comes at their end.

load ../../support/helpers

@test "extract: a stream is read once, and its large files are whole" {
  mount_sized 128M
  mkdir tree
  genbytes $((3 * MIB + 77)) >tree/first
  genlog $((11 * MIB + 1)) >tree/second
  fsop write tree/sparse $((2 * MIB + 5)) middle
  fsop write tree/sparse $((3 * MIB)) end
  ln tree/first tree/link
  for program in zstd gzip lz4 'xz -0'; do
    tar --format=pax -S -I "$program" -cf "$WORK/archive" tree
    for out in out "$WORK/out"; do
      rm -rf "$out"
      vramctl extract "$WORK/archive" -C "$out"
      diff -r tree "$out/tree"
    done
  done
  unmount_volume
  mount_volume --cache=none
  cp "$WORK/archive" archive
  before=$(statistic bytes_from_device)
  vramctl extract archive -C "$WORK/out"
  (($(statistic bytes_from_device) - before < $(stat -c %s archive) * 3 / 2))
}

@test "extract: no file is named before the stream's checksum, however many there are" {
  mount_volume
  for count in 3 300; do
    rm -rf tree out
    mkdir -p tree out/tree
    for ((i = 0; i < count; i++)); do
      echo "$i" >"tree/$i"
    done
    ln -s 0 tree/link
    genlog $((3 * MIB)) >tree/last
    tar --sort=name -czf a.tar.gz tree
    cp a.tar.gz bad.tar.gz
    fsop write bad.tar.gz $(($(stat -c %s bad.tar.gz) - 8)) $'\1\2\3'
    echo old >out/tree/0
    exits 1 vramctl extract bad.tar.gz -C out
    matches "$said" 'wrong checksum'
    lists out/tree 0
    holds out/tree/0 'old\n'
    rm out/tree/0
    prints "$(tar -tf a.tar.gz)" vramctl extract -kv a.tar.gz -C out
    diff -r tree out/tree
  done
}

@test "extract: a stream replaces files though the volume has no room for both old and new" {
  mount_sized 12M
  mkdir "$WORK/tree"
  for name in a b c d; do
    genbytes $((2 * MIB)) >"$WORK/tree/$name"
  done
  cp -r "$WORK/tree" .
  echo new | tee -a "$WORK"/tree/* >/dev/null
  tar -C "$WORK" --zstd -cf "$WORK/a.tar.zst" tree
  vramctl extract "$WORK/a.tar.zst"
  diff -r "$WORK/tree" tree
}

# holds_files COUNT: that many files are open in `out`.
holds_files() {
  prints "$1" wc -l <<<"$(find /proc/[0-9]*/fd -lname "$MNT/out/*" 2>/dev/null)"
}

@test "extract: killing vramctl leaves none of the files that wait for the checksum" {
  mount_volume
  touch a b
  genlog $((2 * MIB)) >c
  tar -czf a.tar.gz a b c
  truncate -s 2T a.tar.gz # zeros may follow a stream, and these take long to check
  vramctl extract a.tar.gz -C "$MNT/out" 3>&- &
  local pid=$! status=0
  eventually holds_files 3 || status=$?
  kill -KILL "$pid"
  equal "$status" 0
  eventually exits 1 pgrep -f "^vramfs-extract .*$MNT"
  lists out
}
