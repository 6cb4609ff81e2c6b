#!/bin/bash
# Fills PoCL's cache in FOLDER with the kernels that saving and loading use, for the guest's
# processor. Compiling them under emulation would take most of a run.
#
#   test/vm/kernels.sh BIN FOLDER
set -euo pipefail

mkdir -p "$2"
POCL_CACHE_DIR=$(realpath "$2")
export POCL_CACHE_DIR POCL_KERNELLIB_NAME=sse2 POCL_MAX_PTHREAD_COUNT=1
scratch=$(mktemp -d)
trap 'fusermount3 -quz "$scratch/mnt" 2>/dev/null || true; rm -rf --one-file-system "$scratch"' EXIT
mkdir "$scratch/mnt"

for name in saved loaded; do
  said=$(timeout 240 "$1/vramfs" "$scratch/mnt" 64M -d cpu --image "$scratch/image" 2>&1) || {
    echo "$said" >&2
    exit 1
  }
  head -c 8M /dev/urandom >"$scratch/mnt/$name"
  seq 100000 >"$scratch/mnt/$name.txt"
  timeout 240 "$1/vramctl" unmount "$scratch/mnt" >/dev/null
done
