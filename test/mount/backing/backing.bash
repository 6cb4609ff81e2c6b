# What the suites of backed volumes share. Load it after helpers.
# shellcheck disable=SC2154 # helpers.bash sets these

# Sets $FOLDER, which a test may then fill.
make_folder() {
  FOLDER=$WORK/folder
  mkdir -p "$FOLDER"
}

# mount_backed SIZE [OPTION...]
mount_backed() {
  make_folder
  mount_sized "$1" --backing "$FOLDER" "${@:2}"
}

# ext4_disk DIR SIZE [OPTION...]: like small_disk, with a fresh ext4, made with these options.
ext4_disk() {
  needs_root
  mkdir -p "$1"
  truncate -s "$2" "$WORK/ext4"
  mkfs.ext4 -q "${@:3}" "$WORK/ext4"
  mount -o loop "$WORK/ext4" "$1"
  other_mounts+=("$1")
}

# resident PATH: prints how many bytes of the file are on the card.
resident() {
  vramctl chunks "$1" | jq .resident_bytes
}

# read_all PATH: past the mount's page cache.
read_all() {
  dd if="$1" of=/dev/null bs=1M iflag=direct status=none
}

# A file that has only just changed is not cached from one open to the next.
let_times_pass() {
  sleep 0.05
}

kill_daemon() {
  leave_mount
  kill -KILL "$(statistic pid)"
  end_daemon 137
  unmount -l
}
