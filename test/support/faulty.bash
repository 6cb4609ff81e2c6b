# For tests that run vramfs-faulty; see test/faults/panel.h.

export PYTHONDONTWRITEBYTECODE=1

use_faulty_daemon() {
  install -D "${VRAMFS_TOOLS:-$SOURCE_ROOT/build/release/test/tools}/vramfs-faulty" "$WORK/faulty/vramfs"
  ln -s "$SUITE/bin/vramfs-extract" "$WORK/faulty"
  export PATH=$WORK/faulty:$PATH VRAMFS_FAULT_PANEL=$WORK/panel
  panel
}

# panel [FIELD=VALUE]...
# shellcheck disable=SC2120 # the tests pass them
panel() {
  python3 "$SOURCE_ROOT/test/faults/panel.py" "$VRAMFS_FAULT_PANEL" "$@"
}
