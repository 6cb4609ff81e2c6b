#!/usr/bin/env bats
# vramctl extract, in the daemon and in vramfs-extract.

load ../../support/helpers
load ../../support/jobdir
load ../../support/reduction
load ../../support/archive

# runs_on PLACE ARCHIVE DIR: extracts into a new DIR, and the job must say that it ran on PLACE.
runs_on() {
  rm -rf "$3"
  vramctl extract --json "$2" -C "$3" >"$WORK/result"
  prints "$1" jq -r .ran_on "$WORK/result"
}

# gives PLACE ARCHIVE [TREE]: the extraction runs on PLACE, and gives an exact copy of TREE.
gives() {
  runs_on "$1" "$2" out
  diff -r --no-dereference "${3:-tree}" "out/${3:-tree}"
}

make_odd_archives() {
  run_python odd_archives.py "$MNT/outside"
}

make_odd_zips() {
  run_python odd_zips.py
}

# warns REGEX ARCHIVE: read from the mount and from a pipe, the archive gives all of `tree`, with a
# warning that matches.
warns() {
  rm -rf out piped
  exits 0 vramctl extract "$2" -C out
  matches "$said" "^extract: $2: warning: .*$1"
  diff -r tree out/tree
  exits 0 vramctl extract - -C piped < <(cat "$2")
  matches "$said" "^extract: -: warning: .*$1"
  diff -r tree piped/tree
}

# flip PATH OFFSET: changes one bit of that byte. A negative offset counts from the end.
flip() {
  local at=$2 byte
  ((at >= 0)) || at=$(($(stat -c %s "$1") + at))
  byte=$(od -An -tu1 -j "$at" -N 1 "$1")
  printf '%b' "\\0$(printf %o $((byte ^ 4)))" | dd of="$1" bs=1 seek="$at" conv=notrunc status=none
}

# spoils REGEX ARCHIVE: extracting it, on the mount and off it, fails with a message that matches,
# and any file that is left has the right bytes.
spoils() {
  local dir
  for dir in out "$WORK/out"; do
    rm -rf "$dir"
    exits 1 vramctl extract "$2" -C "$dir"
    matches "$said" "^extract: $2: .*($1)"
    (cd "$dir" && find . -type f -print0 | xargs -0 -r -I {} cmp {} "$MNT/{}")
  done
}

extractors() {
  pgrep -f "^vramfs-extract .*$MNT"
}

no_extractor() {
  exits 1 extractors
}

# bats test_tags=quick
@test "extract: our own archives are extracted by kernels, on the host too if they lie there" {
  mount_sized 256M -o slab_size=1M
  make_tree
  for format in tar tar.gz tar.lz4 zip tar.zst; do
    vramctl archive "a.$format" tree
    gives "$DEVICE" "a.$format"
    prints "$(find tree | wc -l)" jq .members "$WORK/result"
    cp "a.$format" "$WORK"
    gives host "$WORK/a.$format"
    prints "$(find tree | wc -l)" jq .members "$WORK/result"
  done
  vramctl extract - -C piped < <(cat a.tar.gz)
  diff -r --no-dereference tree piped/tree
}

@test "extract: bodies stay on the device, over several rounds and from compressed chunks" {
  mount_volume --compress --dedup
  mkdir big
  genlog $((19 * MIB + 1)) >big/log
  head -c "$MIB" /dev/zero >big/zeros
  genbytes 300000 >big/random
  for format in tar tar.lz4 tar.gz zip; do
    vramctl archive "a.$format" big
    sync "a.$format"
    between "$(growth bytes_from_device vramctl extract "a.$format" -C out)" 1 $((400 * KIB))
    diff -r big out/big
  done
}

@test "extract: many small members share launches, and a tree may be very deep" {
  mount_volume
  make_odd_archives
  between "$(growth kernel_launches vramctl extract many.tar -C many)" 1 400
  prints 9000 bash -c 'find many -type f -newermt @1.4 ! -newermt @1.6 -exec cat {} + | grep -cx body'
  vramctl archive many.zip many
  between "$(growth kernel_launches runs_on "$DEVICE" many.zip out)" 1 600
  digests=$(vramctl hash -r many | sort)
  prints 9000 wc -l <<<"$digests"
  prints "$digests" bash -c 'cd out && vramctl hash -r many | sort'
  vramctl extract deep.tar
  prints 5000 find d -name f -printf %d
}

