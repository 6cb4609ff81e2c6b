#!/usr/bin/env bats
# Choosing the files of vramctl archive. GNU tar is the oracle.

load ../../support/helpers
load ../../support/jobdir

make_source() {
  mkdir -p top/sub/deep top/subway other
  touch top/a.log top/b top/sub/deep/c.log top/subway/d other/e other/-f other/$'g\nh'
}

# as_tar ARGUMENT...: our archive has the members that tar's has.
as_tar() {
  tar -cf "$WORK/theirs.tar" "$@" 2>/dev/null
  vramctl archive ours.tar "$@"
  diff <(tar -tf "$WORK/theirs.tar" | sort) <(tar -tf ours.tar | sort)
}

@test "archive: files are excluded as by tar" {
  mount_volume
  make_source
  for glob in '*.log' sub 'top/sub*' 'sub/deep' 't*/d' ub sub/ other '[ab]' ./top/b; do
    as_tar --exclude="$glob" top/ ./top/b other
  done
  as_tar --exclude=missing --exclude="$MNT/top/sub" missing "$MNT/top"
  printf '*.log  \n\nsubway\n' >"$WORK/globs"
  as_tar -X "$WORK/globs" top
  printf '\xef\xbb\xbf*.log\r\nsub\r\nsubway\r\n' >"$WORK/globs"
  vramctl archive a.zip --exclude-from="$WORK/globs" top
  prints $'top/\ntop/b' vramctl extract -t a.zip
  exits 1 vramctl archive none.tar --exclude=top top
  matches "$said" 'nothing'
  [[ ! -e none.tar ]]
}

@test "archive: -C counts from its place, and not for the output" {
  mount_volume
  make_source
  as_tar other/e -C top b -C sub deep -C "$MNT/other" .
  as_tar -C top --exclude=top --exclude=./sub . "$MNT/other/e"
  (cd "$WORK" && vramctl archive a.tar -C "$MNT/top" b)
  prints b tar -tf "$WORK/a.tar"
  exits 2 vramctl archive a.tar top -C other
  matches "$said" 'no effect'
  fails ENOENT vramctl archive a.tar -C missing b
}

@test "archive: -T reads lists as tar does, and as Windows saves them" {
  mount_volume
  make_source
  printf '%s\n' top/b '' 'other/g\nh' '-C top' sub >list
  as_tar -T list subway
  printf '%s\0' -f $'g\nh' >list
  as_tar -C other --null -T list
  echo -f >list
  as_tar -C other --verbatim-files-from -T list
  exits 2 vramctl archive a.tar -C other -T list
  matches "$said" "list: '-f' is an option"
  printf '\xef\xbb\xbftop/b\r\nother/e\r\n' | vramctl archive a.tar -T -
  prints $'top/b\nother/e' tar -tf a.tar
  echo top/b | iconv -t UTF-16 >list
  for option in -T -X; do
    exits 2 vramctl archive a.tar "$option" list top
    matches "$said" 'list: it is in UTF-16'
  done
  exits 2 vramctl archive a.tar -T /dev/null
  exits 2 vramctl archive none.tar --null -T - </dev/null
  matches "$said" 'the list of -T names no file'
}

@test "archive: command files and JSON jobs choose files" {
  mount_volume
  make_source
  printf 'b\nsub\n' >list
  echo "a.tar -C top -T list --exclude=*.log" >.vramfs/archive
  prints '' cat .vramfs/archive
  submit job '{"op":"archive.compress","output":"b.tar","directory":"top","files_from":"list",
    "exclude":["*.log"]}'
  ends_as job 'done'
  for archive in a.tar b.tar; do
    prints $'b\nsub/\nsub/deep/' tar -tf "$archive"
  done
}
