#!/usr/bin/env bats
# The user unit under a real user manager: login, logout and shutdown.

load helpers

# A session of ann's that lasts until log_out.
log_in() {
  guest systemd-run --quiet --collect --unit=ann-login su --login ann -c 'touch in; exec sleep 3600'
  as_root 'until rm /home/ann/in 2>/dev/null; do sleep 1; done'
}

# Returns once the user manager has ended, which logind arranges after the last session.
log_out() {
  as_root 'pkill -u ann -x sleep
    while [[ $(systemctl show --value -p ActiveState user@1000) != @(inactive|failed) ]]; do
      sleep 1; done'
}

await_volume() {
  as_ann 'systemctl --user is-system-running --wait'
}

@test "login: an enabled volume is saved at logout and back at login, until it is disabled" {
  log_in
  as_ann 'cd /data; vramctl enable ~/vram 32M --image "ann'\''s 100% \$image"'
  write_bulk as_ann vram
  log_out
  exits 1 guest pgrep -x vramfs
  image_has_bulk '/data/ann*image'

  log_in
  await_volume
  has_bulk as_ann vram
  matches "$(as_ann 'vramctl list --json')" '"at_login": true'
  as_ann 'vramctl disable vram'
  has_bulk as_ann vram
  log_out
  log_in
  await_volume
  exits 1 guest pgrep -x vramfs
}

@test "login: a shutdown saves what a program writes as it ends, though user managers get 5 seconds" {
  # As Ubuntu has it.
  as_root 'mkdir /etc/systemd/system/user@.service.d
    printf "[Service]\nTimeoutStopSec=5\n" >/etc/systemd/system/user@.service.d/timeout.conf
    systemctl daemon-reload'
  log_in
  as_ann 'vramctl enable vram 32M --image /data/image
    systemd-run --quiet --user -p KillMode=mixed -p WorkingDirectory=$HOME/vram \
      sh -c "trap \"sleep 3; echo last >last; exit\" TERM; touch ready; while :; do sleep 1; done"
    until [ -e vram/ready ]; do sleep 1; done'
  write_bulk as_ann vram
  reboot_guest
  image_has_bulk /data/image
  prints last as_root 'lz4 -dc /data/image | tar -xO --warning=no-unknown-keyword ./last'
  shutdown_was_clean
}

@test "login: enable gives the daemon's reason and leaves nothing, and a crash leaves no dead mount" {
  log_in
  exits 1 as_ann 'vramctl enable vram 32M --image /absent/image'
  matches "$said" 'enable: cannot use image /absent/image: No such file'
  prints '' as_ann 'find .config -name "vramfs@*" -o -name "*.args"; systemctl --user -q --failed'

  as_ann 'vramctl enable "my v-1%" 32M; pkill -KILL -x vramfs
    until systemctl --user -q is-failed "vramfs@*"; do sleep 1; done
    vramctl enable "my v-1%" 32M; test -e "my v-1%/.vramfs/stats"
    systemctl --user -q is-active "$(systemd-escape --path --template vramfs@.service ~/"my v-1%")"'
}