@test "extract: one member's work is bounded, and a lost ACL gives the group nothing" {
  mount_volume
  make_odd_archives
  fails ENAMETOOLONG vramctl extract endless.tar -C out
  lists out last
  exits 1 vramctl extract xattrs.tar -C out
  matches "$said" 'f: its extended attributes are too large'
  lists out last
  for dir in out "$WORK/out"; do
    for archive in acl.tar acl-name.tar; do
      exits 0 vramctl extract "$archive" -C "$dir"
      matches "$said" 'warning: an ACL .* was left out'
      has %a 640 "$dir/f"
    done
  done
}

@test "extract: an xattr that is too large for ext4 does not cost the file (root)" {
  needs_root
  mount_volume
  echo a >a
  setfattr -n user.large -v "$(printf 'v%.0s' {1..9000})" a
  vramctl archive a.tar a
  mkfs.ext4 -q "$WORK/disk" 8M
  mkdir "$WORK/ext4"
  # shellcheck disable=SC2016 # for the inner shell
  prints a unshare -m sh -c 'mount "$0/disk" "$0/ext4" && vramctl extract a.tar -C "$0/ext4" &&
    cat "$0/ext4/a"' "$WORK"
}

@test "extract: tar keeps owners, times, links, names, xattrs, ACLs and holes (root)" {
  needs_root
  mount_volume
  mkdir -p "tree/$LONG/$LONG" tree/shared
  echo a >"tree/$LONG/$LONG/"$'bad\xff'
  echo b >tree/$'cafe\xcc\x81'
  echo c >tree/file
  ln tree/file tree/hard
  ln -s "$LONG/$LONG" tree/link
  mkfifo tree/fifo
  mknod tree/null c 1 3
  fsop write tree/sparse $((9 * GIB)) end
  chown -h 4000000000:3000000 tree/file tree/link
  chmod 6751 tree/file
  setfattr -n 'user.a=b%' -v 0x000aff tree/file
  setfattr -h -n trusted.t -v 1 tree/link
  setcap cap_net_raw+p tree/file
  setfacl -m "u:$ALICE:rw" tree/sparse
  setfacl -m "d:g:$STAFF:rwx" tree/shared
  touch -h -d @-1.25 tree/link
  chmod 555 "tree/$LONG"
  vramctl archive a.tar.lz4 tree
  vramctl archive --format tar - tree | zstd >a.tar.zst
  for archive in "$DEVICE a.tar.lz4" 'host a.tar.zst'; do
    runs_on "${archive% *}" "${archive#* }" out
    prints "$(describe tree)" describe out/tree
    has '%s %b' "$(stat -c '%s %b' tree/sparse)" out/tree/sparse
    prints end tail -c 3 out/tree/sparse
  done
  vramctl extract - -C piped < <(cat a.tar.zst)
  prints "$(describe tree)" describe piped/tree
}

# bats test_tags=quick
@test "extract: archives of GNU tar, bsdtar, zip and Python" {
  mount_volume
  make_tree
  echo long >"tree/$LONG"
  echo bytes >tree/$'bad\xff'
  tar -cf gnu.tar tree
  tar -cSf pax.tar --format=pax tree
  bsdtar -cf bsd.tar tree 2>/dev/null
  python3 -m tarfile -c python.tar tree
  for archive in {gnu,pax,bsd,python}.tar; do
    gives "$DEVICE" "$archive"
  done
  tar -cf v7.tar --format=v7 tree/sub
  gives "$DEVICE" v7.tar tree/sub
  tar -cSf old-sparse.tar --format=gnu tree
  gzip -k gnu.tar old-sparse.tar
  lz4 -q gnu.tar gnu.tar.lz4
  zstd -q gnu.tar
  bsdtar -cJf a.tar.xz @gnu.tar 2>/dev/null
  { head -c 1000 gnu.tar | gzip && tail -c +1001 gnu.tar | gzip; } >joined.tgz
  zip -qry a.zip tree
  zip -qry -fz 64.zip tree
  for archive in old-sparse.tar{,.gz} gnu.tar.{gz,lz4,zst} a.tar.xz joined.tgz a.zip 64.zip; do
    gives host "$archive"
  done
}

