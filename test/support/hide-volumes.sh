#!/bin/bash
# Runs a command in a new mount namespace that has no volumes but those under FOLDER.
#
#   hide-volumes.sh FOLDER COMMAND...
set -euo pipefail

# shellcheck disable=SC2016 # for that shell
exec unshare --mount --propagation private bash -c '
  while read -r _ escaped type _; do
    printf -v path %b "$escaped"
    [[ $type != fuse.vramfs || $path == "$0"/* ]] || umount -cil "$path"
  done <<<"$(</proc/self/mounts)"
  exec "$@"' "$@"
