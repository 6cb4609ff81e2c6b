#!/usr/bin/env bats
# Options, start-up errors and shut-down.

# bats file_tags=quick

load ../../support/helpers

@test "starting: it returns once the mount works, and ends on unmount" {
  # Capturing the output also shows that the daemon lets go of it.
  exits 0 vramfs "$MNT" 16M "${MOUNT_OPTIONS[@]}" 3>&-
  put text "$MNT/f"
  prints fuse.vramfs mount_field 3
  matches "$(mount_field 4)" nosuid,nodev
  pid=$(statistic pid)
  prints / readlink "/proc/$pid/cwd"
  prints "$pid" detached_daemons # which the clean-up of every test relies on
  vramctl fsck "$MNT"
  fusermount3 -u "$MNT"
  eventually has_ended "$pid"
  lists "$MNT"
}

@test "starting: in the background, on a relative path, SIGTERM unmounts" {
  vramfs "../../${SUITE##*/}/${WORK##*/}/mnt" 16M "${MOUNT_OPTIONS[@]}" 3>&-
  pid=$(statistic pid)
  kill -TERM "$pid"
  eventually has_ended "$pid"
  exits 1 is_mounted
}

@test "starting: SIGTERM, SIGINT and SIGHUP end it cleanly, with files open" {
  for signal in TERM INT HUP; do
    mount_sized 16M
    genlog 4M >log
    exec {file}<log {command}<>.vramfs/grep
    echo '-F status log' >&"$command"
    kill -"$signal" "$(statistic pid)"
    cd "$WORK"
    await_daemon
    exec {file}<&- {command}<&-
    exits 1 is_mounted
  done
}

@test "starting: sizes take units and decimals, and round up to 64 KiB" {
  for row in "1 $CHUNK" "65537 $((2 * CHUNK))" "128k $((2 * CHUNK))" "1.5MiB $((24 * CHUNK))" \
    "2mb $((31 * CHUNK))" "0.03125G $((32 * MIB))"; do
    mount_sized "${row% *}"
    prints "${row#* }" statistic total_bytes
    genbytes "${row#* }" >whole
    unmount_volume
  done
}

@test "starting: -o gives the size, the device and the root's mode and owner (root)" {
  needs_root
  start_daemon "$MNT" --foreground -o "size=8M,device=$DEVICE,mode=750,uid=$ALICE,gid=$STAFF" \
    -o allow_other,noexec
  prints $((8 * MIB)) statistic total_bytes
  has '%a %u %g' "750 $ALICE $STAFF" .
  as_user "$ALICE" cp /bin/true t
  fails EACCES as_user "$BOB" ls "$MNT"
  exits 126 env ./t
}

@test "starting: -f stays in the foreground" {
  start_daemon "$MNT" 8M -f "${MOUNT_OPTIONS[@]}"
  prints $((8 * MIB)) statistic total_bytes
  matches "$(<"/proc/$(statistic pid)/status")" "PPid:.$supervisor"$'\n'
}

@test "starting: a device is chosen by index or by part of its name" {
  mount_sized 1M
  name=$(statistic device)
  unmount_volume
  index=$(vramfs --list-devices | grep -F -m 1 "$name" | grep -oE '[0-9]+' | sed -n 1p)
  for choice in "$index" "${name:1:9}"; do
    start_daemon "$MNT" 1M --foreground --device "$choice"
    prints "$name" statistic device
    unmount_volume
  done
}

@test "starting: --help and --version need no driver" {
  export OCL_ICD_VENDORS=$MNT
  matches "$(vramfs --version)" '^vramfs [0-9]+\.[0-9]+'
  help=$(vramfs --help)
  for word in MOUNTPOINT SIZE --device --foreground --fit --cache --list-devices; do
    matches "$help" "$word"
  done
}

@test "starting: bad usage is explained" {
  for size in 0 lots 4X 1.5 4GG '' 0% 101% 99999999999999999999999; do
    refuses_to_start 2 "size '$size'.*(such as|give)" vramfs "$MNT" "$size"
  done
  refuses_to_start 2 'SIZE|size' vramfs "$MNT"
  refuses_to_start 2 no-such-option vramfs "$MNT" 1M --no-such-option
  refuses_to_start 2 no_such_option vramfs "$MNT" 1M -o no_such_option
  refuses_to_start 2 'auto.*none.*full' vramfs "$MNT" 1M --cache sometimes
  refuses_to_start 2 999 vramfs "$MNT" 1M -o mode=999
  refuses_to_start 2 surplus vramfs "$MNT" 1M surplus
}

@test "starting: a bad mount point, device or size for the device is explained" {
  touch file
  refuses_to_start 1 'missing.*mkdir' vramfs "$WORK/missing" 1M
  refuses_to_start 1 'file.*directory' vramfs "$WORK/file" 1M
  refuses_to_start 1 'no-such-card.*--list-devices' vramfs "$MNT" 1M -d no-such-card
  refuses_to_start 1 '100T.*--fit' vramfs "$MNT" 100T -d "$DEVICE"
  refuses_to_start 1 '100T.*--fit' vramfs "$MNT" 100T -d "$DEVICE" --foreground
}

@test "starting: having no OpenCL driver is explained" {
  mkdir no-drivers
  export OCL_ICD_VENDORS=$WORK/no-drivers
  unset OCL_ICD_FILENAMES
  refuses_to_start 1 'OpenCL driver.*install' vramfs "$MNT" 1M
  refuses_to_start 1 'OpenCL driver.*install' vramfs --list-devices
}

@test "starting: a second volume on the same mount point is refused" {
  mount_volume
  put kept f
  exits 1 vramfs "$MNT" 1M -d "$DEVICE"
  matches "$said" 'vramfs mount already'
  holds "$MNT/f" kept
}

@test "starting: SIGTERM after a lazy unmount leaves the next volume there alone" {
  local old_pid old_supervisor
  mount_sized 1M
  old_pid=$(statistic pid) old_supervisor=$supervisor
  spawn sleep "$DEADLINE" # its directory keeps the volume alive
  leave_mount
  unmount -l
  mount_sized 1M
  put kept f
  kill -TERM "$old_pid"
  wait "$old_supervisor"
  holds "$MNT/f" kept
}
