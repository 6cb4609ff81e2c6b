#!/usr/bin/env bats
# mount(8), fstab, systemd's units and the sleep hook. Nothing outside a test's namespace changes.

load ../../support/helpers
load ../../support/image
load ../../support/faulty

SMALL=size=8M,device=$DEVICE

# Afterwards `inside COMMAND...` runs there, with $WORK/fstab as its fstab.
start_system() {
  needs_root
  spawn unshare --mount --propagation private "$SUPPORT/private-dev.sh" 666 \
    "$BATS_TEST_DIRNAME/private-system.sh" "$WORK" "$DEADLINE"
  system=$!
  eventually test -e "$WORK/ready"
}

inside() {
  timeout -s KILL "$DEADLINE" nsenter --target "$system" --mount "$@" 3>&-
}

inside_as() {
  inside setpriv --reuid="$1" --regid="$(id -g "$1")" --clear-groups "${@:2}"
}

# listed COLUMNS [FOLDER]
listed() {
  inside findmnt --raw --noheadings --output "$1" "${2:-$MNT}"
}

# figure KEY [FOLDER]
figure() {
  inside sed -n "s/^$1 //p" "${2:-$MNT}/.vramfs/stats"
}

# end_volume [FOLDER]: umount does not wait for a daemon that has no image.
end_volume() {
  local pid
  pid=$(figure pid "$@")
  inside umount "${1:-$MNT}"
  eventually has_ended "$pid"
}

# Makes a home for the user nobody. Copying PoCL's cache only saves compiling, and may fail because
# other suites make and delete temporary files in it.
make_home() {
  mkdir -p home/{mnt,cache}
  cp -RT "$POCL_CACHE_DIR" home/cache 2>/dev/null || true
  chown -R nobody home
}

# configure NAME [OUTPUT]: fills in a template of packaging/systemd, as `make install` would.
configure() {
  sed "s|@BINDIR@|$SUITE/bin|; s|@SLEEPDIR@|$WORK|" "$SOURCE_ROOT/packaging/systemd/$1.in" >"${2:-$1}"
}

# bats test_tags=quick
@test "system: mount -t vramfs works, and findmnt and df name it (root)" {
  start_system
  inside mount -t vramfs -o "$SMALL,compress,uid=nobody" 'fast, \disk' "$MNT"
  prints 'fast, \disk' inside findmnt -no SOURCE "$MNT"
  matches "$(listed FSTYPE,OPTIONS)" '^fuse.vramfs rw,nosuid,nodev,relatime,'
  matches "$(inside df --output=source,size "$MNT")" $'\n''fast, .disk +8192$'
  prints on figure compress
  prints nobody inside stat -c %U "$MNT"
  end_volume
}

@test "system: kernels are compiled, though mount passes on no PATH (root)" {
  start_system
  put text original
  inside env POCL_CACHE_DIR="$WORK/cold" mount -t vramfs -o "$SMALL" vram "$MNT"
  inside cp "$WORK/original" "$MNT/f"
  prints 1 inside vramctl grep -c text "$MNT/f"
  end_volume
}

@test "system: a line of fstab works with mount's and systemd's options, and once only (root)" {
  start_system
  options=defaults,nofail,_netdev,noatime,nodiratime,noexec,auto,nouser,iversion,comment=a
  options+=',x-systemd.automount,x-systemd.requires=a.service,X-mine="b,c",x-gvfs-show'
  echo "vram $MNT vramfs $options,$SMALL 0 0" >fstab
  echo "later $WORK vramfs noauto,$SMALL 0 0" >>fstab
  inside mount -a
  inside mount -a
  matches "$(listed SOURCE,OPTIONS)" $'^vram rw,nosuid,nodev,noexec,noatime,[^\n]*$'
  exits 1 listed SOURCE "$WORK"
  end_volume
  # mount keeps some of those to itself, depending on its version.
  inside /sbin/mount.vramfs vram "$MNT" -nf -o "$options,noauto,users,user=a,owner,group,$SMALL"
  exits 1 listed SOURCE
  inside mount -t fuse.vramfs -o "$SMALL" vram "$MNT"
  prints vram listed SOURCE
  end_volume
}

