# For tests that inject faults into the daemon; see faults/panel.h. Load it after helpers.
# shellcheck disable=SC2154 # helpers.bash sets these

# From here on `vramfs` is vramfs-faulty, in the folder $FAULTY, with a zeroed panel. Any user may
# run it.
use_faulty_daemon() {
  FAULTY=$WORK/faulty
  install -D "$SUITE/bin/vramfs-faulty" "$FAULTY/vramfs"
  ln -sf "$SUITE/bin/vramfs-extract" "$FAULTY"
  export PATH=$FAULTY:$PATH VRAMFS_FAULT_PANEL=$WORK/panel
  install -m 666 /dev/null "$VRAMFS_FAULT_PANEL"
  panel stall=none # which also gives the file its size
}

# panel [FIELD=VALUE | FIELD]...: sets or prints each field, in the order given.
panel() {
  python3 -IS "$SUPPORT/faults/panel.py" "$VRAMFS_FAULT_PANEL" "$@"
}

# stall disk|read|write|copy: has the daemon hold that up, until end_stall.
stall() {
  panel stalled=0 "stall=$1"
}

await_stall() {
  eventually prints 1 panel stalled
}

end_stall() {
  panel stall=none
}
