# For tests that make loop devices. Load it after helpers.

# The loop devices must go before the volume.
teardown() {
  local disk status=0
  end_children
  for disk in $(our_disks); do
    losetup --detach "$disk" || status=1
  done
  teardown_volume || status=1
  return "$status"
}

# The loop devices whose files are in this test's folder.
our_disks() {
  grep -lsF "$WORK/" /sys/block/loop*/loop/backing_file | cut -d / -f 4 | sed 's|^|/dev/|' || true
}

detach() {
  losetup --detach "$1"
  eventually prints '' our_disks
}