@test "system: with 'user', a user mounts and unmounts a line of fstab (root)" {
  start_system
  chown nobody "$MNT"
  make_home
  export POCL_CACHE_DIR=$WORK/home/cache
  echo "mine $MNT vramfs user,noauto,$SMALL 0 0" >fstab
  inside_as nobody mount "$MNT"
  matches "$(listed SOURCE,OPTIONS)" "^mine rw,nosuid,nodev,noexec,.*user_id=$(id -u nobody),"
  inside_as nobody cp "$WORK/fstab" "$MNT"
  pid=$(inside_as nobody sed -n 's/^pid //p' "$MNT/.vramfs/stats")
  inside mount -o remount,ro "$MNT"
  fails EROFS inside_as nobody touch "$MNT/new"
  inside_as nobody umount "$MNT"
  eventually has_ended "$pid"
}

@test "system: umount waits for the save of an image, and says if that fails (root)" {
  start_system
  mkdir disk
  inside mount -t tmpfs -o size=6M none "$WORK/disk"
  echo "vram $MNT vramfs $SMALL,image=$WORK/disk/image 0 0" >fstab
  genbytes 4M >bulk
  inside mount "$MNT"
  inside cp "$WORK/bulk" "$MNT"
  inside umount "$MNT" -c # as systemd does
  prints image inside ls "$WORK/disk"
  inside lz4 -dc "$WORK/disk/image" | tar xO ./bulk | cmp - bulk

  inside mount "$MNT"
  pid=$(figure pid)
  inside touch "$MNT/new"
  exits 32 inside umount "$MNT"
  matches "$said" "pid $pid, has failed to save"
  inside rm "$WORK/disk/image"
  eventually has_ended "$pid"
}

@test "system: a plain umount waits too, however the volume was mounted (root)" {
  use_faulty_daemon
  start_system
  mkdir disk "$WORK/odd name"
  delay_save() {
    await_stall
    sleep 0.3
    end_stall
  }
  for way in vramfs mount killed; do
    if [[ $way == mount ]]; then
      inside mount -t vramfs -o "image=$(image),device=$DEVICE,x-mine" vram "$WORK/odd name"
      inside grep 'SRC=vram .*x-mine' /run/mount/utab # mount's own entry is made too
    else
      exits 0 inside vramfs "$WORK/odd name" 4M -d "$DEVICE" --image "$(image)"
      exits 1 grep 'may return before' <<<"$said"
    fi
    if [[ $way == killed ]]; then # which leaves its entry in libmount's table
      pid=$(figure pid "$WORK/odd name")
      kill "$pid"
      eventually has_ended "$pid"
      inside vramfs "$WORK/odd name" -d "$DEVICE" --image "$(image)"
      prints 1 inside grep -c vramfs-image /run/mount/utab
    fi
    inside tee "$WORK/odd name/way" <<<"$way"
    stall disk
    spawn delay_save
    inside umount "$WORK/odd name"
    prints "$way" saved way
    wait "${children[-1]}" # it fails if no save was held up
    unset 'children[-1]'
  done
}

@test "system: where umount cannot be made to wait, the mount says so (root)" {
  start_system
  mkdir disk
  inside mount -t tmpfs -o ro none /run/mount --mkdir --no-mtab
  for cause in 'cannot be written' 'is not installed'; do
    exits 0 inside vramfs "$MNT" 4M -d "$DEVICE" --image "$(image)"
    matches "$said" "umount may return before .*$cause: use 'vramctl unmount $MNT'"
    inside vramctl unmount "$MNT"
    inside rm -f /run/sbin/umount.fuse.vramfs
  done
}

@test "system: umount does not pass a save that was cut off, or that it cannot follow (root)" {
  use_faulty_daemon
  start_system
  mkdir disk
  inside vramfs "$MNT" 1M -d "$DEVICE" --image "$(image)"
  pid=$(figure pid)
  stall disk
  kill_while_saving() {
    await_stall && kill -KILL "$pid"
  }
  spawn kill_while_saving
  exits 32 inside umount -c "$MNT"
  matches "$said" "pid $pid, was killed"
  end_stall

  inside vramfs "$MNT" 1M -d "$DEVICE" --image "$(image)"
  pid=$(figure pid)
  inside mkdir -p "$MNT/folder/.vramfs" "$WORK/bound"
  inside mkfifo "$MNT/folder/.vramfs/stats"
  inside mount --bind "$MNT/folder" "$WORK/bound"
  prints '' inside umount -c "$WORK/bound"
  rm "$(image).lock"
  exits 0 inside umount -c "$MNT"
  matches "$said" 'may still be under way'
  eventually has_ended "$pid"
}

