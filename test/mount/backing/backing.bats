#!/usr/bin/env bats
# A volume in front of a folder: what it shows, and that the folder stays the truth.

load ../../support/helpers
load ../../support/faulty
load backing

describe() {
  (cd "$1" && find . -printf '%p %y %m %U:%G %n %s %T@ %l\n' | sort && getfattr -Rhdm- . | sort)
}

# bats test_tags=quick
@test "backing: the mount shows the folder's tree, and every change is in the folder at once" {
  make_folder
  mkdir -p "$FOLDER/a/b"
  genbytes 3M >"$FOLDER/a/b/old"
  mount_backed 1M
  cmp a/b/old "$FOLDER/a/b/old"
  mkdir -m 2750 dir
  echo one >dir/file
  ln dir/file hard
  ln -s dir/file soft
  mkfifo fifo
  setfattr -n user.colour -v blue hard
  setfacl -d -m u:7:rx dir
  touch dir/heir
  touch -d @1000000 hard
  mv a/b moved
  truncate -s 1M moved/old
  fallocate -p -o 4096 -l 8192 moved/old
  cp moved/old copy
  rmdir a
  holds "$FOLDER/hard" 'one\n'
  prints "$(describe "$FOLDER")" describe "$MNT"
  cmp copy "$FOLDER/moved/old"
  all_zeros copy 4096 8192
  equal "$(stat -c %i hard)" "$(stat -c %i dir/file)"
  prints "$(stat -fc '%b %S' "$FOLDER")" stat -fc '%b %S' .
  prints "$FOLDER" statistic backing
}

@test "backing: files that are changed, added or removed in the folder are seen by the next open" {
  mount_backed 8M
  run_python outside.py "$FOLDER"
}

@test "backing: the same on tmpfs, where stores to a mapping set no time (root)" {
  small_disk "$WORK/folder" 16M
  mount_backed 8M
  run_python outside.py "$FOLDER"
}

@test "backing: open files outlive their names, and may be made with no rights" {
  mount_backed 1M
  run_python handles.py "$FOLDER"
}

@test "backing: a listing is whole while its entries are removed" {
  make_folder
  mkdir "$FOLDER/many" "$FOLDER/.vramfs"
  (cd "$FOLDER/many" && seq 6000 | xargs touch)
  mount_backed 1M
  lists . many
  prints 6000 sh -c 'ls -l many | grep -c ^-'
  prints 1 sh -c 'ls .vramfs/chunks/many | grep -cx 5999'
  prints 0 jq .size .vramfs/chunks/many/17
  rm -r many
  lists "$FOLDER" .vramfs
}

@test "backing: it mounts over the folder itself" {
  genbytes 2M | tee "$WORK/wanted" >"$MNT/old"
  mount_sized 1M --backing "$MNT"
  cmp old "$WORK/wanted"
  mkdir dir
  mv old dir/new
  unmount_volume
  cmp "$MNT/dir/new" "$WORK/wanted"
}

@test "backing: kill -9 loses nothing that was written, at any moment" {
  for seed in 1 2 3; do
    mount_backed 1M
    run_python killed.py "$FOLDER" "$(statistic pid)" "$seed"
    leave_mount
    end_daemon 137
    unmount -l
  done
}

@test "backing: SIGTERM writes the stores to a mapping back" {
  mount_backed 1M
  head -c 8192 /dev/zero >file
  leave_mount
  python3 -c 'import mmap, os, sys, time
memory = mmap.mmap(os.open(sys.argv[1], os.O_RDWR), 0)
memory[:5] = b"dirty"
os.kill(int(sys.argv[2]), 15)
while os.path.exists(f"/proc/{sys.argv[2]}"):
    time.sleep(0.02)
os._exit(0)' "$MNT/file" "$(statistic pid)"
  await_daemon
  prints dirty head -c 5 "$FOLDER/file"
}

@test "backing: the folder's errors reach the caller (root)" {
  small_disk "$WORK/folder" 2M
  use_faulty_daemon
  mount_backed 8M
  fails ENOSPC dd if=/dev/urandom of=big bs=1M count=3 status=none
  cmp big "$FOLDER/big"
  rm big
  genlog 1500K >log
  fails ENOSPC vramctl encode hex log hex
  lists "$FOLDER" log
  vramctl evict log
  panel countdown=1 lasting=1 layer=disk
  fails EIO sync log
  fails EIO read_all log
  fails EIO append more log
  fails EIO vramctl grep -c GET log
  fails EIO vramctl fetch log
  panel layer=0
  agrees_with_grep -c GET log
  eventually mount -o remount,ro "$FOLDER"
  fails EROFS append more log
  fails EROFS python3 -c 'open("log", "r+")'
  fails EROFS mkdir dir
}

