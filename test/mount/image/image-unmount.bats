#!/usr/bin/env bats
# vramctl save and unmount, saves that fail, and the lock.

load ../../support/helpers
load ../../support/image
load ../../support/faulty

# second_mount_says REGEX: a second mount of the image is refused, with a message that matches.
second_mount_says() {
  mkdir -p "$WORK/second"
  exits 1 timeout -s KILL 60 vramfs "$WORK/second" 1M "${MOUNT_OPTIONS[@]}" --foreground --image "$(image)"
  matches "$said" "$1"
}

# unmount_slowly before|after: unmounts with a save to out.tar, and with slow-umount.c preloaded.
unmount_slowly() {
  cd "$WORK" || return 1
  build_library "$BATS_TEST_DIRNAME/slow-umount.c" slow.so
  LD_PRELOAD=$WORK/slow.so SLOW_UMOUNT=$1 ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 \
    vramctl unmount mnt --save out.tar
}

# The save stalls until descriptor 5 is read.
save_to_unread_pipe() {
  mkfifo "$WORK/pipe"
  exec 4<>"$WORK/pipe"
  spawn vramctl save . "$WORK/pipe"
  exec 5<"$WORK/pipe"
  eventually read -rt 0 -u 5
  exec 4>&-
}

@test "save: to the image, to a file in each format, and to nowhere" {
  mount_image 16M
  genlog 200K >log
  echo private >locked
  chmod 0 locked
  prints "$(image)" jq -r .image <(vramctl save --json .)
  prints 1 statistic image_saves
  prints private saved locked
  local ending
  for ending in tar tar.gz tar.zst TAR.LZ4; do
    vramctl save "$MNT" "$WORK/out.$ending"
    bsdtar xOf "$WORK/out.$ending" ./log | cmp - log
    has %a 600 "$WORK/out.$ending"
  done
  vramctl save . - | lz4 -d | tar xO ./log | cmp - log
  vramctl save . "$WORK/copy"
  prints 1 statistic image_saves
  refused vramctl save . inside.tar
  matches "$said" 'inside the volume itself'
  fails ENOENT vramctl save . "$WORK/missing/out"
  exits 2 vramctl save . a b
  unmount_volume

  mount_sized 16M --image "$WORK/copy"
  genlog 200K | cmp - log
  unmount_volume
  mount_sized 1M
  refused vramctl save .
  matches "$said" 'without --image'
}

@test "save: a stalled one is not stopped by a writer that needs its room, and keeps its moment" {
  mount_sized 32M
  fill_volume full
  cp full "$WORK/before"
  save_to_unread_pipe
  genbytes 8M >"$WORK/new"
  spawn dd if="$WORK/new" of=full bs=1M conv=notrunc status=none
  sleep 2 # any other job would have been stopped by now
  saved full /dev/stdin <&5 | cmp - "$WORK/before"
  await_children
  cmp -n 8M full <(genbytes 8M)
  prints $((32 * MIB)) statistic used_bytes
}

@test "save: jobs that wait for its room leave it a workspace, and one for other jobs" {
  mount_sized 32M
  genbytes 64K >small
  vramctl encode base64 small warm
  await_kernels
  fill_volume full
  save_to_unread_pipe
  rm full
  for name in one two three; do
    spawn vramctl encode base64 small "$name"
  done
  sleep 2 # for them to find the volume full
  prints $'small\nwarm' ls
  exits 1 vramctl grep -q 'no such text' warm
  saved small /dev/stdin <&5 | cmp - small
  await_children
  for name in one two three; do
    cmp warm "$name"
  done
}

# bats test_tags=quick
@test "unmount: --save writes the file, and a busy volume stays mounted and writable" {
  mount_sized 16M
  mkdir dir
  echo one >dir/f
  refused vramctl unmount "$MNT" --save "$WORK/out.zip"
  matches "$said" 'busy: .*\(pid [0-9]+\): working directory'
  cd "$WORK"
  exec 4>>mnt/dir/f
  refused vramctl unmount mnt --save out.zip
  matches "$said" 'busy: files are open'
  echo two >&4
  exec 4<mnt/dir
  refused vramctl unmount mnt --save out.zip
  matches "$said" 'cannot unmount .*busy'
  echo three >>mnt/dir/f
  exec 4<&-
  refused vramctl unmount mnt/dir
  matches "$said" 'not a mount point'
  fails ENOSPC vramctl unmount mnt --save /dev/full
  echo four >>mnt/dir/f
  vramctl unmount mnt --save out.zip
  exits 1 is_mounted
  await_daemon
  prints $'one\ntwo\nthree\nfour' unzip -p out.zip dir/f
}

@test "unmount: no write that succeeded is missing" {
  mount_image 64M
  genbytes 8M >bulk
  mkdir dir
  cd "$WORK"
  # shellcheck disable=SC2016 # for that shell
  spawn bash -c 'for ((i = 1; i < 100000; i++)); do
    echo $i >mnt/dir/$i || break; echo $i >>acknowledged; sleep 0.001; done 2>/dev/null'
  eventually test -s acknowledged
  vramctl unmount mnt --save out.tar
  await_children
  await_daemon
  # shellcheck disable=SC2016 # for awk
  local members='/^\.\/dir\/[0-9]/ { print substr($0, 7) }'
  prints '' comm -23 <(sort acknowledged) <(tar tf out.tar | awk "$members" | sort)
  prints "$(tail -n 1 acknowledged)" saved "dir/$(tail -n 1 acknowledged)"
  lists disk image
}

