# For the tests of list and of leaving out MOUNT. Load it after helpers.

# alone COMMAND...: runs it in a mount namespace that has no volumes but this test's.
alone() {
  "$SUPPORT/hide-volumes.sh" "$WORK" "$@"
}

# listed FILTER [MOUNT]: applies a filter of jq to what `list` says of that mount.
listed() {
  vramctl list --json | jq -r --arg mount "${2:-$MNT}" ".volumes[] | select(.mount == \$mount) | $1"
}

# Puts a stand-in for systemctl on the PATH.
use_stand_in() {
  export HOME=$WORK/home MANAGER=$WORK/manager PATH=$WORK/stand-in:$PATH
  mkdir "$HOME" "$MANAGER"
  install -D "$SOURCE_ROOT/test/mount/everyday/systemctl.py" stand-in/systemctl
  sed "s|@BINDIR@|$SUITE/bin|" "$SOURCE_ROOT/packaging/systemd/user/vramfs@.service.in" \
    >"$MANAGER/vramfs@.service"
}

# stop_unit UNIT
stop_unit() {
  systemctl --user stop "$1"
  local limit=$((SECONDS + DEADLINE)) # a first save has kernels to compile
  until has_ended "$(<"$MANAGER/$1.pid")"; do
    ((SECONDS < limit)) || fail 'the daemon did not end' || return 1
    sleep 0.05
  done
}
