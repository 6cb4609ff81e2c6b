#!/usr/bin/env bats
# vramctl archive, held against the programs that must read its results.

load ../../support/helpers
load ../../support/jobdir
load ../../support/reduction
load ../../support/archive

FORMATS=(tar tar.gz tar.lz4 tar.zst zip)

# extract_with COMMAND...: runs it in a new $WORK/out.
extract_with() {
  rm -rf "$WORK/out"
  mkdir "$WORK/out"
  (cd "$WORK/out" && "$@")
}

# gives_tree COMMAND...: the command prints nothing, and extracts an exact copy of `tree`.
gives_tree() {
  exits 0 extract_with "$@"
  equal "$said" ''
  diff -r --no-dereference tree "$WORK/out/tree"
}

# piped READER ARCHIVE TAR-OPTION...
piped() {
  "$1" -dc "$2" | tar "${@:3}"
}

from_pipe() {
  bsdtar -xf - < <(cat "$1")
}

# zip_python ARCHIVE EXPRESSION: prints the expression, in which z is the open archive.
zip_python() {
  python3 -c "import sys, zipfile; z = zipfile.ZipFile(sys.argv[1]); print($2)" "$1"
}

# bats test_tags=quick
@test "archive: other programs read every format" {
  mount_volume
  make_tree
  for format in "${FORMATS[@]}"; do
    prints '' vramctl archive "a.$format" tree
    gives_tree bsdtar -xf "$MNT/a.$format"
  done
  gives_tree tar -xf "$MNT/a.tar"
  gives_tree piped gzip "$MNT/a.tar.gz" -x
  gives_tree piped lz4 "$MNT/a.tar.lz4" -x
  gives_tree piped zstd "$MNT/a.tar.zst" -x
  gives_tree python3 -W ignore -m tarfile -e "$MNT/a.tar.gz"
  gives_tree unzip -q "$MNT/a.zip"
  prints None zip_python a.zip 'z.testzip()'
  extract_with from_pipe "$MNT/a.zip"
  diff -r tree/sub/mixed "$WORK/out/tree/sub/mixed"
  for format in tar.gz tar.lz4 zip; do
    grep -q vramfsIX "a.$format"
  done
}

@test "archive: lz4 reads on to the index, wherever the stream ends" {
  mount_volume
  # A header has 1,536 bytes, and the end 1,024.
  for size in 100 62976 62977 128512 140000; do
    for source in genlog genbytes; do
      "$source" "$size" >f
      vramctl archive a.tar.lz4 f
      lz4 -qt a.tar.lz4
      piped lz4 a.tar.lz4 -xO | cmp - f
    done
  done
}