@test "unmount: a kernel that is slow to forget the files is no failure (root)" {
  needs_root
  mount_sized 16M
  echo text >f
  unmount_slowly after
  await_daemon
  prints text tar xOf out.tar ./f
}

@test "unmount: it says so if the mount outlasted the seal (root)" {
  needs_root
  mount_sized 16M
  cd "$WORK"
  refused unmount_slowly before
  matches "$said" 'unmounted, but .* writable again'
  await_daemon
}

@test "unmount: saving and unmounting are for root and the owner (root)" {
  needs_root
  mount_image 1M
  cd "$WORK"
  refused as_user "$ALICE" vramctl save mnt
  matches "$said" "only root and the volume's owner"
  refused as_user "$ALICE" vramctl save mnt reports/stolen.tar
  matches "$said" "only root and the volume's owner"
  refused as_user "$ALICE" vramctl unmount mnt
  matches "$said" "only root and the volume's owner"
  lists reports
  touch mnt/still-writable
}

@test "unmount: on a full disk it stays mounted; after umount it holds the lock and retries (root)" {
  use_small_disk
  mount_image 16M
  local pid
  pid=$(statistic pid)
  echo old >f
  vramctl save .
  cd "$WORK"
  echo new >mnt/f
  fill_disk
  fails ENOSPC vramctl unmount mnt
  prints 'No space left on device' statistic image_error
  prints old saved f
  echo newer >mnt/f

  unmount
  logged 'cannot save image .*No space left on device'
  second_mount_says "pid $pid, has failed to save"
  kill "$pid"
  sleep 0.2
  exits 1 has_ended "$pid"
  prints old saved f
  rm disk/filler
  end_daemon 0
  prints newer saved f
  lists disk image
}

@test "image: a periodic save that fails is logged once and tried again (root)" {
  use_small_disk
  mount_image 16M --save-every 50ms
  fill_disk
  echo new >f
  logged 'cannot save image'
  sleep 0.3
  rm "$WORK/disk/filler"
  eventually prints new saved f
  logged 'saved after all'
  prints 1 grep -c 'cannot save' "$LOG"
  prints none statistic image_error
  cd "$WORK"
  vramctl unmount mnt
  end_daemon 0
}

@test "image: a second mount is refused by pid, and the next one waits for the save" {
  mount_image 64M
  ln -s disk/image "$WORK/link"
  second_mount_says "in use by the mount with pid $(statistic pid):"
  genbytes 24M >bulk
  leave_mount
  unmount
  local first=$supervisor
  LOG=$WORK/next.log
  mount_sized 64M --image link
  wait "$first"
  genbytes 24M | cmp - bulk
  echo more >f
  unmount_volume
  prints more saved f
  prints disk/image readlink link
}

@test "save: the image of another mount is not replaced" {
  mount_sized 1M
  mkdir "$WORK/disk"
  spawn python3 -c '
import fcntl, sys, time
with open(sys.argv[1] + ".lock", "w") as lock:
    fcntl.lockf(lock, fcntl.LOCK_EX, 2)
    open(sys.argv[1], "w").close()
    time.sleep(60)' "$(image)"
  eventually test -e "$(image)"
  refused vramctl save . "$(image)"
  matches "$said" "image of the mount with pid ${children[0]}"
  has %s 0 "$(image)"
}

@test "save: the volume's own image is left to the daemon" {
  mount_image 1M
  echo one >f
  vramctl save .
  ln -s disk/image "$WORK/link.zip"
  refused vramctl save . "$WORK/link.zip"
  matches "$said" 'own image'
  prints one saved f
}

@test "image: one on a disk that came after the mount is kept, not replaced" {
  mount_image 1M
  echo precious >f
  unmount_volume
  mv disk late
  mount_image 1M
  echo new >f
  mv "$WORK/disk" "$WORK/covered"
  mv "$WORK/late" "$WORK/disk"
  vramctl save .
  vramctl save .
  logged 'it is kept as'
  prints new saved f
  local kept=("$(image)".kept*)
  equal "${#kept[@]}" 1
  prints precious saved f "${kept[0]}"
}

@test "save: writers wait for the room that it holds" {
  use_faulty_daemon
  mount_image 32M
  fill_volume full
  cp full "$WORK/before"
  begin_stalled_save
  genbytes 32M >"$WORK/new"
  spawn dd if="$WORK/new" of=full bs=1M conv=notrunc status=none
  sleep 2 # any other job would have been stopped by now
  prints $((32 * MIB)) statistic used_bytes
  end_stall
  await_children
  prints 1 statistic image_saves
  prints none statistic image_error
  prints 1 panel saves_begun
  saved full | cmp - "$WORK/before"
  cmp full "$WORK/new"
}

@test "save: --save-every keeps up with a writer that overwrites a full volume" {
  mount_image 16M --save-every 100ms
  fill_volume full
  for ((turn = 0; $(statistic image_saves) < 3; turn++)); do
    between "$turn" 0 20000
    genbytes 64K "$turn" | dd of=full bs=64K seek=$((turn * 37 % 256)) conv=notrunc status=none
    prints none statistic image_error
  done
}
