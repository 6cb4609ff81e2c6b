# Starts the guest and talks to it. $VM is the folder of its sockets and its console's log.

VM_SOURCE=$(dirname "${BASH_SOURCE[0]}")
DEADLINE=${VRAMFS_TEST_DEADLINE:-240}
# The guest's clock leaps forward when a snapshot is loaded, which watchdogs would take for a hang.
KERNEL_OPTIONS=(root=/dev/vda rw console=ttyS0 loglevel=5 systemd.show_status=no mitigations=off
  nosoftlockup systemd.service_watchdogs=no)

# guest COMMAND...: as root, in a system service.
guest() {
  python3 -B "$VM_SOURCE/agent.py" "$VM/agent" "$DEADLINE" "$@"
}

monitor() {
  python3 -B "$VM_SOURCE/monitor.py" "$VM/monitor" "$DEADLINE" "$@"
}

# Under some hypervisors /dev/kvm opens, but cannot run an ordinary kernel. With no disk, one that
# does run panics at once, and that ends qemu.
kvm_can_boot() {
  [[ -w /dev/kvm ]] &&
    timeout -k 2 8 qemu-system-x86_64 -accel kvm -nodefaults -display none -m 256 -no-reboot \
      -kernel "$1/vmlinuz" -append panic=-1 2>/dev/null
}

# start_machine CACHE ACCELERATOR PAYLOAD: sets $qemu_pid. Nothing is written to the disks' files.
# The processor has only SSE2, for which kernels.sh compiles.
start_machine() {
  truncate -s 256M "$VM/data.img"
  mkfs.ext4 -q -E lazy_itable_init=0,lazy_journal_init=0 "$VM/data.img"
  TMPDIR=$VM timeout -k 10 2h qemu-system-x86_64 -accel "$2" -cpu qemu64 -m 1G \
    -smp "${VRAMFS_TEST_VM_CORES:-1}" -nodefaults -display none \
    -kernel "$1/vmlinuz" -initrd "$1/initrd.img" -append "${KERNEL_OPTIONS[*]}" \
    -drive "file=$1/root.img,format=raw,if=virtio,snapshot=on" \
    -drive "file=$VM/data.img,format=raw,if=virtio,snapshot=on,id=data" \
    -drive "file=$3,format=raw,if=virtio,readonly=on" \
    -serial "file:$VM/console" -qmp "unix:$VM/monitor,server=on,wait=off" \
    -chardev "socket,id=agent,path=$VM/agent,server=on,wait=off" -device virtio-serial \
    -device virtserialport,chardev=agent,name=org.qemu.guest_agent.0 </dev/null 2>"$VM/qemu" &
  qemu_pid=$!
  until [[ -S $VM/agent && -S $VM/monitor ]]; do
    kill -0 "$qemu_pid" || return 1
    sleep 0.1
  done
}

# A failed unit is for the cases to find.
await_boot() {
  guest sh -c 'systemctl is-system-running --wait | grep -qx "running\|degraded"'
}
