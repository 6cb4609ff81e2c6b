#!/usr/bin/env bats
# Modes, owners, times and extended attributes.

# bats file_tags=quick

load ../../support/helpers

OLD=1000000000.123456789

# is_recent FORMAT PATH
is_recent() {
  between "$(stat --cached=never -c "$1" "$2")" $((EPOCHSECONDS - 300)) $((EPOCHSECONDS + 1))
}

@test "attributes: new files get their mode and the umask" {
  mount_volume
  cp /bin/true t
  ./t
  (
    umask 077
    : >p
    mkdir d
    mkfifo fifo
  )
  has %a 600 p
  has %a 700 d
  has %a 600 fifo
  has %u:%g "$(id -u):$(id -g)" p
  for mode in 0 444 1777 4755 2750 7777; do
    chmod "$mode" p
    has %a "$mode" p
  done
  chmod 644 t
  exits 126 env ./t
}

@test "attributes: chgrp, chown and chmod each change one thing (root)" {
  needs_root
  mount_volume
  touch -d "@$OLD" f
  chown "$ALICE:$ALICE" f
  chgrp "$STAFF" f
  has '%u %g %a %.9Y' "$ALICE $STAFF 644 $OLD" f
  chown 4000000000 f
  chmod 600 f
  has '%u %g %a %.9X %.9Y' "4000000000 $STAFF 600 $OLD $OLD" f
  ln -s f link
  chown -h "$BOB" link
  has %u "$BOB" link
  has %u 4000000000 f
}

@test "attributes: each time is set alone, to the nanosecond" {
  mount_volume
  touch -d "@$OLD" f
  touch -a f
  has %.9Y "$OLD" f
  is_recent %X f
  touch -a -d @5.000000001 f
  touch -m f
  has %.9X 5.000000001 f
  is_recent %Y f
  for time in -86400.000000000 8000000000.999999999; do
    touch -d "@$time" f
    has '%.9X %.9Y' "$time $time" f
  done
  ln -s f link
  touch -h -d "@$OLD" link
  has %.9Y "$OLD" link
}

@test "attributes: changes to contents and entries move mtime" {
  mount_volume
  mkdir d
  printf text >f
  for change in 'append x f' 'truncate -s 1 f' 'put x f' 'fsop allocate - f 0 1M'; do
    touch -d "@$OLD" f
    $change
    is_recent %Y f
  done
  for change in 'touch d/a' 'ln d/a d/b' 'mv d/a d/c' 'mv d/c .' 'rm d/b' 'mkdir d/e'; do
    touch -d "@$OLD" d
    $change
    is_recent %Y d
  done
}

@test "attributes: changes to the inode move ctime and not mtime" {
  mount_volume
  touch -d "@$OLD" f
  for change in 'chmod 600 f' 'ln f g' 'mv g h' 'rm h' 'setfattr -n user.a -v 1 f'; do
    before=$(stat --cached=never -c %.9Z f)
    sleep 0.02
    $change
    after=$(stat --cached=never -c %.9Z f)
    at_least "${after/./}" $((${before/./} + 1))
    has %.9Y "$OLD" f
  done
}

@test "attributes: reading moves atime as the mount options say" {
  # Each row: the option, an atime before the read, and whether the read replaces it.
  recent=$((EPOCHSECONDS + 3600))
  for row in "relatime 5 yes" "relatime $recent no" "strictatime $recent yes" "noatime 5 no"; do
    read -r option atime moves <<<"$row"
    mount_volume -o "$option"
    printf text >f
    touch -a -d "@$atime" f
    holds f text
    if [[ $moves == yes ]]; then
      is_recent %X f
    else
      has %X "$atime" f
    fi
    unmount_volume
  done
}

@test "attributes: xattrs are set, listed, replaced and removed" {
  mount_volume
  touch f
  mkdir d
  fsop setxattr create f user.a one
  fails EEXIST fsop setxattr create f user.a two
  fails ENODATA fsop setxattr replace f user.b two
  fsop setxattr replace f user.a three
  fsop setxattr - f user.empty ''
  setfattr -n user.binary -v 0x00ff00 f
  prints $'# file: f\nuser.a="three"\nuser.binary=0sAP8A\nuser.empty=""' getfattr -d f
  setfattr -x user.a f
  refused getfattr -n user.a f
  refused setfattr -x user.a f
  fails EOPNOTSUPP fsop setxattr - f unknown.a one

  largest=$(printf '%065536d' 7)
  fsop setxattr - d user.large "$largest"
  mv d e
  prints "$largest" getfattr --only-values -n user.large e
}