@test "backing: an append-only file takes appends and nothing else, until it is freed (root)" {
  ext4_disk "$WORK/folder" 16M
  mount_backed 8M
  echo one >log
  chattr +a "$FOLDER/log"
  echo two >>log
  python3 -c 'with open("log", "a+") as f: f.write("three\n")'
  holds log 'one\ntwo\nthree\n'

  exec {appending}>>log
  fails EPERM dd if=/dev/zero of=log bs=1 count=1 conv=notrunc status=none
  fails EPERM python3 -c 'open("log", "r+b", buffering=0).write(b"X")'
  fails EPERM truncate -s 1 log
  echo four >&"$appending"
  chattr -a "$FOLDER/log"
  printf O | dd of=log conv=notrunc status=none
  echo five >&"$appending"
  exec {appending}>&-
  holds "$FOLDER/log" 'One\ntwo\nthree\nfour\nfive\n'
  cmp log "$FOLDER/log"
}

@test "backing: a device that loses its memory costs nothing, and is used again" {
  use_faulty_daemon
  mount_backed 4M --cache none
  genlog 2M | tee log >"$WORK/log"
  await_kernels
  vramctl fetch log
  panel slab=-1 order=wipe slept=3600
  cmp log "$WORK/log"
  agrees_with_grep -c GET log
  eventually prints ok statistic state
  vramctl fetch log
  prints 0 growth cache_misses read_all log
  grep -q 'nothing is lost' "$LOG"
}

@test "backing: after a device has stopped answering, the mount goes on from the folder" {
  use_faulty_daemon
  mount_backed 4M --cache none
  genlog 2M | tee log >"$WORK/log"
  await_kernels
  vramctl fetch log
  panel countdown=1 lasting=1 layer=opencl
  cmp log "$WORK/log"
  echo more | tee -a log >>"$WORK/log"
  cmp log "$WORK/log"
  libcopy log "$WORK/copy"
  cmp "$WORK/copy" "$WORK/log"
  prints degraded statistic state
  panel layer=0
  vramctl reclaim "$MNT"
  agrees_with_xxhsum log
  prints ok statistic state
  kill_daemon
}

@test "backing: options that make no sense with it are refused by name" {
  make_folder
  for option in --image=x --spill=. --resident=1M --pin -omode=700 -ouid=1 -ogid=1 -onr_inodes=9 -ostrictatime; do
    name=${option#-o}
    refuses_to_start 2 "${name%=*}=? makes no sense with --backing" vramfs "$MNT" 1M --backing "$FOLDER" "$option"
  done
  refuses_to_start 2 'trust-times .* add --backing' vramfs "$MNT" 1M --trust-times
  refuses_to_start 1 'absent for --backing: No such' vramfs "$MNT" 1M -d "$DEVICE" --backing absent
  refuses_to_start 1 'lies inside the --backing folder' vramfs "$MNT" 1M -d "$DEVICE" --backing "$WORK"
}

@test "backing: looking at a symlink leaves its access time, and a new one is not taken for the old" {
  mount_backed 1M
  ln -s one "$FOLDER/link"
  touch -h -d @1000000000 "$FOLDER/link"
  has %X 1000000000 link
  has %X 1000000000 "$FOLDER/link"
  for target in one two six ten; do
    rm "$FOLDER/link"
    ln -s "$target" "$FOLDER/link"
    prints "$target" readlink link
  done
}

@test "backing: a directory stays usable from inside when its rename races with lookups" {
  mount_backed 1M
  run_python rename_race.py
}

@test "backing: a write with O_SYNC or O_DSYNC syncs the folder's file, in every cache mode" {
  use_faulty_daemon
  for mode in auto none; do
    mount_backed 1M --cache "$mode"
    for flag in sync dsync; do
      panel countdown=2 layer=disk # the first call is the write
      fails EIO dd if=/dev/zero of=file count=1 oflag="$flag" status=none
      panel layer=0
      has %s 512 "$FOLDER/file"
    done
    unmount_volume
  done
}