archive_both_ways() {
  mkdir tree
  for i in {1..24}; do
    genlog 100001 "$i" >"tree/$i"
  done
  mixed_bytes >tree/mixed
  sync tree/*
  for format in tar.lz4 zip; do
    vramctl archive "a.$format" tree
    gives_tree bsdtar -xf "$MNT/a.$format"
  done
}

@test "archive: compressed and shared chunks, and more slabs than a launch has" {
  in_modes 32M archive_both_ways compress,dedup
  mount_sized 16M -o slab_size=128K
  archive_both_ways
}

@test "archive: many rounds, and little crosses the link" {
  mount_volume
  genlog 17M >log # a round takes at most 16M on a CPU, at first
  sync log
  for format in tar tar.lz4; do
    between "$(growth bytes_from_device vramctl archive "a.$format" log)" 0 $((64 * KIB))
    between "$(growth bytes_to_device vramctl archive "a.$format" log)" 1 $((256 * KIB))
    bsdtar -xOf "a.$format" | cmp - log
  done
  for format in tar.gz tar.zst zip; do
    between "$(growth bytes_from_device vramctl archive "a.$format" log)" 1 $((64 * KIB))
    bsdtar -xOf "a.$format" | cmp - log
    between "$(stat -c %s "a.$format")" 1 $(($(gzip -1 <log | wc -c) * 11 / 10))
  done
}

@test "archive: tar keeps owners, times, links, special files, xattrs and ACLs (root)" {
  needs_root
  mount_volume
  mkdir -p "tree/$LONG/$LONG" tree/shared
  echo text >"tree/$LONG/$LONG/f"
  ln "tree/$LONG/$LONG/f" tree/hard
  ln -s "$LONG/$LONG/f" tree/soft
  mkfifo tree/fifo
  mknod tree/device c 300 70000
  echo text >tree/owned
  chown -h 3000000000:"$STAFF" tree/owned tree/soft
  chmod 6751 tree/owned
  setfattr -n user.binary -v 0x000a3dff tree/owned
  setfattr -n user.empty tree/hard
  setfattr -n trusted.note -v kept tree/shared
  setfacl -m "u:$ALICE:r-x,g:$STAFF:rw-" tree/hard
  setfacl -d -m "u:$BOB:rwx" tree/shared
  touch -d '2001-02-03 04:05:06.000000789' tree/owned
  touch -h -d '2300-01-01 00:00:00.5' tree/soft
  vramctl archive a.tar tree
  mkdir gnu bsd
  bsdtar -xpf a.tar -C bsd
  diff <(describe tree) <(describe bsd/tree)

  # libarchive gets these two wrong.
  touch -d '1960-01-01 00:00:00.25' tree/fifo
  setfattr -n 'user.a=b%3D' -v c tree/owned
  vramctl archive a.tar tree
  tar --acls --xattrs --xattrs-include='*' --warning=no-timestamp -xpf a.tar -C gnu
  diff <(describe tree) <(describe gnu/tree)
}

@test "archive: odd names, and zip's modes and times" {
  mount_volume
  mkdir tree
  for name in $'new\nline' $'caf\xe9' 'café' '-x y' "$LONG" "$LONG"$'\xff' "${LONG:0:95}"; do
    echo "$name" >"tree/$name"
  done
  vramctl archive a.tar tree
  gives_tree bsdtar -xf "$MNT/a.tar"
  gives_tree tar --warning=no-unknown-keyword -xf "$MNT/a.tar"
  chmod 751 tree/café
  touch -d '2020-03-04 05:06:07' tree/café
  vramctl archive a.zip tree
  prints '8 None' zip_python a.zip 'len(z.namelist()), z.testzip()'
  prints '(2020, 3, 4, 5, 6, 6)' zip_python a.zip 'z.getinfo("tree/caf\xe9").date_time'
  LC_ALL=C.UTF-8 extract_with unzip -q "$MNT/a.zip" tree/café
  has '%a %Y' "751 $(stat -c %Y tree/café)" "$WORK/out/tree/café"
}

# bats test_tags=quick
@test "archive: members are named as tar names them, and only once" {
  mount_volume
  mkdir -p d/e none
  echo text >d/e/f
  ln -s d link
  names() {
    vramctl archive --format "$1" - "${@:2}" | bsdtar -tf - | xargs
  }
  prints 'd/ d/e/ d/e/f' names tar d//
  prints "${MNT#/}/d/e/f" names tar "$MNT/d/e/f"
  prints 'e/f' names zip d/../d/e/../e/f
  prints 'd/e/ d/e/f d/' names tar d/e d d/e/f d
  prints 'link' names tar link
  prints 'link/ link/e/ link/e/f' names tar link/
  cd d
  prints './ ./e/ ./e/f' names tar .
  prints 'e/ e/f' names zip .
  vramctl archive self.tar .
  exits 0 vramctl archive self.tar .
  equal "$said" 'archive: ./self.tar: left out: it is the archive itself'
  exits 1 vramctl archive self.tar self.tar
  prints $'./\n./e/\n./e/f' tar -tf self.tar
  cd ../none
  vramctl archive ../none.zip .
  prints '[]' zip_python ../none.zip 'z.namelist()'
}

@test "archive: the format follows the ending in any letter case, or --format" {
  mount_volume
  echo text >f
  vramctl archive A.TGZ f
  gzip -t <A.TGZ
  vramctl archive a.tar.b.Zip f
  prints text unzip -p a.tar.b.Zip
  vramctl archive --format TAR.ZST a.zip f
  zstd -qt <a.zip
  exits 2 vramctl archive f a.zip
  matches "$said" "'f' does not end like one"
  exits 2 vramctl archive --format rar a.zip f
  exits 2 vramctl archive a.tar
  holds f 'text\n'
}

@test "archive: a huge sparse file costs tar only its data" {
  mount_volume
  fsop write sparse $((500 * GIB)) text
  truncate -s 1T sparse hole
  vramctl archive a.tar sparse hole
  between "$(stat -c %s a.tar)" 1 $((16 * KIB))
  for reader in tar bsdtar; do
    mkdir "$reader"
    "$reader" -xf a.tar -C "$reader"
    prints "$((1024 * GIB))"$'\n'"$((1024 * GIB))" stat -c %s "$reader"/{sparse,hole}
    cmp -i $((500 * GIB - CHUNK)) -n $((2 * CHUNK)) sparse "$reader/sparse"
  done
}

@test "archive: tar gives the size of a member of over 8 GiB" {
  mount_volume
  genbytes 1M >big
  python3 -c '
import os
fd = os.open("big", os.O_RDWR)
while (size := os.fstat(fd).st_size) <= 8 << 30:
    os.copy_file_range(fd, fd, min(size, 1 << 30), 0, size)'
  head -c 64K <(vramctl archive --format tar - big 2>/dev/null) >"$WORK/start"
  for reader in tar bsdtar; do
    refused "$reader" -tvf "$WORK/start"
    matches "$said" " $((9 * GIB)) .* big"
  done
}

@test "archive: ZIP64 by size" {
  mount_volume
  fsop write big $((4 * GIB)) text
  echo after >small
  vramctl archive a.zip big small
  prints "$((4 * GIB + 4)) $(vramctl hash -a crc32 big | cut -c 1-8)" \
    zip_python a.zip 'z.filelist[0].file_size, "%08x" % z.filelist[0].CRC'
  matches "$(unzip -l a.zip)" "$((4 * GIB + 4)) .* big"
  prints after unzip -p a.zip small
  # From a pipe, bsdtar inflates all of `big` and checks it against its data descriptor.
  prints after bsdtar -xOf - small < <(cat a.zip)
}

@test "archive: ZIP64 by count, and small files share launches" {
  mount_roomy
  mkdir d
  python3 -c '
import os
for i in range(256):
    with open(f"d/{i}", "w") as file:
        file.write(str(i))'
  # The names differ, though all lead to one directory.
  for i in {0..255}; do
    ln -s d "l$i"
  done
  between "$(growth kernel_launches vramctl archive a.tar.lz4 d)" 1 8
  truncate -s 0 d/{2..255}
  between "$(growth kernel_launches vramctl archive a.zip l*/)" 1 40
  prints "65792 b'1'" zip_python a.zip 'len(z.namelist()), z.read("l99/1")'
  unzip -tq a.zip
  equal "$(bsdtar -tf a.zip | wc -l)" 65792
  vramctl archive a.tar l*/
  equal "$(tar -tf a.tar | wc -l)" 65792
}

