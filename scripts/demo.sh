#!/bin/bash
# Installs what is missing, builds, mounts a volume, greps and hashes a log in it, and unmounts.
#
#   scripts/demo.sh [VOLUME_SIZE [LOG_SIZE]]        default: 512M and 128M
set -euo pipefail
cd "$(dirname "$0")/.."

volume_size=${1:-512M}
log_size=${2:-128M}
genlog=build/release/test/tools/genlog

scripts/setup.sh demo
make -s -j"$(nproc)" all "$genlog"

work=$(mktemp -d "${TMPDIR:-/tmp}/vramfs-demo.XXXXXX")
mnt=$work/vram
log=$mnt/logs/app.log

clean_up() {
  if grep -qF " $mnt " /proc/self/mounts; then
    fusermount3 -uz "$mnt"
  fi
  rm -rf --one-file-system "$work"
}
trap clean_up EXIT

# Prints a command and runs it, keeping its output in $output.
show() {
  printf '\n$ %s\n' "$*"
  output=$("$@")
  [[ -z $output ]] || echo "$output"
}

# check WHO ANSWER: the output of the last command shown starts with the reference's answer.
check() {
  if [[ ${output%% *} != "$2" ]]; then
    echo "demo: $1 gives $2 instead" >&2
    exit 1
  fi
  echo "  (the same as $1 gives for the original)"
}

mkdir "$mnt" "$work/logs"
"$genlog" "$log_size" >"$work/logs/app.log"

show bin/vramfs --list-devices
show bin/vramfs "$mnt" "$volume_size"
show cp -a "$work/logs" "$mnt/"
show cat "$mnt/.vramfs/stats"

show bin/vramctl grep -Fc timeout "$log"
check 'GNU grep' "$(grep -Fc timeout "$work/logs/app.log")"
show bin/vramctl hash "$log"
check xxhsum "$(xxhsum -H3 --tag <"$work/logs/app.log" | awk '{ print $NF }')"

printf '\n# A copy inside the mount shares its chunks: used_bytes stays as it was.'
show cp "$log" "$mnt/copy.log"
show grep -E '^(used_bytes|logical_bytes|bytes_from_device|kernel_launches) ' "$mnt/.vramfs/stats"

show bin/vramctl fsck "$mnt"
show fusermount3 -u "$mnt"
