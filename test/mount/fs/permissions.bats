#!/usr/bin/env bats
# Several users on root's mount. All of these need root.

# bats file_tags=quick

load ../../support/helpers

@test "permissions: the mount is open to all, under modes and groups (root)" {
  needs_root
  mount_volume
  has '%a %u %g' '1777 0 0' .
  as_user "$ALICE" sh -c 'echo secret >f && chmod 640 f && mkdir -m 700 d && touch d/inside'
  has %u:%g "$ALICE:$ALICE" f
  fails EACCES as_user "$BOB" cat f
  fails EACCES as_user "$BOB" stat d/inside
  fails EACCES as_user "$BOB" touch d/new
  fails EPERM as_user "$BOB" chmod 666 f
  fails EPERM as_user "$BOB" touch -c -d @5 f
  fails EPERM as_user "$ALICE" chown "$BOB" f
  fails EPERM as_user "$ALICE" chgrp "$STAFF" f
  as_user "$ALICE:$STAFF" chgrp "$STAFF" f
  prints secret as_user "$BOB:$STAFF" cat f
  fails EACCES as_user "$BOB:$STAFF" truncate -c -s 0 f
}

@test "permissions: a sticky directory protects each user's files (root)" {
  needs_root
  mount_volume
  mkdir -m 1777 sticky
  mkdir -m 777 open
  as_user "$ALICE" touch sticky/a open/a
  as_user "$BOB" touch sticky/b
  fails EPERM as_user "$BOB" unlink sticky/a
  fails EPERM as_user "$BOB" fsop rename - sticky/a sticky/c
  fails EPERM as_user "$BOB" fsop rename - sticky/b sticky/a
  as_user "$BOB" unlink open/a
  as_user "$ALICE" unlink sticky/a
}

@test "permissions: a setgid directory passes on its group (root)" {
  needs_root
  mount_volume
  install -d -m 2777 -g "$STAFF" d
  as_user "$ALICE" sh -c 'touch d/f && mkdir d/sub && ln -s f d/link'
  has '%g %a' "$STAFF 644" d/f
  has '%g %a' "$STAFF 2755" d/sub
  has %g "$STAFF" d/link
  as_user "$ALICE" chmod 2755 d/f
  has %a 755 d/f
  as_user "$ALICE:$STAFF" chmod 2755 d/f
  has %a 2755 d/f
}

check_privileges_are_dropped() {
  local change
  for change in 'fsop write f 1 x' 'truncate -s 1 f' 'cp /dev/null f' 'fallocate -l 1M f' \
    'fsop copy source 0 f 0 4' 'dd if=source of=f oflag=append conv=notrunc status=none'; do
    echo "$change"
    printf text | tee source >f
    chmod 6777 f
    # shellcheck disable=SC2086 # a command and its arguments
    as_user "$ALICE" $change
    prints 777 stat -c %a f
    has %a 777 f
  done

  chmod 6777 f
  append x f
  has %a 6777 f
  chown "$ALICE" f
  has %a 777 f

  for change in 'append x f' 'truncate -s 1 f' "chown $BOB f"; do
    chown 0 f
    setcap cap_net_raw=p f
    matches "$(getcap f)" cap_net_raw
    $change
    prints '' getcap f
  done
}

@test "permissions: changing a file drops setuid, setgid and capabilities (root)" {
  needs_root
  mount_volume
  check_privileges_are_dropped
}

@test "permissions: they are dropped on an old kernel too (root)" {
  needs_root
  mount_volume -o basic_fuse
  check_privileges_are_dropped
}

@test "permissions: setuid programs work only with -o suid (root)" {
  needs_root
  for row in "nosuid $BOB" "suid $ALICE"; do
    mount_volume -o "${row% *}"
    install -o "$ALICE" -m 4755 "$(command -v id)" id
    prints "${row#* }" as_user "$BOB" ./id -u
    unmount_volume
  done
}

@test "permissions: an ACL grants access, and stays in step with the mode (root)" {
  needs_root
  mount_volume
  printf text >f
  chmod 600 f
  setfacl -m "u:$ALICE:rw,g:$STAFF:r" f
  has %a 660 f
  as_user "$ALICE" fsop write f 0 n
  prints next as_user "$BOB:$STAFF" cat f
  fails EACCES as_user "$BOB" cat f

  chmod 640 f
  matches "$(getfacl -cn f)" 'mask::r--'
  fails EACCES as_user "$ALICE" fsop write f 0 t
  setfacl -b f
  fails EACCES as_user "$ALICE" cat f
  setfacl --set u::rwx,g::r,o::x f
  has %a 741 f
  prints '' getfattr -m - f
}

@test "permissions: a default ACL is inherited in place of the umask (root)" {
  needs_root
  mount_volume
  mkdir d
  setfacl -d --set "u::rwx,u:$ALICE:rwx,g::rx,o::-" d
  umask 077
  touch d/f
  mkdir d/sub
  has %a 660 d/f
  has %a 770 d/sub
  prints "$(getfacl -cdn d)" getfacl -cdn d/sub
  as_user "$ALICE" touch d/f d/sub/g
  fails EACCES as_user "$BOB" cat d/f
  setfacl -k d
  touch d/plain
  has %a 600 d/plain
}

@test "permissions: trusted xattrs are root's, and user xattrs follow the mode (root)" {
  needs_root
  mount_volume
  touch f
  setfattr -n trusted.a -v 1 f
  setfattr -n user.b -v 2 f
  prints $'# file: f\ntrusted.a\nuser.b' getfattr -m - f
  prints $'# file: f\nuser.b' as_user "$ALICE" getfattr -m - f
  fails EACCES as_user "$ALICE" fsop setxattr - f user.c 3
  fails EPERM as_user "$ALICE" fsop setxattr - f trusted.c 3
}

@test "permissions: a descriptor from before the chmod drops setuid too (root)" {
  needs_root
  mount_volume
  printf text >source
  for change in 'os.posix_fallocate(3, 0, 9)' 'os.copy_file_range(0, 3, 4)' 'os.write(3, b"x")'; do
    printf text >f
    chmod 4755 f
    as_user "$BOB" /usr/bin/python3 -c "import os; $change" 3<>f <source
    has %a 755 f
  done
}

@test "permissions: a running program cannot be truncated, even by a read-only open" {
  mount_volume
  cp "$(command -v sleep)" sleep
  spawn ./sleep "$DEADLINE"
  eventually prints "$MNT/sleep" readlink "/proc/$!/exe"
  refused python3 -c 'import os; os.open("sleep", os.O_RDONLY | os.O_TRUNC)'
  matches "$said" 'Text file busy'
  cmp sleep "$(command -v sleep)"
}
