#!/usr/bin/env bats
# --pin with its real rights, and swap that is really turned on: in the guest, and only there.

load helpers

# The kernel's PF_MEMALLOC_NOIO and PF_LOCAL_THROTTLE, which together mark an I/O flusher.
FLUSHER=$((0x80000 | 0x100000))

# counter NAME: of /proc/vmstat.
counter() {
  guest sed -n "s/^$1 //p" /proc/vmstat
}

nothing_is_left() {
  prints '' guest swapon --show
  prints '' guest losetup --list
  exits 1 guest findmnt --list --types fuse.vramfs
  exits 1 guest pgrep -x vramfs
}

# leave_free MIB: gives the rest of the RAM to a file that cannot be swapped, to make a case short.
leave_free() {
  local available
  available=$(guest awk '/^MemAvailable:/ { print $2 }' /proc/meminfo)
  as_root "mount --mkdir -t ramfs none /mnt/ballast
    head -c $((available - $1 * 1024))K /dev/zero >/mnt/ballast/file"
}

@test "swap: the kernel grants --pin, to every thread but not to the watchdog" {
  guest vramfs /mnt/vram 32M --pin
  pid=$(figure pid)
  prints -1000 guest cat "/proc/$pid/oom_score_adj"
  at_least "$(guest awk '/^VmLck:/ { print $2 }' "/proc/$pid/status")" 32768
  mapfile -t threads < <(as_root "cut -d ' ' -f 9 /proc/$pid/task/*/stat")
  at_least "${#threads[@]}" 4
  for flags in "${threads[@]}"; do
    equal $((flags & FLUSHER)) "$FLUSHER"
  done
  flags=$(as_root 'cut -d " " -f 9 /proc/$(pgrep -x fuse-watchdog)/stat')
  equal $((flags & FLUSHER)) 0

  exits 1 as_ann 'vramfs vram 32M --pin'
  matches "$said" 'needs CAP_IPC_LOCK.*CAP_SYS_RESOURCE'
}

@test "swap: the unit fails with no GPU, and leaves nothing behind" {
  exits 1 guest systemctl start vramfs-swap@64M
  matches "$(guest journalctl -u vramfs-swap@64M -o cat)" 'list-devices'
  nothing_is_left
}

@test "swap: stopping the unit brings the pages back, and leaves nothing behind" {
  start_swap 64M
  matches "$(guest swapon --show=NAME,PRIO --raw --noheadings)" '^/dev/loop[0-9]+ 100$'
  swap_out_file
  guest systemctl stop vramfs-swap@64M
  prints success guest systemctl show --value -p Result vramfs-swap@64M
  nothing_is_left
  swapped_file_is_intact
}

@test "swap: a program that needs more than all free RAM keeps its pages" {
  start_swap 192M
  pid=$(figure pid /run/vramfs-swap-192M)
  leave_free 64
  guest pressure 128M 1
  at_least "$(counter pswpout)" 8192
  at_least "$(counter pswpin)" 8192
  prints 0 counter oom_kill
  prints 0 guest awk '/^VmSwap:/ { print $2 }' "/proc/$pid/status"
}

@test "swap: when RAM and swap both run out, the program is killed and the swap lives on" {
  start_swap 64M
  swap_out_file
  exits 137 guest systemd-run --quiet --scope pressure 950M 1
  at_least "$(counter oom_kill)" 1
  guest systemctl --quiet is-active vramfs-swap@64M
  swapped_file_is_intact
}

@test "swap: after a crash of the daemon the unit clears up, and can be started again" {
  start_swap 64M
  swap_out_file
  guest kill -KILL "$(figure pid /run/vramfs-swap-64M)"
  as_root 'until systemctl -q is-failed vramfs-swap@64M; do sleep 1; done'
  nothing_is_left
  fails EIO guest cp /dev/shm/swapped /dev/null
  guest rm /dev/shm/swapped
  guest systemctl start vramfs-swap@64M
  swap_out_file
  swapped_file_is_intact
}
