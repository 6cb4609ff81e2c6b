#!/usr/bin/env bats
# What vramctl unmount tells and asks, and what the owner of uid= may do.

load ../../support/helpers
load ../../support/image

# answering TEXT COMMAND...: runs it on a terminal, and types the text.
answering() {
  script -qec "${*:2}" /dev/null <<<"$1"
}

# bats test_tags=quick
@test "unmount: a busy volume names each process, and --wait outlasts them" {
  mount_image 8M
  cp "$(command -v sleep)" mapper
  cd "$WORK"
  spawn sleep 600 >mnt/log
  spawn mnt/mapper 600
  spawn env -C mnt tail -f /dev/null
  local holders=("${children[@]}")
  eventually prints $'sleep\nmapper\ntail' cat "/proc/${holders[0]}/comm" "/proc/${holders[1]}/comm" \
    "/proc/${holders[2]}/comm"
  refused vramctl unmount mnt
  matches "$said" "  sleep \(pid ${holders[0]}\): open files"$'\n'
  matches "$said" "  mapper \(pid ${holders[1]}\): mappings"$'\n'
  matches "$said" "  tail \(pid ${holders[2]}\): working directory"$'\n'

  refused sh -c 'vramctl unmount --wait mnt >mnt/out'
  matches "$said" 'wait for itself'
  vramctl unmount --wait mnt 2>waiting 3>&- &
  local waiter=$!
  eventually grep -q 'tail (pid' waiting
  echo late >mnt/f
  end_children
  wait "$waiter"
  await_daemon
  prints late saved f
}

@test "unmount: on a terminal it asks before files are lost" {
  mount_sized 8M
  echo text >f
  cd "$WORK"
  for answer in '' n yesterday; do
    exits 1 answering "$answer" vramctl unmount mnt
    matches "$said" 'will be lost.*\[y/N\].*stays mounted'
  done
  echo more >>mnt/f
  answering Y vramctl unmount mnt
  await_daemon
}

@test "unmount: with --wait it asks about an empty volume that a program may yet write to" {
  mount_sized 1M
  cd "$WORK"
  spawn env -C mnt sleep 600
  eventually prints sleep cat "/proc/${children[0]}/comm"
  exits 1 answering n timeout --foreground 20 vramctl unmount --wait mnt
  matches "$said" 'will be lost.*stays mounted'
}

@test "unmount: it does not ask with --yes, --save, an image, no files or no terminal" {
  for words in --yes '--save out.tar' '</dev/null'; do
    mount_sized 1M
    touch f
    cd "$WORK"
    answering n vramctl unmount mnt "$words"
    await_daemon
  done
  mount_sized 1M
  cd "$WORK"
  answering n vramctl unmount mnt
  await_daemon
  mount_image 1M
  touch f
  cd "$WORK"
  answering n vramctl unmount mnt
  await_daemon
}

@test "owner: uid= and gid= take names (root)" {
  needs_root
  mount_sized 1M -o "uid=nobody,gid=$(id -gn nobody)"
  has %u:%g "$(id -u nobody):$(id -g nobody)" .
  for option in uid gid; do
    exits 2 vramfs "$WORK" 1M -o "$option=no-such-name"
    matches "$said" "bad $option 'no-such-name'"
  done
}

# bats test_tags=quick
@test "owner: they manage root's volume, but get neither others' files nor a choice of folder (root)" {
  needs_root
  XDG_CACHE_HOME=$WORK mount_image 16M -o "uid=$ALICE"
  as_user "$ALICE" sh -c 'echo mine >own'
  cd "$WORK"
  install -d -o "$ALICE" home
  as_user "$ALICE" vramctl save mnt home/own.tar
  prints mine tar xOf home/own.tar ./own

  (umask 077 && mkdir mnt/closed && echo secret | tee mnt/closed/f >mnt/private)
  for name in private closed; do
    fails EACCES as_user "$ALICE" vramctl save mnt home/all.tar
    fails EACCES as_user "$ALICE" vramctl unmount mnt --save home/all.tar
    as_user "$ALICE" vramctl save mnt /dev/stdout >streamed || true
    exits 1 grep -a secret <(lz4 -dc streamed)
    as_user "$ALICE" vramctl save mnt
    [[ $name == closed ]] || rm mnt/private
  done
  lists home own.tar
  prints secret saved closed/f

  as_user "$ALICE" vramctl resize mnt 8M
  refused as_user "$ALICE" vramctl release --spill "$WORK/home" mnt
  matches "$said" 'leave out --spill'
  as_user "$ALICE" vramctl release mnt
  prints 0 statistic resident_bytes
  as_user "$ALICE" vramctl reclaim mnt
  refused as_user "$ALICE" vramctl fsck mnt
  for words in 'save mnt' 'resize mnt 4M' 'release mnt' 'reclaim mnt' 'unmount mnt'; do
    # shellcheck disable=SC2086 # several words
    refused as_user "$BOB" vramctl $words
    matches "$said" "only root and the volume's owner"
  done
}

@test "owner: the daemon unmounts for them, but neither a busy mount nor another one (root)" {
  needs_root
  mount_image 8M -o "uid=$ALICE"
  cd "$WORK"
  mkdir bound
  mount --bind mnt bound
  refused as_user "$ALICE" vramctl unmount bound
  umount -i bound
  matches "$said" 'only root may remove it'

  spawn env -C mnt sleep 600
  eventually prints sleep cat "/proc/${children[0]}/comm"
  refused as_user "$ALICE" vramctl unmount mnt
  matches "$said" 'busy.*No process of yours'
  echo last >mnt/f
  end_children
  as_user "$ALICE" vramctl unmount mnt
  exits 1 is_mounted
  await_daemon
  prints last saved f
}

@test "owner: a daemon that is not root's unmounts for them too (root)" {
  needs_root
  mounter=$(id -u nobody) # fusermount3 wants a user with a name
  install -d -o "$mounter" "$MNT" home
  echo user_allow_other >fuse.conf
  export POCL_CACHE_DIR=$WORK/home MNT ALICE DEVICE mounter
  export -f as_user
  timeout -s KILL "$DEADLINE" "${with_private_dev[@]}" 666 bash -eux 3>&- <<'SCRIPT'
    mount --bind fuse.conf /etc/fuse.conf
    as_user "$mounter" vramfs "$MNT" 8M -d "$DEVICE" -o "allow_other,uid=$ALICE"
    sed -n 's/^pid //p' "$MNT/.vramfs/stats" >pid
    as_user "$ALICE" vramctl unmount "$MNT"
    test ! -e "$MNT/.vramfs"
SCRIPT
  eventually has_ended "$(<pid)"
}
