#!/usr/bin/env bats
# On a backed volume nobody gets more than their own rights, and the daemon stays in the folder.

load ../../support/helpers
load backing

@test "backing rights: files belong to their makers, and the folder's modes and ACLs hold (root)" {
  needs_root
  mount_backed 4M
  install -d -m 1777 "$FOLDER/all"
  install -d -m 2770 -g "$STAFF" "$FOLDER/staff"
  as_user "$ALICE" sh -c 'umask 027; echo secret >all/mine; mkdir all/dir; ln -s mine all/link'
  prints "$ALICE:$ALICE 640" stat -c '%u:%g %a' "$FOLDER/all/mine"
  has %u "$ALICE" "$FOLDER/all/link"
  as_user "$ALICE:$STAFF" touch staff/new
  has %u:%g "$ALICE:$STAFF" "$FOLDER/staff/new"
  vramctl fetch all/mine
  for command in cat 'vramctl grep secret' 'vramctl fetch' 'vramctl evict' 'vramctl hash'; do
    # shellcheck disable=SC2086 # several words
    fails EACCES as_user "$BOB" $command all/mine
  done
  fails EPERM as_user "$BOB" rm -f all/mine
  fails EPERM as_user "$BOB" chmod 666 all/mine
  fails EACCES as_user "$BOB" touch staff/other
  fails EACCES as_user "$BOB" vramctl grep -r secret all/dir
  setfacl -m "u:$BOB:r" "$FOLDER/all/mine"
  prints secret as_user "$BOB" cat all/mine
  prints secret as_user "$BOB" vramctl grep secret all/mine
  fails EPERM as_user "$BOB" vramctl encode hex all/mine all/mine
  as_user "$BOB" vramctl encode hex all/mine all/hex
  has %u "$BOB" "$FOLDER/all/hex"
  setfacl -b "$FOLDER/all/mine"
  fails EACCES as_user "$BOB" cat all/mine
  lists "$FOLDER/all" dir hex link mine
}

@test "backing rights: a write clears setuid, and a program needs no right to read (root)" {
  needs_root
  mount_backed 4M
  install -m 4777 /dev/null "$FOLDER/setuid"
  as_user "$ALICE" sh -c 'echo more >>setuid'
  has %a 777 "$FOLDER/setuid"
  install -m 711 /bin/true "$FOLDER/program"
  as_user "$ALICE" ./program
  fails EACCES as_user "$ALICE" cat program
}

@test "backing rights: only its keeper or root evicts a kept file, and only root releases (root)" {
  needs_root
  mount_backed 4M
  genbytes 1M >"$FOLDER/file"
  as_user "$ALICE" vramctl fetch --keep file
  fails EACCES as_user "$BOB" vramctl evict file
  for command in release reclaim; do
    refused as_user "$ALICE" vramctl "$command" "$MNT"
    matches "$said" "only root and the volume's owner"
  done
  prints "$MIB" resident file
  as_user "$ALICE" vramctl evict file
  prints 0 resident file
}

@test "backing rights: a directory that has left the folder, or become a symlink, is out of reach" {
  mount_backed 4M
  mkdir "$WORK/outside" dir
  echo private >"$WORK/outside/secret"
  cd dir
  mv "$FOLDER/dir" "$WORK/outside/dir"
  refused touch escaped
  ln -s "$WORK/outside" "$FOLDER/dir"
  refused cat secret
  refused touch escaped
  cd "$MNT"
  refused vramctl grep --json -r private "$MNT/dir/" # or the system's grep would follow the link
  exits 1 vramctl grep -r private .
  refused vramctl fetch .
  lists "$WORK/outside" dir secret
  lists "$WORK/outside/dir"
}

@test "backing rights: swapping a directory and a symlink never leads outside" {
  mount_backed 4M
  mkdir "$WORK/outside"
  echo private >"$WORK/outside/file"
  run_python swap_race.py "$FOLDER" "$WORK/outside"
  lists "$WORK/outside" file
}

@test "backing rights: the volume, mounted again inside its folder, is not entered (root)" {
  needs_root
  mount_backed 4M
  mkdir again
  mount --bind "$MNT" "$FOLDER/again"
  fails ELOOP ls again/
  umount "$FOLDER/again"
}

@test "backing rights: a file that gets a deleted one's inode number is not taken for it (root)" {
  ext4_disk "$WORK/folder" 128M -b 4096
  mount_backed 1M
  run_python reuse.py "$FOLDER"
}

@test "backing rights: writing beside root gives no right to the disk's reserve (root)" {
  ext4_disk "$WORK/folder" 16M -m 50
  mount_backed 1M
  install -m 666 /dev/null log
  exec {held}>>log
  fails ENOSPC as_user "$ALICE" dd if=/dev/zero of=log bs=1M count=10 status=none
  exec {held}>&-
  between "$(stat -c %s log)" "$MIB" $((8 * MIB))
}

@test "backing rights: a file that gets another owner or more writers shares no chunks (root)" {
  needs_root
  make_folder
  genbytes 1M | (cd "$FOLDER" && umask 022 && tee secret given opened >narrowed)
  let_times_pass
  mount_backed 16M --dedup
  fetch_all() {
    vramctl fetch .
    eventually prints 0 statistic unsettled_bytes
    prints "$1" statistic used_bytes
  }
  fetch_all "$MIB"
  chmod 600 narrowed
  prints "$MIB" resident narrowed
  chown "$ALICE" given
  fetch_all $((2 * MIB))
  chmod g+w opened
  fetch_all $((3 * MIB))
}
