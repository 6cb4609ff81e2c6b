#!/usr/bin/env bats
# Listing, testing and choosing members with vramctl extract. GNU tar is the oracle.

load ../../support/helpers
load ../../support/jobdir

export LC_ALL=C.UTF-8

make_source() {
  mkdir -p top/sub/deep top/subway top/empty
  genlog 70000 >top/a.log
  genbytes 1500000 >top/sub/big
  echo c >top/sub/deep/c.log
  echo d >top/subway/d
  echo e >top/é
  echo odd >top/$'new\nline\e[1m\\\xff'
  ln top/a.log top/sub/hard
  ln -s $'../a\t.log' top/sub/soft
  mkfifo top/fifo
  chmod 4751 top/subway/d
}

# Each of these holds what $WORK/a.tar holds. The first is for the device, the second for our own
# parser on the host, and the pipe of `extract_from` is for libarchive.
make_tars() {
  make_source
  tar --sort=name -cf a.tar top
  cp a.tar "$WORK"
  zstd -q a.tar
}

extract_from() {
  if [[ $1 == pipe ]]; then
    vramctl extract - "${@:2}" < <(cat "$WORK/a.tar")
  else
    vramctl extract "$@"
  fi
}

contents() (
  cd "$1" || return 1
  find . -mindepth 1 -printf '%p %y %m %n %l\n' | sort
  find . -type f -print0 | sort -z | xargs -0 -r cksum
)

# as_tar STATUS ARGUMENT...: we print and make what tar does, in a copy of `old` if there is one.
as_tar() {
  local archive status=0
  rm -rf theirs && mkdir -p old && cp -a old theirs
  tar -xpf a.tar -C theirs "${@:2}" >"$WORK/theirs" 2>/dev/null || status=1
  equal "$status" "$1"
  for archive in a.tar a.tar.zst pipe; do
    rm -rf ours && cp -a old ours
    status=0
    extract_from "$archive" -C ours "${@:2}" >"$WORK/ours" 2>"$WORK/said" || status=$?
    equal "$status" "$1"
    diff -a "$WORK/theirs" "$WORK/ours"
    diff -a <(contents theirs) <(contents ours)
  done
}

# bats test_tags=quick
@test "extract: listings are tar's" {
  mount_volume
  make_tars
  for archive in a.tar a.tar.zst pipe; do
    for options in -t -tv '-t top/sub' '-t --strip-components=2 --exclude=*.log'; do
      read -ra words <<<"$options"
      extract_from "$archive" "${words[@]}" >"$WORK/ours"
      diff -a <(tar -f a.tar "${words[@]}") "$WORK/ours"
    done
    diff -a <(TZ=XYZ-5 tar -tvf a.tar) <(TZ=XYZ-5 extract_from "$archive" -tv)
  done
  prints "$DEVICE" jq -r .ran_on <(vramctl extract --json -t a.tar)
  lists . a.tar a.tar.zst top
}

@test "extract: every format is listed, tested and picked from" {
  mount_volume
  mkdir -p top/sub
  genlog 70000 >top/a
  genbytes 200000 >top/sub/b
  for format in zip tar.gz tar.lz4 tar.zst; do
    vramctl archive "ours.$format" top
  done
  zip -qr theirs.zip top
  tar -cJf theirs.tar.xz top
  bsdtar --format newc -cf theirs.cpio top
  for archive in ours.* theirs.*; do
    prints $'top\ntop/a\ntop/sub\ntop/sub/b' sort <(vramctl extract -t "$archive" | sed 's,/$,,')
    prints '' vramctl extract --test "$archive" -C none
    vramctl extract --json -t "$archive" top/a >"$WORK/result"
    prints '["top/a","file",70000,1,70000]' \
      jq -c '[(.files[] | .name, .type, .size), .members, .bytes]' "$WORK/result"
    vramctl extract "$archive" --strip-components=1 -C "out-$archive" top/sub/
    lists "out-$archive" sub
    cmp top/sub/b "out-$archive/sub/b"
    [[ $archive != *.cpio ]] || continue
    fsop write "$archive" 100000 damage
    exits 1 vramctl extract --test "$archive"
    matches "$said" 'damaged'
  done
  [[ ! -e none ]]
  gzip top/a
  matches "$(vramctl extract -tv top/a.gz)" '^-rw.* 70000 .* a$'
  prints '' vramctl extract --test top/a.gz
  [[ ! -e a ]]
}

