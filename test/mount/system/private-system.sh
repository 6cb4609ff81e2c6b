#!/bin/bash
# Holds a mount namespace in which vramfs is installed for mount(8), FOLDER/fstab is /etc/fstab, and
# no other volume is mounted. It makes FOLDER/ready, and on SIGTERM unmounts what the test left.
#
#   unshare --mount --propagation private private-system.sh FOLDER SECONDS
set -euo pipefail

if [[ /proc/self/ns/mnt -ef /proc/$PPID/ns/mnt ]]; then
  echo "private-system.sh: run this in a new mount namespace" >&2
  exit 2
fi

drop_volumes() {
  local escaped
  findmnt --raw --noheadings --types fuse.vramfs --output TARGET | tac | while read -r escaped; do
    umount --internal-only --lazy --no-canonicalize --no-mtab "$(printf %b "$escaped")" || true
  done || true
}

# All that runs in this namespace was started by the test.
end_all() {
  local process
  drop_volumes
  for process in /proc/[0-9]*; do
    if [[ $process != /proc/$$ && $process/ns/mnt -ef /proc/$$/ns/mnt ]]; then
      kill -KILL "${process#/proc/}" 2>/dev/null || true
    fi
  done
}

mount --no-mtab -t tmpfs -o mode=755,size=1M none /run
drop_volumes
mkdir -m 755 /run/sbin
install /sbin/mount.fuse /run/sbin
ln -s "$(command -v vramfs)" /run/sbin/mount.vramfs
ln -s "$(command -v vramfs)" /run/sbin/umount.fuse.vramfs
ln -s "$(command -v vramfs)" /run/sbin # mount.fuse looks along the default PATH
mount --bind /run/sbin /sbin
touch "$1/fstab"
mount --bind "$1/fstab" /etc/fstab

sleep "$2" &
trap end_all EXIT
touch "$1/ready"
wait