@test "system: a wrong option is named with the accepted forms, and nothing is mounted (root)" {
  start_system
  for row in "1 $SMALL,comprss 'comprss'.*size=.*compress" "1 $SMALL,cache=x 'x'.*auto,.none" \
    "1 size=lots 'lots'.*such.as" "1 noatime size=4G" "1 $SMALL,save_every=1m image" \
    "32 size=100T 100T.*room.for" "32 size=1M,device=voodoo voodoo.*--list-devices"; do
    read -r wanted options pattern <<<"$row"
    exits "$wanted" inside mount -t vramfs -o "$options" none "$MNT"
    matches "$said" "^vramfs: .*$pattern"
    exits 1 listed SOURCE
  done
  exits 0 inside mount -sf -t vramfs -o "$SMALL,comprss" none "$MNT"
  matches "$said" "warning: ignoring.*'comprss'"
  exits 1 inside mount -sf -t vramfs -o "$SMALL,cache=x" none "$MNT"
  exits 32 inside /sbin/mount.vramfs none /run -o remount,ro
  matches "$said" 'no vramfs is mounted'
  exits 1 inside /sbin/mount.vramfs none
  exits 1 listed SOURCE
}

@test "system: remount changes flags and size, with and without a line in fstab (root)" {
  start_system
  inside mount -t vramfs -o "$SMALL,dedup" vram "$MNT"
  inside dd if=/dev/urandom of="$MNT/f" bs=1M count=2 status=none
  for line in '' "vram $MNT vramfs $SMALL,dedup,nofail 0 0"; do
    echo "$line" >fstab
    inside mount -o remount,ro,noexec,size=16M "$MNT"
    matches "$(listed OPTIONS)" '^ro,nosuid,nodev,noexec,'
    prints $((16 * MIB)) figure total_bytes
    fails EROFS inside touch "$MNT/new"
    exits 32 inside mount -o remount,rw,size=1M "$MNT"
    exits 32 inside mount -o remount,rw,compress "$MNT"
    matches "$said" "cannot add 'compress'"
    matches "$(listed OPTIONS)" '^ro,'
    inside mount -o remount,rw,exec,size=4M "$MNT"
    matches "$(listed OPTIONS)" '^rw,nosuid,nodev,relatime,'
    prints $((4 * MIB)) figure total_bytes
  done
  end_volume
}

@test "system: jobs and access times follow a remount (root)" {
  needs_root
  mount_sized 8M -o ro,noatime
  remount rw,relatime
  put ab f
  vramctl encode hex f made
  holds made 6162

  # vramctl checks the mount's flags itself. To reach the daemon's check, it is shown a writable mount.
  remount bind,ro
  # shellcheck disable=SC2016 # for the inner shell
  refused unshare --mount --propagation private sh -c \
    'mount -i -o remount,bind,rw "$1" && vramctl encode hex "$1/f" "$1/refused"' sh "$MNT"
  matches "$said" "${ERROR_TEXT[EROFS]}"
  lists . f made

  remount bind,rw
  remount noatime
  touch -a -d @5 f
  dd if=f iflag=direct status=none >/dev/null
  has %X 5 f
  remount atime,relatime
  vramctl encode hex made again
  dd if=f iflag=direct status=none >/dev/null
  at_least "$(stat --cached=never -c %X f)" 6
}

@test "system: a volume mounted ro writes its image once it has been rw (root)" {
  needs_root
  mount_sized 8M --image "$WORK/image"
  put one f
  unmount_volume
  before=$(stat -c %i image)
  mount_sized 8M --image "$WORK/image" -o ro,mode=700
  unmount_volume
  has %i "$before" image

  mount_sized 8M --image "$WORK/image" -o ro
  vramctl save --if-changed .
  has %i "$before" "$WORK/image"
  remount rw
  put two f
  remount ro
  unmount_volume
  prints two sh -c 'lz4 -dc image | tar -xO --wildcards "*f" 2>/dev/null'
}

