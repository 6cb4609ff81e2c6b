#!/usr/bin/env bats
# The file that a job makes, on the volume and outside it. encode stands for all such jobs.

# bats file_tags=quick

load ../../support/helpers
load ../../support/jobdir

start() {
  mount_sized "$@"
  put hi f
  mkdir "$WORK/host"
}

make_file() {
  vramctl encode hex f "$1"
}

@test "output: a name that was cached as missing, an open file, a link and the input itself" {
  start 8M --cache full
  for place in . "$WORK/host"; do
    fails ENOENT stat "$place/out"
    make_file "$place/out"
    holds "$place/out" 6869
    put 'the old text' "$place/out"
    ln "$place/out" "$place/duplicate"
    exec {old}<"$place/out"
    holds "$place/out" 'the old text'
    ln -s out "$place/link"
    make_file "$place/link"
    holds "$place/out" 6869
    prints 'the old text' cat <&"$old"
    prints 1 stat -c %h "$place/duplicate"
    prints out readlink "$place/link"
  done
  lists "$WORK/host" duplicate link out
  make_file f
  holds f 6869
}

@test "output: pipes and descriptors are written in place" {
  start 8M
  prints 6869 make_file -
  put old: "$WORK/log"
  make_file /dev/stdout >>"$WORK/log"
  make_file /dev/fd/7 7>>"$WORK/log"
  holds "$WORK/log" old:68696869
  mkfifo pipe
  spawn make_file pipe
  prints 6869 cat pipe
  await_children
  fails ENOSPC make_file /dev/full
}

@test "output: names that cannot be had" {
  start 8M
  for place in . "$WORK/host"; do
    fails EISDIR make_file "$place"
    fails ENOENT make_file "$place/none/out"
    fails ENOENT make_file "$place/none/"
    fails ENAMETOOLONG make_file "$place/$(printf '%0256d' 0)"
  done
  fails ENOTDIR make_file f/out
  for name in .vramfs .vramfs/out .vramfs/help ../out / '' f/; do
    submit a "{\"op\":\"encode\",\"codec\":\"hex\",\"input\":\"f\",\"output\":\"$name\"}"
    ends_as a failed
    matches "$(status_of a .error)" '^cannot write'
    rmdir "$JOBS/a"
  done
  lists . f
  lists "$WORK/host"
}

@test "output: the umask and default ACLs apply, and a private file stays private" {
  start 8M
  for place in . "$WORK/host"; do
    (umask 027 && make_file "$place/out")
    has %a 640 "$place/out"
    chmod 600 "$place/out"
    make_file "$place/out"
    has %a 600 "$place/out"
  done
  (umask 077 && echo 'hex f by-file' >.vramfs/encode && cat .vramfs/encode)
  has %a 600 by-file
  mkdir shared
  setfacl -d -m "u:$ALICE:rw" shared
  (umask 077 && make_file shared/out && touch shared/usual)
  prints "$(getfacl -cn shared/usual)" getfacl -cn shared/out
}

@test "output: another user's rights, sticky and setgid directories (root)" {
  needs_root
  start 8M
  mkdir -m 755 closed
  mkdir -m 1777 sticky
  mkdir -m 2770 team
  chgrp "$STAFF" team
  fails EACCES as_user "$ALICE" vramctl encode hex f closed/out
  fails EACCES as_user "$ALICE" vramctl encode hex f team/out
  fails EACCES as_user "$ALICE" vramctl encode hex f "$WORK/host/out"
  as_user "$ALICE:$STAFF" vramctl encode hex f team/out
  has %u:%g "$ALICE:$STAFF" team/out
  as_user "$ALICE" vramctl encode hex f sticky/out
  fails EPERM as_user "$BOB" vramctl encode base64 f sticky/out
  holds sticky/out 6869
  as_user "$ALICE" vramctl encode base64 f sticky/out
  chmod 600 f
  fails EACCES as_user "$ALICE" vramctl encode hex f sticky/secret
  lists sticky out
}

@test "output: a read-only mount takes none, also after a remount (root)" {
  needs_root
  start 8M
  remount ro
  fails EROFS make_file out
  lists . f
  make_file "$WORK/host/out"
  holds "$WORK/host/out" 6869
}

@test "output: a full volume keeps the old file and gets its room back" {
  for options in cache=auto compress; do
    mount_sized 8M -o "$options"
    genbytes 5M >f
    put old out
    sync f out
    used=$(statistic used_bytes)
    fails ENOSPC vramctl encode base64 f out
    holds out old
    lists . f out
    prints "$used" statistic used_bytes
    unmount_volume
  done
}

@test "output: a cancel leaves nothing" {
  start 64M --dedup
  make_endless
  submit a '{"op":"encode","codec":"hex","input":"endless","output":"out"}'
  eventually prints true status_of a '.done_bytes > 0'
  put 1 "$JOBS/a/cancel"
  ends_as a cancelled
  exits 124 timeout -s INT 0.3 vramctl encode hex endless "$WORK/host/out"
  lists . endless f
  lists "$WORK/host"
  rm endless f
  eventually prints 0 statistic used_bytes
}