@test "extract: zips of Windows and macOS" {
  mount_volume
  make_odd_archives
  runs_on host windows.zip out
  lists out/Docs café.txt empty 'read only.txt' 日本.txt
  holds out/Docs/café.txt cp437
  has '%A %y' "-rw-r--r-- $(date -d '2020-02-03 04:05:06' '+%F %T.%N %z')" out/Docs/日本.txt
  has %A -r--r--r-- 'out/Docs/read only.txt'
  has %A drwxr-xr-x out/Docs/empty
  runs_on host macos.zip out
  has %a 755 out/Photos/$'cafe\xcc\x81'
  holds out/__MACOSX/Photos/$'._cafe\xcc\x81' '\0\05\026\07'
}

@test "extract: a zip from Unix keeps its names, targets and modes, also an empty one (root)" {
  needs_root
  mount_volume
  mkdir tree
  (cd tree && vramctl archive ../empty.zip .)
  runs_on host empty.zip out
  prints 0 jq .members "$WORK/result"
  echo composed >tree/$'caf\xc3\xa9'
  echo decomposed >tree/$'cafe\xcc\x81'
  echo backslash >'tree/a\b'
  ln -s $'cafe\xcc\x81' tree/$'l\xc3\xa9'
  echo shut >tree/shut
  chmod 0 tree/shut
  (cd tree && vramctl archive "$WORK/a.zip" .)
  runs_on host "$WORK/a.zip" out
  diff -r --no-dereference tree out
  has %a 0 out/shut
}

@test "extract: an archive of ours that another tool has changed" {
  mount_volume
  make_tree
  vramctl archive a.zip tree
  cp a.zip b.zip
  cp a.zip c.zip
  echo new >tree/log512
  zip -q a.zip tree/log512
  gives host a.zip
  python3 -c 'import zipfile; z = zipfile.ZipFile("b.zip", "a"); z.writestr("x", "y"); z.close()'
  runs_on host b.zip out
  holds out/x y
  zip -qd c.zip tree/log15
  vramctl extract c.zip -C less
  fails ENOENT stat less/tree/log15
  cmp tree/log511 less/tree/log511
}

# bats test_tags=quick
@test "extract: nothing is written outside the directory" {
  mount_volume
  make_odd_archives
  gzip -k leaving.tar control.tar
  mkdir outside
  echo secret >outside/secret
  before=$(describe outside)
  for archive in leaving.{tar,tar.gz,zip}; do
    rm -rf out
    mkdir out
    ln -s ../outside out/planted
    exits 1 vramctl extract "$archive" -C out
    matches "$said" "dots: '..' could lead out of the directory; [27] left out"
    holds out/last 'body\n'
    holds "out/$MNT/outside/absolute" 'body\n'
    prints "$before" describe outside
    holds outside/secret 'secret\n'
  done
  for archive in control.tar{,.gz}; do
    fails EPERM vramctl extract "$archive"
    matches "$said" '2 left out in all, and 1 extracted'
  done
}

@test "extract: later members replace earlier ones and what was there, also in the kernel's caches" {
  mount_volume
  make_odd_archives
  gzip -k replacing.tar
  for archive in replacing.tar{,.gz}; do
    rm -rf a c
    fails ENOENT stat a
    echo old >c
    holds c 'old\n'
    vramctl extract "$archive"
    holds a/b 'body\n'
    holds c 'body\n'
  done
}

