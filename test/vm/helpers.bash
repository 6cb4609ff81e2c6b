# For the cases of `make test-vm`. They run on the host, and each finds the guest freshly booted.

load ../support/assert
load machine

setup() {
  : "${VM:?run this through make test-vm}"
  console_bytes=$(stat -c %s "$VM/console")
  limit_data_disk 0
  [[ $(monitor info status) != *suspended* ]] || monitor system_wakeup
  prints '' monitor loadvm ready
}

teardown() {
  local console
  console=$(tail -c "+$((console_bytes + 1))" "$VM/console")
  if [[ ! ${BATS_TEST_COMPLETED:-} ]]; then
    tail -n 40 <<<"$console"
    DEADLINE=20 as_root 'journalctl -o short-monotonic | grep -v qemu-ga | tail -n 30' || true
  fi
  exits 1 grep -E -A 20 'BUG:|WARNING: CPU|Kernel panic|blocked for more than' <<<"$console"
}

# as_root SCRIPT
as_root() {
  guest bash -e -o pipefail -c "$1"
}

# as_ann SCRIPT: in a login session, which is a part of user.slice. Its processes outlive the script.
as_ann() {
  guest su --login ann -c "set -e -o pipefail; $1"
}

# figure KEY [FOLDER]
figure() {
  guest sed -n "s/^$1 //p" "${2:-/mnt/vram}/.vramfs/stats"
}

# add_to_fstab LINE
add_to_fstab() {
  as_root "echo '$1' >>/etc/fstab; systemctl daemon-reload"
}

# limit_data_disk BYTES: writes to /data go at so many a second, or with 0 at any speed.
limit_data_disk() {
  prints '' monitor block_set_io_throttle data 0 0 "$1" 0 0 0
}

# Saving what this writes to FOLDER takes 8 seconds or more, so a case can tell who does not wait.
# write_bulk as_root|as_ann FOLDER
write_bulk() {
  "$1" "genbytes 8M >$2/bulk"
  limit_data_disk $((1 << 20))
}

# has_bulk as_root|as_ann FOLDER
has_bulk() {
  "$1" "genbytes 8M | cmp - $2/bulk"
}

image_has_bulk() {
  as_root "lz4 -dc $1 | tar -xO --warning=no-unknown-keyword ./bulk | cmp - <(genbytes 8M)"
}

reboot_guest() {
  local before limit=$((SECONDS + DEADLINE)) now=
  before=$(guest cat /proc/sys/kernel/random/boot_id)
  as_root '(sleep 1; systemctl reboot) &>/dev/null &'
  until [[ $now && $now != "$before" ]]; do
    ((SECONDS < limit)) || fail 'the guest did not come back' || return 1
    sleep 2
    now=$(DEADLINE=10 guest cat /proc/sys/kernel/random/boot_id 2>/dev/null) || true
  done
  await_boot
}

# A process that keeps /data busy is killed late, and the disk is then not unmounted in order.
shutdown_was_clean() {
  as_root 'journalctl --quiet --boot -1 -o cat >/run/last-boot; test -s /run/last-boot'
  exits 1 guest grep -E 'Failed unmounting|timed out|Killing process' /run/last-boot
}

# Swap in the guest's own RAM frees none, but it takes the same path as swap on a card.
# start_swap SIZE
start_swap() {
  as_root "mkdir /etc/systemd/system/vramfs-swap@.service.d
    printf '[Service]\nEnvironment=DEVICE=cpu\n' >/etc/systemd/system/vramfs-swap@.service.d/cpu.conf
    systemctl enable --quiet --now vramfs-swap@$1"
}

# In KiB.
swap_used() {
  guest awk '/^\/dev\/loop/ { print $4 }' /proc/swaps
}

# Writes 24 MiB to a tmpfs under a lower limit, which puts most of them in swap.
swap_out_file() {
  guest systemd-run --quiet --scope -p MemoryMax=12M sh -c 'genbytes 24M >/dev/shm/swapped'
  at_least "$(swap_used)" 12000
}

swapped_file_is_intact() {
  as_root 'genbytes 24M | cmp - /dev/shm/swapped'
}
