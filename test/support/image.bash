# For the tests of --image. Load it after helpers.
# shellcheck disable=SC2154 # helpers.bash sets these

image() {
  echo "$WORK/disk/image"
}

# mount_image SIZE [OPTION...]
mount_image() {
  mkdir -p "$WORK/disk"
  mount_sized "$1" --image "$(image)" "${@:2}"
}

# remount_image SIZE [OPTION...]
remount_image() {
  unmount_volume
  mount_image "$@"
}

# Puts the image on a tmpfs of 4 MiB, so that fill_disk can make saves fail.
use_small_disk() {
  small_disk "$WORK/disk" 4M
}

fill_disk() {
  fails ENOSPC dd if=/dev/zero of="$WORK/disk/filler" bs=4K count=2048 status=none
}

# Starts a save, and returns once it is held up. It needs use_faulty_daemon, and end_stall frees it.
begin_stalled_save() {
  stall disk
  spawn vramctl save "$MNT"
  await_stall
}

# refuses_image REGEX [SIZE [OPTION...]]: the mount fails, and the image stays as it was.
refuses_image() {
  local before
  before=$(cksum <"$(image)")
  refuses_to_start 1 "$1" vramfs "$MNT" "${2:-16M}" "${MOUNT_OPTIONS[@]}" --image "$(image)" "${@:3}"
  prints "$before" cksum <"$(image)"
  lists "$WORK/disk" image
}

# saved NAME [IMAGE]: prints that file of the image, using only lz4 and tar.
saved() {
  lz4 -dc "${2:-$(image)}" | tar xO "./$1"
}

# logged REGEX: the daemon's log has such a line, or soon gets one.
logged() {
  eventually grep -aqE "$1" "$LOG"
}

# describe_tree: all that an image keeps of the current directory, but access times.
describe_tree() {
  local -x LC_ALL=C
  find . -printf '%p %y %m %U:%G links=%n mtime=%T@ -> %l\n' | sort
  find . -type f -printf '%p size=%s blocks=%b\n' | sort
  find . -type f -size -8M -print0 | sort -z | xargs -0r sha256sum
  find . \( -type b -o -type c \) -print0 | sort -z | xargs -0r stat -c '%n device=%t:%T'
  find . -print0 | sort -z | xargs -0r getfattr -h -d -m - -e hex --absolute-names
}

# Fills the current directory with every kind of thing that an image holds. Needs root.
make_every_kind() {
  local long
  long=$(printf 'n%.0s' {1..200})
  mkdir -p "dir/$long/$long" empty-dir shared
  genlog 150000 >dir/log
  genbytes 1500 >"dir/$long/$long/$long"
  cp dir/log copy
  : >empty
  ln dir/log hard-link
  ln -s dir/log symlink
  ln -s "/$long/"$'\xff' dangling
  put latin1 $'caf\xe9'
  put unicode $'caf\xc3\xa9 and\na newline'
  put long $'\xe9'"$long"
  mkfifo fifo
  mknod char c 1 3
  mknod block b 259 70000
  fsop write sparse $((3 * CHUNK + 10)) middle
  truncate -s 2M sparse
  fsop write huge $((20 * GIB)) end
  truncate -s 1M all-hole
  put secret locked
  chmod 0 locked
  put program setuid
  chown "$ALICE:3000000000" setuid
  chmod 6755 setuid
  setcap cap_net_raw+p setuid
  chown -h "$BOB:$STAFF" symlink shared
  chmod 3770 shared
  put plain shared/before-the-acl
  setfacl -m "u:$ALICE:rwx,d:g:$STAFF:r-x" shared
  put inherits shared/after-the-acl
  setfacl -m "u:$BOB:r--,m::---" copy
  setfattr -n 'user.a=b%c' -v 0x000a3dff dir/log
  setfattr -n user.empty empty
  setfattr -h -n trusted.link -v yes symlink
  setfattr -n user.root -v here .
  touch -d '1960-02-03 04:05:06.25 UTC' empty
  touch -h -d '2400-01-01 00:00:00.000000001 UTC' symlink
  touch -a -d '2001-02-03 04:05:06.123456789 UTC' fifo
  chown "$ALICE:$STAFF" .
  chmod 2751 .
}