@test "extract: a user gains no owner, setuid bit, device or xattr (root)" {
  needs_root
  mount_volume -o mode=1777
  make_odd_archives
  gzip -k privileged.tar
  for archive in privileged.tar{,.gz}; do
    for way in command_file vramctl; do
      rm -rf out
      for _ in 1 2; do
        if [[ $way == vramctl ]]; then
          exits 1 as_user "$ALICE:$STAFF" vramctl extract "$archive" -C out
        else
          said=$(as_user "$ALICE:$STAFF" sh -c "echo $archive -C out >.vramfs/extract; cat .vramfs/extract")
        fi
        matches "$said" 'device: Operation not permitted; 1 left out in all, and 5 extracted'
      done
      lists out labelled setuid shut staff
      has '%a %u %g' "755 $ALICE $ALICE" out/setuid
      has '%a %u %g' "2755 $ALICE $STAFF" out/staff
      has %a 500 out/shut
      prints $'# file: out/labelled\nuser.b="2"' getfattr -d -m - out/labelled
    done
    fails EACCES as_user "$BOB" vramctl extract "$archive" -C out
    has %u "$ALICE" out/setuid
  done
  chmod 600 privileged.tar
  fails EACCES as_user "$BOB" vramctl extract privileged.tar -C bob
  fails EACCES as_user "$BOB" bash -c 'echo privileged.tar -C bob >.vramfs/extract'
  fails ENOENT stat bob
}

@test "extract: damage, wrong checksums and encryption are errors, and leave no wrong file" {
  mount_volume
  mkdir tree
  genlog 70000 >tree/log
  genbytes 400000 >tree/random
  for format in tar tar.gz tar.lz4 tar.zst zip; do
    vramctl archive "ours.$format" tree
  done
  gzip -c ours.tar >theirs.tar.gz
  lz4 -q ours.tar theirs.tar.lz4
  zstd -q ours.tar -o theirs.tar.zst
  zip -qr theirs.zip tree
  for archive in {ours,theirs}.*; do
    head -c 200000 "$archive" >short
    spoils truncated short
    [[ $archive != *.tar ]] || continue
    flip "$archive" 200000
    spoils '[Cc]hecksum' "$archive"
  done
  for archive in ours.{tar.gz,tar.lz4,zip}; do
    exits 1 vramctl extract --json "$archive" -C out
    matches "$said" "\"ran_on\": \"$DEVICE\".*wrong checksum"
  done
  tar -cf two.tar tree/log tree/random
  for size in $((512 + 70000)) $((512 + 137 * 512 + 100)); do
    head -c "$size" two.tar >short
    spoils truncated short
  done
  cp two.tar wiped.tar
  dd if=/dev/zero of=wiped.tar bs=512 seek=138 count=1 conv=notrunc status=none
  spoils 'damaged: bad header, all zeros' wiped.tar
  flip two.tar $((512 + 137 * 512))
  spoils 'damaged: bad header' two.tar
  ln -s the-target link
  zip -qy theirs-link.zip link
  vramctl archive ours-link.zip link
  for archive in *-link.zip; do
    flip "$archive" "$(grep -abo the-target "$archive" | cut -d: -f1)"
    spoils 'wrong checksum' "$archive"
    lists out
  done
  zip -qr -P secret locked.zip tree
  spoils encrypted locked.zip
  spoils 'not an archive' tree/log
  { head -c 1024 /dev/zero && cat tree/log; } >disk
  spoils 'not an archive' disk
  : >empty
  spoils empty empty
}

@test "extract: a zip is found by its own end record" {
  mount_volume
  make_odd_zips
  mkdir tree
  echo a >tree/a
  zip -qr plain.zip tree
  zip -qr -fz 64.zip tree
  vramctl archive ours.zip tree
  for archive in plain.zip 64.zip ours.zip; do
    { printf '#!/bin/sh\necho "PK\3\4"; exit\n' && cat "$archive"; } >launcher
    { head -c 2000 /dev/zero && cat "$archive" tree/a; } >padded
    { head -c -2 "$archive" && printf '\xff\xffPK\5\6%65531s' ''; } >commented
    gives host launcher
    gives host padded
    gives "$([[ $archive == ours.zip ]] && echo "$DEVICE" || echo host)" commented
  done
  for archive in cut-*.zip; do
    spoils "truncated: the zip's directory is missing" "$archive"
    lists out
  done
  cat sized.zip streamed.zip plain.zip >joined
  exits 0 vramctl extract joined -C last
  matches "$said" 'warning: it holds more than one zip'
  lists last tree
  tar -cf holder.tar --format=v7 plain.zip
  bsdtar -cf holder.7z --format=7zip --options compression=copy plain.zip
  for archive in holder.*; do
    vramctl extract "$archive" -C "$WORK/$archive"
    lists "$WORK/$archive" plain.zip
  done
  spoils overlap overlapping.zip
  genbytes 70000 >tree/random
  zip -qr -s 64k split.zip tree
  spoils 'split zip' split.zip
}

