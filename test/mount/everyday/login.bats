#!/usr/bin/env bats
# vramctl enable and disable, with a stand-in for systemctl. test/vm/login.bats has the real one.

load ../../support/helpers
load ../../support/image
load everyday

nothing_is_enabled() {
  prints '' find "$HOME" "$MANAGER" -name '*.args' -o -name '*.enabled'
}

# bats test_tags=quick
@test "login: paths of any bytes survive, and disable leaves the volume mounted" {
  use_stand_in
  local odd=$'a b,"c\'%i$HOME\\\n\xff' unit
  mkdir -p "$odd/spill"
  cd "$odd"
  unit=$(vramctl enable --json .v-1 8M "${MOUNT_OPTIONS[@]}" -o image=image,noexec --spill spill |
    jq -r .unit)
  prints "$unit" systemd-escape --path --template vramfs@.service "$PWD/.v-1"
  test -e "$MANAGER/$unit.enabled"
  echo text >.v-1/f
  stop_unit "$unit"
  prints text saved f image

  systemctl --user start "$unit"
  holds .v-1/f 'text\n'
  grep -aq "/.v-1 fuse.vramfs .*noexec" /proc/self/mounts
  vramctl disable .v-1/
  nothing_is_enabled
  holds .v-1/f 'text\n'
  refused vramctl disable .v-1
  matches "$said" 'not mounted at login'
  stop_unit "$unit"
}

@test "login: a failure gives the daemon's reason, and leaves things as they were" {
  use_stand_in
  exits 2 vramctl enable mnt 8M --no-such-option
  matches "$said" "unknown option '--no-such-option'"
  exits 2 vramctl enable mnt
  exits 2 vramctl enable mnt --check
  exits 1 vramctl enable new 8M --image $'absent\xff/image'
  matches "$said" "^enable: cannot use image $WORK/absent\?/image: No such file"
  nothing_is_enabled
  exits 1 test -e new

  vramctl enable mnt 8M "${MOUNT_OPTIONS[@]}"
  prints true listed .at_login
  vramctl unmount mnt
  prints stopped listed .state
  vramctl enable mnt
  prints $((8 * MIB)) listed .total_bytes
  vramctl unmount mnt
  cp -r "$HOME/.config" before
  exits 1 vramctl enable mnt 4M -d no-such-device
  diff -r before "$HOME/.config"
  compgen -G "$MANAGER/*.enabled"
}

@test "login: enable waits for a daemon that has outlived its mount, or refuses (root)" {
  needs_root
  use_stand_in
  vramctl enable mnt 8M "${MOUNT_OPTIONS[@]}" --image image
  mkdir other
  mount --bind mnt other
  vramctl unmount mnt
  exits 1 vramctl enable mnt
  matches "$said" 'the last daemon of .*/mnt has not ended'
  echo text >other/f

  spawn vramctl enable mnt
  sleep 0.5
  vramctl unmount other
  await_children
  holds mnt/f 'text\n'
  vramctl unmount mnt
}

@test "login: it warns when the volume hides files" {
  use_stand_in
  touch mnt/profile
  exits 0 vramctl enable mnt 1M "${MOUNT_OPTIONS[@]}"
  matches "$said" 'warning: the volume hides the files'
  vramctl unmount mnt
  exits 0 vramctl enable mnt 1M "${MOUNT_OPTIONS[@]}" --backing mnt
  vramctl unmount mnt
  [[ $said != *hides* ]]
}

@test "login: it says when there is no user manager, or no unit" {
  use_stand_in
  MANAGER=$WORK/absent exits 1 vramctl enable mnt 8M
  matches "$said" 'no systemd user manager .*Failed to connect to bus'
  exits 1 env PATH="$SUITE/bin" vramctl enable mnt 8M
  matches "$said" 'no systemd user manager .*cannot run systemctl'
  rm "$MANAGER/vramfs@.service"
  exits 1 vramctl enable mnt 8M
  matches "$said" 'does not know the user unit'
  nothing_is_enabled
}

@test "login: long paths get units of their own, and a start removes a dead mount" {
  use_stand_in
  local long units=() name
  long=$(printf 'é%.0s' {1..60})
  for name in 1 2; do
    units+=("$(vramctl enable --json "$long$name" 1M "${MOUNT_OPTIONS[@]}" | jq -r .unit)")
    test -e "$long$name/.vramfs/stats"
  done
  kill -KILL "$(<"$MANAGER/${units[0]}.pid")"
  eventually prints dead listed .state "$WORK/${long}1"
  systemctl --user start "${units[0]}"
  prints ok listed .state "$WORK/${long}1"
  stop_unit "${units[0]}"
  stop_unit "${units[1]}"
}

@test "login: a stop waits for a program that is still writing" {
  use_stand_in
  local unit
  mkdir disk
  unit=$(vramctl enable --json mnt 8M "${MOUNT_OPTIONS[@]}" --image disk/image | jq -r .unit)
  spawn sh -c 'exec >mnt/f; sleep 3; echo last'
  eventually test -e mnt/f
  stop_unit "$unit"
  await_children
  prints last saved f
}

@test "login: systemd-analyze finds no fault in the user unit or the drop-in" {
  use_stand_in
  XDG_RUNTIME_DIR=$WORK exits 0 systemd-analyze verify --user --man=no "$MANAGER/vramfs@home-a.service"
  exits 1 grep vramfs <<<"$said"
  printf '[Service]\nExecStart=/bin/true\n' | cat - "$SOURCE_ROOT/packaging/systemd/user-manager.conf" \
    >with-drop-in.service
  exits 0 systemd-analyze verify --man=no "$WORK/with-drop-in.service"
  exits 1 grep with-drop-in <<<"$said"
}