@test "archive: what cannot be read or held is reported, and the rest is kept (root)" {
  needs_root
  mount_volume
  mkdir -p tree/closed
  mkdir -m 1777 drop
  echo text | tee tree/open tree/secret >tree/closed/hidden
  chmod 700 tree/closed tree/secret
  setfattr -n trusted.note -v private tree/open
  exits 1 as_user "$ALICE" vramctl archive drop/a.tar tree missing
  equal "$(sort <<<"$said")" "archive: missing: ${ERROR_TEXT[ENOENT]}
archive: tree/closed: ${ERROR_TEXT[EACCES]}
archive: tree/secret: ${ERROR_TEXT[EACCES]}"
  prints $'tree/\ntree/open' tar -tf drop/a.tar
  exits 1 grep -e hidden -e private drop/a.tar
  has '%u %a' "$ALICE 644" drop/a.tar
  fails EACCES as_user "$ALICE" vramctl archive tree/a.tar tree/open
  fails EPERM as_user "$BOB" vramctl archive drop/a.tar tree/open
  exits 1 as_user "$ALICE" vramctl archive drop/b.tar tree/secret
  lists drop a.tar

  mkfifo fifo
  python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("socket")'
  exits 0 vramctl archive a.zip fifo socket tree/open
  matches "$said" 'fifo: left out: .*socket: left out: '
  prints tree/open bsdtar -tf a.zip
}

@test "archive: a full volume keeps the old file, and can still be archived elsewhere" {
  mount_sized 4M
  mkdir tree
  genbytes 3M >tree/f
  echo old >a.tar.lz4
  fails ENOSPC vramctl archive a.tar.lz4 tree
  holds a.tar.lz4 'old\n'
  lists . a.tar.lz4 tree
  fill_volume filler
  for format in "${FORMATS[@]}"; do
    vramctl archive "$WORK/a.$format" tree
    gives_tree bsdtar -xf "$WORK/a.$format"
  done
}

@test "archive: a cancelled job leaves nothing" {
  mount_roomy # a GPU would soon fill a small volume
  make_endless
  submit a '{"op": "archive.compress", "output": "a.zip", "paths": "endless"}'
  eventually prints true status_of a '.done_bytes > 0'
  echo >"$JOBS/a/cancel"
  ends_as a cancelled
  lists . endless
  eventually prints 0 statistic used_bytes
}

@test "archive: the command file and the JSON job" {
  mount_volume
  make_tree
  echo 'a.tar.lz4 /tree' >.vramfs/archive
  prints '' cat .vramfs/archive
  gives_tree bsdtar -xf "$MNT/a.tar.lz4"
  submit a '{"op": "archive.compress", "format": "zip", "output": "/b", "paths": ["/tree"]}'
  # The job has seen the tree by now.
  mv tree moved
  ends_as a 'done'
  mv moved tree
  gives_tree unzip -q "$MNT/b"
  prints "zip $(find tree | wc -l) $(stat -c %s b) $DEVICE" \
    result_of a '"\(.format) \(.members) \(.output_bytes) \(.ran_on)"'
  prints true status_of a '.done_bytes == .total_bytes'
  submit b '{"op": "archive.compress", "output": "c.tar", "paths": ["tree", "missing"]}'
  ends_as b failed
  prints "missing $(stat -c %s c.tar)" result_of b '"\(.left_out[0].path) \(.output_bytes)"'
  prints true status_of b '.done_bytes == .total_bytes'
  equal "$(vramctl archive --json d.tar.zst tree | jq -r .ran_on)" "$DEVICE"
}