@test "extract: a zip's types and modes are unzip's, whichever system wrote it" {
  mount_volume
  make_odd_zips
  exits 1 unzip -q modes.zip -d "$WORK/unzipped" # it warns of the backslashes
  runs_on host modes.zip out
  diff -r --no-dereference "$WORK/unzipped" out
  equal "$(find out -printf '%P %M\n' | sort)" "$(find "$WORK/unzipped" -printf '%P %M\n' | sort)"
  holds out/type14 'body\n'
  runs_on host slashless.zip out
  holds out/folder/file 'body\n'
}

@test "extract: a name is split at its separators, and not within a double-byte character" {
  mount_volume
  make_odd_zips
  for case in 'cp932 ｱ/表示/ソフト' 'cp950 功能/許可' 'cp936 目录/乗' 'cp437 café/menu' \
    'cp866 Папка/отчет'; do
    runs_on host "${case% *}.zip" out
    name=$(iconv -f UTF-8 -t "${case% *}" <<<"${case#* }" | iconv -f cp437 -t UTF-8)
    holds "out/$name.txt" 'body\n'
  done
  runs_on host unicode-path.zip out
  lists out renamed 表
}

@test "extract: Deflate64 and other methods of zip; one that is unknown is not called damage" {
  mount_volume
  make_odd_zips
  unzip -q deflate64.zip
  runs_on host deflate64.zip out
  lists out far first last
  cmp far out/far
  cat first deflate64.zip >launcher
  runs_on host launcher out
  lists out far first last
  cmp far out/far
  flip launcher 1000
  spoils 'far: wrong checksum' launcher
  flip deflate64.zip 1000
  spoils 'far: wrong checksum' deflate64.zip
  spoils 'far: bad Deflate64 data' deflate64-cut.zip
  spoils 'far: it is longer than the directory says' deflate64-long.zip
  spoils 'far: it is shorter than the directory says' deflate64-short.zip
  runs_on host methods.zip out
  holds out/bzip2 'body\n'
  holds out/lzma 'body\n'
  spoils 'Unsupported.*unpack it with the program that made it' imploded.zip
}

@test "extract: a short end marker and bytes after the stream are only warned of" {
  mount_volume
  mkdir tree
  genlog 700 >tree/log
  tar -cf whole.tar -b 1 tree
  for missing in 1024 900 512 1; do
    head -c "-$missing" whole.tar >short.tar
    warns 'end marker' short.tar
    gzip -f short.tar
    warns 'end marker' short.tar.gz
  done
  { head -c -1 whole.tar && echo; } >newline.tar
  warns 'end marker' newline.tar
  gives "$DEVICE" newline.tar
  matches "$(jq -r .warning "$WORK/result")" 'end marker'
  vramctl archive ours.tar.gz tree
  lz4 -q whole.tar whole.tar.lz4
  bsdtar -cjf - tree >padded.tar.bz2
  prints '' bash -c 'vramctl extract padded.tar.bz2 2>&1'
  for archive in ours.tar.gz whole.tar.lz4 padded.tar.bz2 short.tar.gz; do
    echo signature >>"$archive"
    warns 'bytes after the compressed data' "$archive"
  done
  submit job '{"op":"archive.extract","archive":"short.tar.gz"}'
  ends_as job 'done'
  matches "$(result_of job .warning)" 'end marker.*; bytes after'
  exits 0 vramctl extract whole.tar
  equal "$said" ''
  tar -cf empty.tar -T /dev/null
  runs_on host empty.tar out
  lists out
}

@test "extract: a tar with a damaged start does not give the files of the jar that it ends in" {
  mount_volume
  mkdir tree
  genlog 700 >tree/log
  zip -qr app.jar tree
  tar -cf first.tar app.jar
  tar -cf last.tar tree app.jar
  cp last.tar wiped.tar
  flip first.tar 2
  flip last.tar 2
  dd if=/dev/zero of=wiped.tar bs=512 count=1 conv=notrunc status=none
  for archive in first.tar last.tar wiped.tar; do
    spoils "the tar's first header is bad" "$archive"
    lists out
  done
}