@test "system: the sleep hook saves each changed volume that has an image, and releases all (root)" {
  start_system
  configure vramfs-sleep hook
  spaced="$WORK/with space"
  mkdir "$spaced"
  make_home
  inside mount -t vramfs -o "$SMALL" none "$MNT"
  inside mount -t vramfs -o "$SMALL,image=$WORK/image" none "$spaced"
  POCL_CACHE_DIR=$WORK/home/cache inside_as nobody vramfs "$WORK/home/mnt" -o "$SMALL" \
    --image "$WORK/home/image"
  inside cp "$WORK/hook" "$spaced"
  inside_as nobody cp "$WORK/hook" "$WORK/home/mnt"

  inside bash "$WORK/hook" post suspend
  inside mkdir /run/vramfs-sleep
  inside bash "$WORK/hook" pre suspend
  prints 0 figure image_saves "$spaced"
  inside rmdir /run/vramfs-sleep
  inside bash "$WORK/hook" pre suspend
  for image in image home/image; do
    lz4 -dc "$image" | tar -xO --wildcards '*hook' 2>/dev/null | cmp - hook
  done
  prints 0 figure resident_limit_bytes "$MNT"
  inside mkdir /run/vramfs-sleep
  inside bash "$WORK/hook" post suspend
  prints 0 figure resident_bytes "$spaced"
  inside rmdir /run/vramfs-sleep
  inside bash "$WORK/hook" post suspend
  prints 0 figure spilled_bytes "$spaced"
  inside_as nobody grep -qx 'spilled_bytes 0' "$WORK/home/mnt/.vramfs/stats"
  inside bash "$WORK/hook" save
  prints 1 figure image_saves "$spaced"
  inside bash "$WORK/hook" wake
  inside cmp "$WORK/hook" "$spaced/hook"
  equal "$(figure resident_limit_bytes "$MNT")" "$(figure total_bytes "$MNT")"

  inside touch "$spaced/more"
  mv image image.old
  mkdir image
  exits 1 inside bash "$WORK/hook" save
  matches "$said" 'with space is not saved'
  rmdir image
  pid=$(inside_as nobody sed -n 's/^pid //p' "$WORK/home/mnt/.vramfs/stats")
  inside umount "$WORK/home/mnt"
  eventually has_ended "$pid"
  end_volume "$spaced"
  end_volume
}

@test "system: the sleep is called off for a volume that would lose files, and for no other (root)" {
  start_system
  configure vramfs-sleep hook
  mkdir small
  inside mount -t tmpfs -o size=2M none "$WORK/small"
  inside mount -t vramfs -o "$SMALL,spill=$WORK/small" none "$MNT"
  inside mkdir /run/vramfs-sleep
  inside bash "$WORK/hook" save
  inside bash "$WORK/hook" wake
  inside test ! -e /run/vramfs-sleep/unsafe

  genbytes 4M >data
  inside cp "$WORK/data" "$MNT"
  exits 1 inside bash "$WORK/hook" save
  matches "$said" 'the machine stays awake'
  inside rm /run/vramfs-sleep/unsafe
  inside bash "$WORK/hook" wake
  inside cmp "$WORK/data" "$MNT/data"

  pid=$(figure pid)
  kill -KILL "$pid"
  eventually has_ended "$pid"
  exits 1 inside bash "$WORK/hook" save
  inside test ! -e /run/vramfs-sleep/unsafe
  inside umount -i "$MNT"
}

@test "system: systemd-analyze finds no fault in the units" {
  configure vramfs@.service
  configure vramfs-sleep.service
  configure vramfs-sleep vramfs
  chmod +x vramfs
  exits 0 systemd-analyze verify --man=no "$WORK/vramfs@mnt-vram.service" "$WORK/vramfs-sleep.service"
  # For a misspelt setting it only warns, and still exits with 0.
  prints '' sed -n /vramfs/p <<<"$said"
}

@test "system: the unit's command reports readiness, logs with priorities and saves on SIGTERM" {
  configure vramfs@.service
  command=$(sed -n "s|^ExecStart=||; T; s|%f|$MNT|p" vramfs@.service)
  for socket in "$WORK/notify" "@$WORK/notify"; do
    SIZE=8M OPTIONS="-d cpu --image $WORK/image" NOTIFY_SOCKET=$socket timeout -s KILL "$DEADLINE" \
      python3 "$BATS_TEST_DIRNAME/service_manager.py" "$command" "echo line >>$MNT/f" >"$LOG" 3>&-
    matches "$(<"$LOG")" $'^(<4>umount may[^\n]*\n)?<4>[^\n]*host RAM[^\n]*$'
    exits 1 is_mounted
  done
  prints $'line\nline' sh -c 'lz4 -dc image | tar -xO --wildcards "*f" 2>/dev/null'
}

@test "system: saving and swapoff are ordered before sleep, and before each of NVIDIA's units" {
  local unit later
  for unit in vramfs-sleep vramfs-swap@; do
    configure "$unit.service"
    for later in sleep.target nvidia-{suspend,hibernate,suspend-then-hibernate}.service; do
      grep -qE "^Before=(.* )?$later( |\$)" "$unit.service"
    done
  done
}
