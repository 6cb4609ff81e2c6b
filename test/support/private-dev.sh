#!/bin/bash
# Runs a command with a /dev of its own, in which /dev/fuse has the given mode or is absent. The
# devices of the graphics cards stay as they are.
#
#   unshare --mount --propagation private private-dev.sh MODE|none COMMAND...
set -euo pipefail

if [[ /proc/self/ns/mnt -ef /proc/$PPID/ns/mnt ]]; then
  echo "private-dev.sh: run this in a new mount namespace" >&2
  exit 2
fi
exec {old}</dev
mount -t tmpfs -o mode=755,size=1M none /dev
find "/proc/$$/fd/$old/" -maxdepth 1 \( -name 'nvidia*' -o -name dri -o -name kfd \) -exec cp -at /dev {} +
exec {old}<&-
mknod -m 666 /dev/null c 1 3
mknod -m 666 /dev/zero c 1 5
mknod -m 666 /dev/urandom c 1 9
ln -s /proc/self/fd /dev/fd
if [[ $1 != none ]]; then
  mknod -m "$1" /dev/fuse c 10 229
fi
exec "${@:2}"
