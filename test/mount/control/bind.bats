#!/usr/bin/env bats
# vramctl and the library in bind mounts of a volume's folders, and unmounting with several mounts.

load ../../support/helpers
load ../../support/image

LIBRARY=$VRAMFS_TOOLS/../../lib/libvramfs.so.0
PACKAGE=$SOURCE_ROOT/python

# bind_folder FOLDER: bind-mounts it at $BOUND, until unbind.
bind_folder() {
  needs_root
  BOUND="$WORK/bound here"
  mkdir -p "$BOUND"
  mount --bind "$1" "$BOUND"
  other_mounts+=("$BOUND")
}

unbind() {
  cd "$WORK" || return 1
  eventually umount "$BOUND"
  other_mounts=()
}

# contained COMMAND...: runs it in $BOUND, in a mount namespace that has no other mount of the volume.
contained() {
  # shellcheck disable=SC2016 # for the inner shell
  unshare --mount --propagation private \
    sh -c 'cd "$2" && umount -l "$1" && shift 2 && exec "$@"' sh "$MNT" "$BOUND" "$@"
}

@test "bind: every command and library call works in a container that has only a folder (root)" {
  mount_image 16M
  mkdir -p a/folder/sub a/folder/.vramfs
  echo outside >log
  genlog 200K >a/folder/log
  touch a/folder/.vramfs/ctl
  bind_folder a/folder
  mv a moved
  cd moved/folder

  prints "$(grep -c timeout log)" contained vramctl grep -c timeout log
  prints "$(xxh3 "$BOUND/sub/../log")" contained vramctl hash "$BOUND/sub/../log"
  contained vramctl encode base64 log sub/text
  base64 -d sub/text | cmp - log
  contained vramctl decode base64 sub/text back
  cmp back log
  contained vramctl archive all.tar log sub
  prints "$DEVICE" jq -r .ran_on <(contained vramctl extract --json all.tar -C out/new)
  cmp out/new/log log
  prints $((200 * KIB)) jq .size <(contained vramctl chunks log)
  prints "$BOUND" jq -r .mount <(contained vramctl top --json sub)
  contained vramctl resize . 20M
  prints $((20 * MIB)) jq .total_bytes <(contained vramctl stats --json .)
  contained vramctl jobs .
  contained vramctl fsck .
  contained vramctl save .
  prints outside saved log

  prints "$(sha256sum log)"$'\n1' contained libsearch hash 0 0 sha256 log
  prints "$(grep -c timeout log)" tail -n 1 <(contained libsearch grep 0 0 timeout log)
  prints "shared $(md5sum <log | cut -c 1-32)" contained env PYTHONPATH="$PACKAGE" \
    VRAMFS_LIBRARY="$LIBRARY" python3 -Bc 'import vramfs
vramfs.read("log")
print(vramfs.last_transfer().path, vramfs.hash("log", "md5")["log"])'
  lists "$MNT" log moved
  unbind
}

@test "bind: rights count from the folder down, and nothing outside it can be had (root)" {
  mount_volume
  mkdir -p closed/folder
  echo secret >secret
  echo open >closed/folder/open
  echo private >closed/folder/private
  chmod 600 closed/folder/private
  chmod 700 closed
  ln -s ../../secret closed/folder/link
  bind_folder closed/folder
  prints open as_user "$ALICE" vramctl grep . "$BOUND/open"
  fails EACCES as_user "$ALICE" vramctl grep . "$BOUND/private"
  fails EACCES as_user "$ALICE" vramctl encode hex "$BOUND/open" "$BOUND/new"
  fails ENOENT contained vramctl grep . link

  # vramctl resolves its paths first, so only another client can send these.
  cat >"$WORK/ask.py" <<'PYTHON'
import fcntl, os, struct, sys
words = b".\0name\0"
message = struct.pack("III", 2, len(words), 0) + b"grep\0" + words
message += struct.pack("i", 0) + os.fsencode(sys.argv[1]) + b"\0"
ctl = os.open(".vramfs-control." * 16, os.O_RDONLY)
fcntl.ioctl(ctl, 1 << 30 | len(message) << 16 | ord("V") << 8 | 0xC1, message)
print(os.read(ctl, 4096))
PYTHON
  matches "$(contained python3 "$WORK/ask.py" /open)" 'open\\n'
  for path in ../../secret link; do
    matches "$(contained python3 "$WORK/ask.py" "$path")" 'leads out of the mount'
  done

  exits 1 contained vramctl save . "$WORK/all.tar"
  matches "$said" 'shows only a folder'
  vramctl save "$BOUND" "$WORK/all.tar"
  prints secret tar xOf "$WORK/all.tar" ./secret
  exits 1 vramctl save "$MNT" "$BOUND/all.tar"
  matches "$said" 'inside the volume itself'
  unbind
}

@test "bind: a folder or a file that is mounted over another of the volume is not taken for it (root)" {
  needs_root
  mount_volume
  mkdir upper lower
  for name in upper/f lower/f top covered; do
    echo "$name" >"$name"
  done
  mount --bind upper lower
  mount --bind top covered
  other_mounts+=("$MNT/lower" "$MNT/covered")
  agrees_with_grep . top lower/f upper/f
  agrees_with_grep . top covered
  exits 2 vramctl grep --json . top covered
  matches "$said" 'covered: a file that is bind-mounted by itself'
  umount lower covered
  other_mounts=()
}

@test "bind: unmount names the mounts that keep the daemon (root)" {
  mount_image 8M
  mkdir folder
  bind_folder folder
  cd "$WORK"
  exec {fd}>mnt/open
  exits 0 vramctl unmount "$BOUND"
  other_mounts=()
  matches "$said" "still mounted at $MNT;"
  echo writable >&"$fd"
  exec {fd}>&-

  bind_folder mnt/folder
  exits 0 vramctl unmount mnt
  matches "$said" "still mounted at '$BOUND';"
  exits 1 is_mounted
  prints writable saved open
  unbind
  await_daemon
}

@test "bind: a folder that stays mounted can be written to and unmounted at once (root)" {
  mount_image 8M
  mkdir folder
  bind_folder folder
  cd "$WORK"
  exits 0 vramctl unmount mnt
  echo later >"$BOUND/f"
  exits 0 vramctl unmount "$BOUND"
  other_mounts=()
  await_daemon
  prints later saved folder/f
}

@test "bind: unmounting the last folder saves, and ends the daemon (root)" {
  mount_image 8M
  mkdir folder
  bind_folder folder
  cd "$WORK"
  unmount
  echo last >"$BOUND/f"
  exits 0 vramctl unmount "$BOUND"
  other_mounts=()
  await_daemon
  equal "$said" ''
  prints last saved folder/f
}

@test "bind: unmount names a mount namespace that keeps the daemon (root)" {
  needs_root
  mount_volume
  cd "$WORK"
  spawn unshare --mount --propagation private sh -c 'touch ready && exec sleep 60'
  eventually test -e ready
  exits 0 vramctl unmount mnt
  matches "$said" "still mounted at /proc/[0-9]+/root$MNT; .* mount namespace"
  end_children
  await_daemon
}

@test "bind: a dead mount is named as such, with its cure" {
  mount_volume
  touch f
  cd "$WORK"
  kill -KILL "$(statistic pid)"
  end_daemon 137
  for words in 'save mnt' 'hash mnt/f' 'top mnt'; do
    # shellcheck disable=SC2086 # several words
    exits 1 vramctl $words
    matches "$said" "daemon has ended .* 'fusermount3 -u'"
  done
  fusermount3 -u mnt
}