@test "extract: a zip's time before 1970 does not become one after 2038" {
  export TZ=UTC0
  mount_volume
  touch -d 1960-01-01 early
  touch -d '2040-01-01 00:00:01' late
  zip -q times.zip early late
  vramctl extract times.zip -C out
  prints "$(date -d 1980-01-01 +%s)" stat -c %Y out/early
  prints "$(stat -c %Y late)" stat -c %Y out/late
}

@test "extract: a second bzip2 stream that is cut off in its first bytes is warned of" {
  mount_volume
  mkdir tree
  genlog 700 >tree/log
  tar -cjf whole.tar.bz2 tree
  for bytes in 1 9; do
    { cat whole.tar.bz2 && head -c "$bytes" whole.tar.bz2; } >cut.tar.bz2
    warns 'bytes after the compressed data' cut.tar.bz2
  done
}

@test "extract: skippable frames, and zstd's largest window" {
  mount_volume
  mkdir tree
  genlog 3000 >tree/log
  tar -cf a.tar tree
  printf '\x5a\x2a\x4d\x18\3\0\0\0abc' >skippable
  for program in zstd lz4; do
    cat skippable skippable <(head -c 1000 a.tar | "$program") skippable <("$program" </dev/null) \
      <(tail -c +1001 a.tar | "$program") skippable >frames
    gives host frames
    prints null jq .warning "$WORK/result"
    head -c -1 frames >short
    spoils truncated short
  done
  tar -c tree | zstd -q --long=31 >long.tar.zst
  gives host long.tar.zst
  echo signature >>long.tar.zst
  spoils 'other bytes follow' long.tar.zst
}

@test "extract: a zip's times are those of the local header, as for unzip" {
  mount_volume
  genlog 700 >log
  touch -d @1500000001 log
  vramctl archive a.zip log
  mapfile -t fields < <(LC_ALL=C grep -aboP 'UT\x05\x00\x01' a.zip | cut -d: -f1)
  cp a.zip central-differs.zip
  flip central-differs.zip $((fields[1] + 6))
  cp central-differs.zip central-only.zip
  flip central-only.zip "${fields[0]}"
  cp central-only.zip dos-differs.zip
  flip dos-differs.zip 11
  for archive in *-*.zip; do
    unzip -qo "$archive" -d "$WORK/unzipped"
    runs_on "$DEVICE" "$archive" out
    runs_on host "$archive" "$WORK/out"
    for dir in out "$WORK/out"; do
      has %Y "$(stat -c %Y "$WORK/unzipped/log")" "$dir/log"
    done
  done
}

@test "extract: legacy LZ4 frames of any size, also among modern ones" {
  mount_volume
  : >empty
  printf x >tiny
  genlog 9000000 >large
  for name in empty tiny large; do
    lz4 -qlc "$name" >"$name.lz4"
  done
  cat empty.lz4 tiny.lz4 <(echo modern | lz4) empty.lz4 large.lz4 empty.lz4 >mixed.lz4
  cat tiny <(echo modern) large >mixed
  for name in empty tiny large mixed; do
    exits 0 vramctl extract "$name.lz4" -C out
    equal "$said" ''
    cmp "$name" "out/$name"
  done
  for size in 6 8 100000; do
    head -c "$size" large.lz4 >short.lz4
    spoils truncated short.lz4
  done
}

@test "extract: an archive of another kind does not give the files of the jar that it ends in" {
  mount_volume
  echo inner >inner
  zip -q app.jar inner
  for format in odc newc bin; do
    bsdtar -cf a.cpio --format="$format" app.jar
    runs_on host a.cpio out
    lists out app.jar
    cmp app.jar out/app.jar
  done
  for format in gnu pax v7; do
    { printf '#!/bin/sh\nexit\n' && tar -c --format="$format" inner app.jar; } >installer
    spoils 'other bytes come before it' installer
    lists out
  done
  for format in ar warc; do
    bsdtar -cf other --format="$format" app.jar
    spoils 'not an archive of a known format' other
    lists out
  done
}