@test "extract: members are picked, excluded and stripped as by tar" {
  mount_volume
  make_tars
  as_tar 0 -v top/subway/ top/a.log top/sub
  as_tar 0 -v --wildcards '*.log' 'top/?'
  as_tar 0 'top/new\nline\033[1m\\\377'
  as_tar 0 -v --exclude=sub --exclude='t*/e*'
  as_tar 0 --exclude=d top/subway/d
  as_tar 0 -vv --strip-components=1
  as_tar 0 -v --strip-components=3
  as_tar 0 --strip-components=9
  as_tar 1 --strip-components=2
  as_tar 1 top/sub
  matches "$(<"$WORK/said")" 'top/sub/hard: it is a hard link to a member that has not been'
  as_tar 1 top/subway ./top/a.log 'top/*.log'
  matches "$(<"$WORK/said")" '\./top/a.log: Not found in archive.*\*.log: Not found.*--wildcards'
  exits 2 vramctl extract a.tar --strip-components=-1
}

@test "extract: old files are kept as by tar" {
  mount_volume
  make_tars
  mkdir -p old/top/sub
  chmod 700 old/top/sub
  echo old | tee old/top/sub/big old/top/sub/hard old/top/fifo >/dev/null
  ln -s nowhere old/top/é
  as_tar 0 --skip-old-files
  prints '' cat "$WORK/said"
  as_tar 1 -k
  prints 4 grep -c '^extract: top/[^ ]*: File exists$' "$WORK/said"
  for archive in a.tar a.tar.zst; do
    vramctl extract --json -k "$archive" -C ours top/sub/big >"$WORK/result" || true
    prints '[{"name":"top/sub/big","error":"File exists"}]' jq -c .files "$WORK/result"
  done
  exits 2 vramctl extract a.tar -k --skip-old-files
}

@test "extract: a member is printed once and is not old, though another reader starts again" {
  mount_volume
  echo a >a
  truncate -s 1M sparse
  echo b >>sparse
  tar --format=gnu -Scf a.tar a sparse
  gzip -k a.tar
  for archive in a.tar a.tar.gz; do
    prints $'a\nsparse' vramctl extract -t "$archive"
    prints $'a\nsparse' vramctl extract -kv "$archive" -C "out-$archive"
    cmp a "out-$archive/a"
    cmp sparse "out-$archive/sparse"
  done
}

@test "extract: listing and testing need no room, no right to write and no volume" {
  mount_sized 8M --image "$WORK/image"
  echo a >a
  vramctl archive a.tar.gz a
  tar -cJf a.tar.xz a
  cp a.tar.gz "$WORK"
  fails ENOSPC dd if=/dev/urandom of=filler bs=64K count=200
  for state in full read-only; do
    for archive in a.tar.gz a.tar.xz; do
      prints a vramctl extract -t "$archive"
      prints a vramctl extract --test -v "$archive"
    done
    unmount_volume
    [[ $state != full ]] || mount_sized 8M --image "$WORK/image" -o ro
  done
  prints a vramctl extract --test -v "$WORK/a.tar.gz"
}

@test "extract: command files and JSON jobs list and pick" {
  mount_volume
  make_tars
  for archive in a.tar a.tar.zst; do
    echo "-t $archive top/subway" >.vramfs/extract
    prints $'top/subway/\ntop/subway/d' cat .vramfs/extract
    request="\"op\":\"archive.extract\",\"archive\":\"$archive\""
    submit "list-$archive" "{$request,\"list\":true,\"members\":[\"top/sub/hard\",\"none\"]}"
    ends_as "list-$archive" failed
    prints 'top/a.log' result_of "list-$archive" '.files[0].link'
    prints 'Not found in archive' result_of "list-$archive" '.files[1].error'
    submit "$archive" "{$request,\"output_dir\":\"x$archive\",\"strip_components\":2,
      \"wildcards\":true,\"members\":[\"*/sub\"],\"exclude\":[\"hard\",\"soft\"]}"
    ends_as "$archive" 'done'
    lists "x$archive" big deep
  done
}

@test "extract: a long listing arrives whole" {
  mount_volume
  python3 -c 'import tarfile
with tarfile.open("a.tar", "w") as tar:
    for i in range(5000): tar.addfile(tarfile.TarInfo(f"{i:090}"))'
  gzip -k a.tar
  for archive in a.tar a.tar.gz; do
    cmp <(tar -tvf a.tar) <(vramctl extract -tv "$archive")
    prints 5000 jq '.files | length' <(vramctl extract --json -t "$archive")
  done
}
