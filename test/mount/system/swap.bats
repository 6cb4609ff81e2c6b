#!/usr/bin/env bats
# What swap needs: --pin, a data path that takes no memory, and the unit. No swap is turned on.

load ../../support/helpers
load blockdev
load ../../support/faulty

# exercise FILE [FIO_OPTION...]: reads and overwrites all of its 16 MiB, in order and not.
exercise() {
  fio --filename="$1" --size=16M --fallocate=none --ioengine=libaio --iodepth=16 --stonewall \
    --output="$WORK/fio" --verify_state_save=0 "${@:2}" \
    --name=fresh --rw=randrw --bs=4k --io_size=2M \
    --name=large --rw=write --bs=1M --verify=crc32c \
    --name=mixed --rw=randwrite --bsrange=4k-256k --verify=crc32c --end_fsync=1 \
    --name=stream --rw=read --bs=128k --ioengine=psync
}

@test "swap: --pin names each right that is missing, and mounts nothing (root)" {
  needs_root
  ulimit -l 1024
  for option in --pin -opin; do
    refuses_to_start 1 'needs CAP_SYS_RESOURCE' \
      setpriv --bounding-set -sys_resource vramfs "$MNT" 8M "${MOUNT_OPTIONS[@]}" "$option"
  done
  refuses_to_start 1 'needs CAP_IPC_LOCK.*ulimit -l.*, and CAP_SYS_RESOURCE' \
    setpriv --bounding-set -sys_resource,-ipc_lock vramfs "$MNT" 8M "${MOUNT_OPTIONS[@]}" --pin
  use_faulty_daemon
  refuses_to_start 1 'needs CAP_IPC_LOCK[^,]*; run' \
    setpriv --bounding-set -ipc_lock vramfs "$MNT" 8M "${MOUNT_OPTIONS[@]}" --pin
  mkdir "$FAULTY/oom_score_adj"
  refuses_to_start 1 'cannot write /proc/self/oom_score_adj' \
    vramfs "$MNT" 8M "${MOUNT_OPTIONS[@]}" --pin
}

@test "swap: --pin acts before any thread starts, and helpers do not inherit it (root)" {
  needs_root
  use_faulty_daemon
  : >"$FAULTY/calls"
  mount_sized 8M --pin
  start='flusher 1\nthreads 1\n' child='flusher 0\nchild_is_flusher 0\nflusher 1\n'
  holds "$FAULTY/calls" "$start$child" # the watchdog
  holds "$FAULTY/oom_score_adj" '-1000\n'

  echo abab >text
  prints abab vramctl grep '\(ab\)\1' text
  holds "$FAULTY/calls" "$start$child$child"
  holds "$FAULTY/oom_score_adj" '0\n'
}