@test "extract: cpio's hard links have their data, whichever name it is stored with" {
  mount_volume
  make_tree
  ln tree/log513 tree/second
  ln tree/log513 tree/sub/third
  ln tree/log0 tree/empty
  for format in odc newc; do
    bsdtar -cf a.cpio --format="$format" tree
    gives host a.cpio
    prints "$(find tree | wc -l)" jq .members "$WORK/result"
    has %h 3 out/tree/second
    has %h 2 out/tree/empty
  done
  bsdtar -cf - --format=newc tree/{log513,second,sub/third} | head -c 600 >short
  spoils truncated short
}

@test "extract: a member does not land on a global pax name that has been withdrawn" {
  mount_volume
  make_odd_archives
  for dir in out "$WORK/out"; do
    exits 1 vramctl extract withdrawn.tar -C "$dir"
    matches "$said" 'whose name is empty; 1 left out in all, and 1 extracted'
    holds "$dir/global" 'body\n'
  done
}

@test "extract: a directory keeps its time though the tar comes back to it" {
  mount_volume
  make_odd_archives
  for dir in out "$WORK/out"; do
    vramctl extract revisited.tar -C "$dir"
    has %Y 1000 "$dir/d"
  done
}

@test "extract: a zip's file is not silently lost to its directory of the same name" {
  mount_volume
  make_odd_zips
  exits 1 vramctl extract twofold.zip -C out
  matches "$said" 'a/: File exists; 2 left out in all, and 2 extracted'
  holds out/a 'body\n'
  has %F directory out/b
}

