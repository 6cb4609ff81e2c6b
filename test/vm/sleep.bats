#!/usr/bin/env bats
# A real suspend to RAM, with a stand-in for NVIDIA's unit.

load helpers

# It is ordered as NVIDIA's is, and notes what had been done when the card would have gone to sleep.
add_nvidia_unit() {
  as_root 'cat >/etc/systemd/system/nvidia-suspend.service <<END
[Unit]
Before=systemd-suspend.service
[Service]
Type=oneshot
ExecStart=cp -r /proc/swaps /data /run/at-suspend
RuntimeDirectory=at-suspend
RuntimeDirectoryPreserve=yes
[Install]
WantedBy=systemd-suspend.service
END
    systemctl enable --quiet nvidia-suspend'
}

# systemd does this itself from version 256 on.
freeze_logins_for_hooks() {
  (($(guest systemctl --version | awk 'NR == 1 { print $2 }') < 256)) || return 0
  as_root 'mkdir /etc/systemd/system/systemd-suspend.service.d
    cat >/etc/systemd/system/systemd-suspend.service.d/freeze.conf <<END
[Service]
ExecStartPre=systemctl freeze user.slice
ExecStopPost=systemctl thaw user.slice
END
    systemctl daemon-reload'
}

suspend_and_wake() {
  local limit=$((SECONDS + DEADLINE))
  as_root '(sleep 1; systemctl suspend) &>/dev/null &'
  until [[ $(monitor info status) == *suspended* ]]; do
    ((SECONDS < limit)) || fail 'the guest did not suspend' || return 1
    sleep 1
  done
  monitor system_wakeup
  as_root 'while [[ $(systemctl list-jobs --no-legend) ]] || systemctl -q is-active sleep.target; do
    sleep 1; done'
}

@test "sleep: a volume from a login is saved before each suspend, with no unit enabled" {
  add_nvidia_unit
  freeze_logins_for_hooks
  as_ann 'vramfs vram 32M --image /data/image'
  matches "$(guest sh -c 'cat /proc/$(pgrep -x vramfs)/cgroup')" /user.slice/
  write_bulk as_ann vram
  suspend_and_wake
  image_has_bulk /data/image
  image_has_bulk /run/at-suspend/data/image

  has_bulk as_ann vram
  limit_data_disk 0
  as_ann 'echo more >vram/more'
  suspend_and_wake
  prints more as_root 'lz4 -dc /data/image | tar -xO --warning=no-unknown-keyword ./more'
}

@test "sleep: a volume with no image is off the card during a suspend, and back afterwards" {
  add_nvidia_unit
  as_root 'sed -i "s|/proc/swaps|/mnt/vram/.vramfs/stats|" /etc/systemd/system/nvidia-suspend.service
    systemctl daemon-reload'
  guest vramfs /mnt/vram 32M
  write_bulk as_root /mnt/vram
  suspend_and_wake
  guest grep -qx 'resident_bytes 0' /run/at-suspend/stats
  guest grep -qx 'spilled_bytes 0' /mnt/vram/.vramfs/stats
  has_bulk as_root /mnt/vram
}

@test "sleep: the machine stays awake while a volume cannot leave the card" {
  as_root 'mkdir /run/small && mount -t tmpfs -o size=2M none /run/small'
  guest vramfs /mnt/vram 32M --spill /run/small
  write_bulk as_root /mnt/vram
  as_root 'systemctl suspend
    until systemctl is-failed --quiet systemd-suspend; do sleep 1; done
    while [[ $(systemctl list-jobs --no-legend) || -d /run/vramfs-sleep ]]; do sleep 1; done'
  matches "$(guest journalctl -q -t vramfs)" 'the machine stays awake'
  prints 0 guest cat /sys/power/suspend_stats/success
  has_bulk as_root /mnt/vram

  guest mount -o remount,size=32M /run/small
  suspend_and_wake
  prints 1 guest cat /sys/power/suspend_stats/success
  has_bulk as_root /mnt/vram
}

@test "sleep: a volume with --pin does not keep the machine awake" {
  guest vramfs /mnt/vram 32M --pin
  suspend_and_wake
  matches "$(guest journalctl -q -t vramfs)" 'is still on the card'
}

@test "sleep: with the service masked, the hook saves a volume that is outside the logins" {
  freeze_logins_for_hooks
  guest systemctl mask --quiet vramfs-sleep
  guest vramfs /mnt/vram 32M --image /data/image
  write_bulk as_root /mnt/vram
  suspend_and_wake
  image_has_bulk /data/image
}

@test "sleep: swap is emptied and ended before NVIDIA's unit runs" {
  add_nvidia_unit
  start_swap 64M
  swap_out_file
  suspend_and_wake
  matches "$(guest cat /run/at-suspend/swaps)" $'^Filename[^\n]*$'
  swapped_file_is_intact
  exits 1 guest pgrep -x vramfs
}