@test "swap: --pin locks every mapping in the background too, but fills no stack (root)" {
  needs_root
  use_faulty_daemon
  ulimit -s 8192
  timeout "$DEADLINE" vramfs "$MNT" 8M "${MOUNT_OPTIONS[@]}" --pin 3>&-
  # Counts the mappings that could be swapped and those that are locked; then stacks, and full ones.
  # Linux neither swaps nor locks a droppable mapping (dp), which glibc 2.41 makes for getrandom().
  read -r writable locked stacks full < <(awk '
    /^[0-9a-f]+-/ { own = $2 == "rw-p" }
    /^Size:/ { size = $2 }
    /^Rss:/ { resident = $2 }
    /^VmFlags:/ && own && !/ (io|pf|de|mm|dp)( |$)/ {
      writable++; locked += / lo( |$)/
      if (size == 8192) { stacks++; full += resident == size }
    }
    END { print writable, locked, stacks + 0, full + 0 }' "/proc/$(statistic pid)/smaps")
  unmount
  eventually prints '' detached_daemons

  # The sanitizers make mlockall() do nothing.
  [[ $(ldd "$FAULTY/vramfs") != *san.so* ]] || writable=0
  equal "$locked" "$writable"
  at_least "$stacks" 16
  between "$full" 0 4
}

# takes_no_memory MOUNT_OPTION...
takes_no_memory() {
  use_faulty_daemon
  mount_sized 64M "$@"
  disk=$(vramctl blockdev disk 16M)
  fallocate -l 16M plain
  panel layer=allocation
  exec {plain}<>plain
  at_least "$(panel calls)" 1 # an open allocates a handle, which shows that calls are counted
  await_kernels

  panel calls=0
  exercise "$disk" --direct=1
  python3 - "$plain" <<'PYTHON'
import os, sys
fd, block = int(sys.argv[1]), os.urandom(50000)
for step in range(600):
    offset = step * 7919 * 512 % (15 << 20)
    assert os.pwrite(fd, block, offset) == len(block)
    assert os.pread(fd, len(block), offset) == block
os.fsync(fd)
while os.read(fd, 1 << 17):
    pass
PYTHON
  prints 0 panel calls
}

@test "swap: reading and overwriting reserved files takes no host memory (root)" {
  needs_root
  takes_no_memory
}

@test "swap: nor does it with no page cache, on an elastic volume with data reduction (root)" {
  needs_root
  takes_no_memory --cache none --elastic --compress --dedup
}

# unit_step KEY: runs that line of the unit for 8M, as systemd would but with mocks for swap.
unit_step() {
  local line
  line=$(sed -e ':a; /\\$/ { N; s/\\\n/ /; ba }' "$SOURCE_ROOT/packaging/systemd/vramfs-swap@.service.in" |
    sed -n "s/^$1=-\?//p" |
    sed -E "s|@BINDIR@/||g; s|%t/vramfs-swap-%i|$MNT|g; s/%i/8M/g; s/[$][$]/$/g
      s/\bswap(on|off)\b/mock-\1/g; s|/proc/swaps|$FAULTY/on|")
  [[ $line && $line != *swapon* ]] || fail "cannot run: $line" || return 1
  DEVICE=$DEVICE PRIORITY=7 timeout "$DEADLINE" bash -c "$line" 3>&-
}

# Makes stand-ins for swapon and swapoff. Like the kernel, they hold the device open while it is on.
# The first try to turn it off fails.
mock_swap() {
  cat >"$FAULTY/mock-on" <<'SCRIPT'
#!/bin/bash
cd "${0%/*}"
[[ ! -e refuse ]] || exit 1
echo "$*" >asked
echo "$3 partition" >on
exec 9<"$3"
timeout 60 sh -c 'while [ -s on ]; do sleep 0.05; done' >/dev/null 2>&1 &
SCRIPT
  cat >"$FAULTY/mock-off" <<'SCRIPT'
#!/bin/bash
cd "${0%/*}"
! mkdir tried 2>/dev/null && grep -q "^$1 " on && : >on
SCRIPT
  chmod +x "$FAULTY"/mock-{on,off}
}

@test "swap: the unit's commands set a swap device up and take it down again (root)" {
  needs_root
  use_faulty_daemon
  mock_swap
  unit_step ExecStartPre
  unit_step ExecStart
  has %a 700 "$MNT"
  holds "$FAULTY/oom_score_adj" '-1000\n'

  touch "$FAULTY/refuse"
  exits 1 unit_step ExecStartPost
  eventually prints '' our_disks
  rm "$FAULTY/refuse"

  unit_step ExecStartPost
  disk=$(our_disks)
  holds "$FAULTY/asked" "--priority 7 $disk\n"
  prints swap blkid -p -o value -s TYPE "$disk"
  prints $((8 * MIB)) statistic used_bytes

  unit_step ExecStop
  holds "$FAULTY/on" ''
  eventually prints '' our_disks
  kill "$(statistic pid)"
  eventually prints '' detached_daemons
  exits 1 is_mounted
}

@test "swap: the unit clears up after a crash of the daemon (root)" {
  needs_root
  use_faulty_daemon
  mock_swap
  unit_step ExecStart
  unit_step ExecStartPost
  kill -KILL "$(statistic pid)"
  eventually prints '' detached_daemons
  unit_step ExecStopPost # systemd skips ExecStop
  holds "$FAULTY/on" ''
  exits 1 is_mounted
  eventually prints '' our_disks
}

@test "swap: systemd accepts the unit" {
  sed "s|@BINDIR@|$SUITE/bin|g" "$SOURCE_ROOT/packaging/systemd/vramfs-swap@.service.in" >vramfs-swap@.service
  exits 0 systemd-analyze verify --man=no "$WORK/vramfs-swap@4G.service"
  exits 1 grep vramfs <<<"$said"
}