@test "extract: a compressed file that is no tar is decompressed" {
  mount_volume
  { head -c 2000 /dev/zero && genlog 1100000; } >disk
  : >empty
  for case in 'gzip gz' 'zstd zst' 'xz xz' 'lz4 lz4'; do
    ending=${case#* }
    for name in disk empty; do
      "${case% *}" -1 <"$name" >"$name.$ending"
      chmod 640 "$name.$ending"
      touch -d @1000 "$name.$ending"
      runs_on host "$MNT/$name.$ending" out
      lists out "$name"
      cmp "$name" "out/$name"
      has '%a %Y' '640 1000' "out/$name"
    done
    flip "disk.$ending" 5000
    spoils damaged "disk.$ending"
    lists out
  done
  xz <empty.xz >twice.xz
  runs_on host twice.xz out
  cmp empty.xz out/twice
  gzip -1 <disk | tee nameless >disk.tar.gz
  spoils 'not an archive.*needs a name' nameless
  spoils 'not an archive' disk.tar.gz
}

@test "extract: a member ./ gives its attributes only to a directory that is made for it" {
  mount_volume
  mkdir -m 700 tree
  echo a >tree/a
  setfattr -n user.a -v 1 tree
  tar -C tree --xattrs -cf a.tar .
  gzip -k a.tar
  for archive in a.tar a.tar.gz; do
    rm -rf old new
    mkdir -m 1777 old
    vramctl extract -C old "$archive"
    vramctl extract -C new/by-vramctl/ -- "$archive"
    for dir in old new/by-line/; do
      echo "$archive -C $dir" >.vramfs/extract
      prints '' cat .vramfs/extract
    done
    holds old/a 'a\n'
    has %a 1777 old
    prints '' getfattr -d old
    has %a 700 new/by-vramctl
    has %a 700 new/by-line
  done
}

@test "extract: whichever byte of our framing or index is changed, no file comes out wrong" {
  mount_volume
  mkdir tree
  genlog 66000 >tree/log
  for format in tar.lz4 tar.gz zip; do
    vramctl archive "a.$format" tree/log
    for offset in $(seq 4 9 100) $(seq -1 -5 -170); do
      cp "a.$format" changed
      flip changed "$offset"
      rm -rf out
      if vramctl extract changed -C out 2>"$WORK/said"; then
        find out -type f | prints 1 wc -l
      else
        matches "$(<"$WORK/said")" 'damaged|encrypted'
      fi
      find out -type f -print0 | xargs -0 -r -n 1 cmp tree/log
    done
  done
}

@test "extract: a full volume keeps the old file" {
  mount_sized 8M
  genbytes $((3 * MIB)) >big
  vramctl archive a.zip big
  vramctl archive "$WORK/a.tar.gz" big
  for archive in a.zip "$WORK/a.tar.gz"; do
    mkdir -p out
    echo old >out/big
    used=$(statistic used_bytes)
    fails ENOSPC vramctl extract "$archive" -C out
    lists out big
    holds out/big 'old\n'
    eventually prints "$used" statistic used_bytes
  done
}

@test "extract: a read-only mount refuses, but its archives can be extracted elsewhere" {
  mount_volume --image "$WORK/image"
  echo a >"$WORK/a"
  tar -C "$WORK" -cf a.tar a
  cp a.tar "$WORK"
  unmount_volume
  mount_volume --image "$WORK/image" -o ro
  fails EROFS vramctl extract a.tar
  fails EROFS vramctl extract "$WORK/a.tar"
  lists . a.tar
  vramctl extract a.tar -C "$WORK/out"
  holds "$WORK/out/a" 'a\n'
}

@test "extract: a remount or a bind mount that is read-only refuses too (root)" {
  needs_root
  mount_volume
  mkdir out bound
  echo a >a
  vramctl archive a.tar a
  # shellcheck disable=SC2016 # for the inner shell
  local script='mount --bind -o ro bound bound && "$@"'
  fails EROFS unshare -m sh -c "$script" - vramctl extract a.tar -C bound
  fails EROFS unshare -m sh -c "$script" - vramctl archive bound/a.tar a
  remount ro
  fails EROFS vramctl extract a.tar -C out
  prints '' find out bound -mindepth 1
}

@test "extract: command files and JSON jobs, for our archives and others" {
  mount_volume
  make_tree
  vramctl archive ours.zip tree
  zip -qry theirs.zip tree
  for archive in "ours $DEVICE" 'theirs host'; do
    name=${archive% *}
    submit "$name" "{\"op\":\"archive.extract\",\"archive\":\"/$name.zip\",\"output_dir\":\"/$name/new\"}"
    ends_as "$name" 'done'
    prints "${archive#* }" result_of "$name" .ran_on
    diff -r --no-dereference tree "$name/new/tree"
    echo "$name.zip -C 'by line'" >.vramfs/extract
    prints '' cat .vramfs/extract
    diff -r --no-dereference tree 'by line/tree'
    rm -r 'by line'
  done
  submit out '{"op":"archive.extract","archive":"ours.zip","output_dir":"../x"}'
  ends_as out failed
  matches "$(status_of out .error)" 'leads out of the mount'
  submit file '{"op":"archive.extract","archive":"ours.zip","output_dir":"ours.zip"}'
  ends_as file failed
  matches "$(status_of file .error)" 'Not a directory'
}

is_under_way() {
  at_least "$(status_of "$1" .done_bytes)" 1
}

@test "extract: a cancel ends the work and leaves no file" {
  mount_volume --compress
  # A header for a terabyte, and a hole for the body, which takes no room here once extracted.
  python3 -c 'import sys, tarfile
info = tarfile.TarInfo("huge"); info.size = 1 << 40; sys.stdout.buffer.write(info.tobuf())' >a.tar
  truncate -s 2T a.tar
  echo x | gzip >a.tar.gz
  truncate -s 2T a.tar.gz
  for archive in a.tar a.tar.gz; do
    submit "$archive" "{\"op\":\"archive.extract\",\"archive\":\"$archive\",\"output_dir\":\"out\"}"
    eventually is_under_way "$archive"
    echo >"$JOBS/$archive/cancel"
    ends_as "$archive" cancelled
    lists out
    no_extractor
  done
  exits 124 timeout -s INT 0.5 vramctl extract "$MNT/a.tar.gz" -C out
  eventually no_extractor
  # The daemon must end although the program has files open on its mount.
  submit last '{"op":"archive.extract","archive":"a.tar.gz"}'
  eventually is_under_way last
  extractors
  leave_mount
  kill "$(statistic pid)"
  await_daemon
  eventually no_extractor
}
