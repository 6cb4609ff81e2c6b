#!/usr/bin/env bats
# What an image holds, when it is saved, and which are refused.

load ../../support/helpers
load ../../support/image

FIXTURE=$SOURCE_ROOT/test/fixtures/image-v1

# bats test_tags=quick
@test "image: every kind of thing comes back, and lz4 with tar recovers it too (root)" {
  needs_root
  mount_image 16M
  make_every_kind
  describe_tree >"$WORK/before"
  fsop socket socket
  touch -d "$(sed -n 's/^\. d .*mtime=\([0-9.]*\) .*/@\1/p' "$WORK/before")" .
  remount_image 16M -o slab_size=1M,compress,dedup
  describe_tree | diff -a "$WORK/before" -
  has %a 600 "$(image)"
  lists "$WORK/disk" image image.lock

  mkdir "$WORK/rescued"
  cd "$WORK/rescued"
  lz4 -dc "$(image)" | tar xp --xattrs --xattrs-include='*' --acls --warning=no-timestamp
  diff -r --no-dereference -x fifo -x char -x block -x huge . "$MNT"
  prints "$(cd "$MNT" && getfacl -n shared copy .)" getfacl -n shared copy .
  prints end tail -c 3 huge
}

# bats test_tags=quick
@test "image: the version 1 fixture loads whole (root)" {
  needs_root
  mkdir disk
  cp "$FIXTURE.tar.lz4" "$(image)"
  mount_image 1M -o ro
  describe_tree | diff -a "$FIXTURE.txt" -
  has %.9X 981173106.123456789 fifo
  prints end tail -c 3 huge
  prints $((20 * GIB)) fsop seek data huge 0
  prints $((3 * CHUNK)) fsop seek data sparse 0
  refused vramctl save .
  matches "$said" 'read-only'
  unmount_volume
  cmp "$FIXTURE.tar.lz4" "$(image)"
}

@test "image: an untouched image is not written again, a missing one is, and options rule the root" {
  mount_image 16M
  echo one >f
  chmod 710 .
  remount_image 16M
  local inode
  inode=$(stat -c %i.%.9Z "$(image)")
  holds f 'one\n'
  has %a 710 .
  remount_image 16M
  has %i.%.9Z "$inode" "$(image)"
  rm "$(image)"
  remount_image 16M -o mode=750
  holds f 'one\n'
  has %a 750 .
}

@test "image: SIGTERM saves open files and the dirty pages of mappings" {
  mount_image 16M
  exec 4>open
  echo written >&4
  spawn python3 -c '
import mmap, time
with open("mapped", "w+b") as file:
    file.truncate(1 << 20)
    pages = mmap.mmap(file.fileno(), 0)
pages[:] = b"m" * (1 << 20)
open("../stored", "w").close()
time.sleep(60)'
  eventually test -e "$WORK/stored"
  kill "$(statistic pid)"
  await_daemon
  exits 1 is_mounted
  prints written saved open
  saved mapped | cmp - <(head -c 1M /dev/zero | tr '\0' m)
}

@test "image: --save-every saves after each kind of change, and only then" {
  mount_image 16M -o save_every=50ms
  local change saves=0
  sleep 0.2
  prints 0 statistic image_saves
  prints "$(image)" statistic image
  for change in 'mkdir d' 'touch d/f' 'append x d/f' 'chmod 600 d/f' 'ln d/f g' 'mv g h' \
    'setfattr -n user.a h' 'setfattr -x user.a h' 'fallocate -l 9 h' 'rm h'; do
    $change
    eventually prints "$(find . -printf '%p %s\n' | wc -l)" sh -c "lz4 -dc '$(image)' | tar t | wc -l"
    eventually sh -c "[ \$(sed -n 's/^image_saves //p' .vramfs/stats) -gt $saves ]"
    sleep 0.1
    saves=$(statistic image_saves)
  done
  eventually prints 600 sh -c "lz4 -dc '$(image)' | tar xp -C '$WORK' ./d/f && stat -c %a '$WORK/d/f'"
  sleep 0.3
  saves=$(statistic image_saves)
  cat d/f >/dev/null
  ls -R >/dev/null
  sleep 0.3
  prints "$saves" statistic image_saves
  prints none statistic image_error
  between "$(statistic image_saved_at)" $((EPOCHSECONDS - 60)) "$EPOCHSECONDS"
}

@test "image: a save is of one moment, while writers carry on" {
  mount_image 64M
  echo 0 | tee first >last
  genbytes 8M >middle
  # shellcheck disable=SC2016 # for that shell
  spawn bash -c 'for ((i = 1; i < 1000000; i++)); do
    echo $i >first.new; mv first.new first; echo $i >last.new; mv last.new last
    [[ ! -e ../stop ]] || break; done'
  local round first seen=
  for round in 1 2 3 4; do
    vramctl save . "$WORK/$round.img"
    first=$(saved first "$WORK/$round.img")
    between "$(saved last "$WORK/$round.img")" $((first - 1)) "$first"
    seen+=" $first"
  done
  touch "$WORK/stop"
  await_children
  [[ $seen != " $first $first $first $first" ]] || fail "the writer made no progress"
}

@test "image: kill -9 at any moment leaves the old image or the new" {
  mount_image 32M
  genbytes 6M >bulk
  echo 0 >round
  vramctl save .
  local round pid started=${EPOCHREALTIME/./} span kept=0
  vramctl save .
  span=$((${EPOCHREALTIME/./} - started))
  for round in {1..8}; do
    echo "$round" >round
    pid=$(statistic pid)
    leave_mount
    if ((round % 2)); then
      spawn vramctl save "$MNT" 2>/dev/null
    else
      kill "$pid"
    fi
    sleep "$((span * round / 6))e-6"
    kill -KILL "$pid" 2>/dev/null || true
    wait "$supervisor" || true
    await_children 2>/dev/null || true
    ! is_mounted || unmount
    mount_image 32M
    matches "$(<round)" "^($kept|$round)$"
    kept=$(<round)
    genbytes 6M | cmp - bulk
  done
}

# flip OFFSET: inverts a byte of the image.
flip() {
  python3 -c '
import sys
with open(sys.argv[1], "r+b") as file:
    file.seek(int(sys.argv[2]))
    byte = file.read(1)[0]
    file.seek(-1, 1)
    file.write(bytes([byte ^ 255]))' "$(image)" "$1"
}

@test "image: damaged, truncated, foreign and newer ones are refused, and left alone" {
  mount_image 16M
  genbytes 300K >noise
  genlog 300K >log
  unmount_volume
  cp "$(image)" good
  local size offset first_block
  size=$(stat -c %s good)
  for offset in 5 8 200000 $((size - 20)); do
    cp good "$(image)"
    flip "$offset"
    refuses_image 'image .* is damaged'
  done
  for offset in 3 200000 $((size - 1)); do
    head -c "$offset" good >"$(image)"
    refuses_image 'is damaged \(it is truncated'
  done
  first_block=$((15 + ($(od -An -tu4 -j7 -N4 good) & 0x7fffffff)))
  { head -c "$first_block" good && tail -c +$((first_block + 9 + CHUNK)) good; } >"$(image)"
  refuses_image 'is damaged'
  lz4 -dc good >good.tar
  head -c 400K good.tar | lz4 -c >"$(image)"
  refuses_image 'is damaged \(it is truncated'

  : >"$(image)"
  refuses_image 'not a vramfs image \(it is empty'
  gzip <good.tar >"$(image)"
  refuses_image 'not a vramfs image'
  tar c good | lz4 -c >"$(image)"
  refuses_image "not a vramfs image \(it does not start with an image's header"
  LC_ALL=C sed 's/VRAMFS.version=1/VRAMFS.version=7/' good.tar | lz4 -c >"$(image)"
  refuses_image 'has format version 7, .* up to version 1'

  lz4 -c good.tar >"$(image)"
  flip 100000
  refuses_image 'wrong checksum'
  lz4 -c good.tar >"$(image)"
  mount_image 16M
  genbytes 300K | cmp - noise
}

# splice NUMBER...: prints the image `good` with those of its blocks, and its own ending.
splice() {
  python3 -c '
import sys
good, at, blocks = open("good", "rb").read(), 7, []
while size := int.from_bytes(good[at : at + 4], "little") & 0x7FFFFFFF:
    blocks.append(good[at : at + size + 8])
    at += size + 8
chosen = b"".join(blocks[int(number)] for number in sys.argv[1:])
sys.stdout.buffer.write(good[:7] + chosen + good[at:])' "$@"
}

@test "image: sound blocks that are out of place, and bytes after the end, are refused" {
  mount_image 1M
  genbytes 300K >noise # its blocks are all of one size
  unmount_volume
  cp "$(image)" good
  splice 0 1 2 3 4 | cmp - good
  local order kept
  for order in '0 2 1 3 4' '0 1 1 3 4' '0 1 1 2 3 4'; do
    # shellcheck disable=SC2086 # a list
    splice $order >"$(image)"
    refuses_image 'is damaged'
  done
  for kept in -60 -72 -76; do # without the index, the order sum, and the end mark
    head -c "$kept" good >"$(image)"
    refuses_image 'is damaged \(it is truncated'
  done
  cat good good >"$(image)"
  refuses_image 'is damaged'
  lz4 -dc good >good.tar
  { lz4 -c good.tar && echo more; } >"$(image)"
  refuses_image 'other bytes follow its LZ4 frame'
  cat good.tar good.tar | lz4 -c >"$(image)"
  refuses_image 'other bytes follow its tar stream'
  { cat good.tar && head -c 9K /dev/zero; } | lz4 -c >"$(image)"
  mount_image 1M
  genbytes 300K | cmp - noise
}

@test "image: one that does not fit is refused, with the limit that it met" {
  mount_image 16M
  genbytes 12M >big
  fsop populate . 1000
  unmount_volume
  refuses_image 'too large for a volume of 1M' 1M
  refuses_image 'too large for a volume of 11M: it was saved with .16M.;' 11M
  refuses_image 'too many files .*, 1002: raise nr_inodes' 16M -o nr_inodes=100
  refuses_image '1002.* metadata_size' 16M -o metadata_size=100K
}

@test "image: bad paths and times are refused before anything is mounted" {
  local start=(vramfs "$MNT" 1M "${MOUNT_OPTIONS[@]}")
  ln -s mnt/new link
  refuses_to_start 1 'inside its own mount' "${start[@]}" --image mnt/image
  refuses_to_start 1 'inside its own mount' "${start[@]}" --image link
  refuses_to_start 1 'a directory that exists' "${start[@]}" -o image=missing/image
  refuses_to_start 1 'no regular file' "${start[@]}" --image reports
  refuses_to_start 2 'add --image' "${start[@]}" --save-every 1s
  refuses_to_start 2 "bad time '0'" "${start[@]}" --image i --save-every 0
  refuses_to_start 2 "bad time '5x'" "${start[@]}" -o image=i,save_every=5x
  lists mnt
}

# Leaves no room for another byte, with all the ways in which files can take less than their size.
fill_to_the_brim() {
  local i
  genlog 1M >log
  genbytes 1M >noise
  head -c 1M /dev/zero >zeros
  for i in {1..12}; do
    cp noise "copy$i"
    truncate -s $((i * 70001)) "copy$i"
    cp log "log$i"
    genbytes $((i * i * 100)) "$i" >"small$i"
    cp "small$i" "small-copy$i"
    fsop write sparse $((i * CHUNK)) "$i"
  done
  truncate -s $((CHUNK - 100)) copy1
  truncate -s 1M copy1
  mv noise last-of-its-copies
  genlog 20M 1 | dd of=filler bs=1M iflag=fullblock status=none 2>/dev/null || true
  python3 -c '
import random
random.seed(1)
for size in 20000, 3000, 1000:
    try:
        for number in range(3000):
            with open(f"crumb{size}-{number}", "wb", buffering=0) as crumb:
                crumb.write(random.randbytes(size))
    except OSError:
        pass'
  between "$(statistic free_bytes)" 0 $((2 * CHUNK))
}

@test "image: a full volume fits back, in every mode" {
  local mode
  for mode in rw compress dedup compress,dedup; do
    echo "mode: $mode"
    mount_image 4M -o "$mode,slab_size=1M"
    fill_to_the_brim
    vramctl hash -r . | sort >"$WORK/before"
    remount_image 4M -o "$mode,slab_size=1M"
    vramctl hash -r . | sort | diff "$WORK/before" -
    prints $((4 * MIB)) statistic total_bytes
    unmount_volume
    rm "$(image)"
  done
}

@test "image: copies that were cut short fit back, though together they exceed all room" {
  mount_image 128K
  genbytes 64K >whole
  python3 -c '
import os
with open("whole", "rb") as whole:
    for length in range(40000, 40400):
        with open(f"cut{length}", "wb") as cut:
            os.copy_file_range(whole.fileno(), cut.fileno(), 65536, 0)
            cut.truncate(length)'
  cp whole ends-in-its-last-block
  truncate -s 64000 ends-in-its-last-block
  cp ends-in-its-last-block extended
  truncate -s 62000 extended
  truncate -s 1M extended
  rm whole
  genbytes 64K 1 >other
  describe_tree >"$WORK/before"
  remount_image 128K
  describe_tree | diff "$WORK/before" -
}

@test "image: compressed chunks that were cut back to what does not compress fit back" {
  mount_image 1M --compress
  python3 -c '
import os, random
random.seed(1)
try:
    for number in range(200):
        with open(f"cut{number}", "wb", buffering=0) as cut:
            cut.write(random.randbytes(9000) + b"x" * 7000)
            os.fsync(cut.fileno())
            cut.truncate(9000)
except OSError:
    pass'
  at_least "$(statistic logical_bytes)" $((800 * KIB))
  describe_tree >"$WORK/before"
  remount_image 1M --compress
  describe_tree | diff "$WORK/before" -
}

@test "image: leftover short chunks fit back, and what they strand does not add to the size" {
  mount_image 64K
  local size
  genbytes 8000 >large
  for size in 100 2000 4000 4001 5000; do
    genbytes "$size" "$size" >"lodger$size"
  done
  describe_tree >"$WORK/before"
  remount_image 64K
  describe_tree | diff "$WORK/before" -
  prints "$CHUNK" statistic total_bytes
  vramctl resize . 64K
  fails ENOSPC dd if=/dev/urandom of=large bs=1K count=64 oflag=append conv=notrunc status=none
  for size in {1..64}; do
    genbytes 1K "$size" >"crumb$size" 2>/dev/null || break
  done
  prints "$CHUNK" statistic used_bytes
  describe_tree >"$WORK/before"
  remount_image 64K
  describe_tree | diff "$WORK/before" -
}

@test "image: an ACL that names a user twice, as Linux allows, comes back" {
  mount_image 1M
  touch f
  python3 -c '
import os, struct
entries = (1, 6, -1), (2, 6, 7), (2, 4, 7), (4, 4, -1), (16, 6, -1), (32, 0, -1)
acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
os.setxattr("f", "system.posix_acl_access", acl)'
  describe_tree >"$WORK/before"
  remount_image 1M
  describe_tree | diff "$WORK/before" -
}

@test "image: a volume whose metadata is full fits back" {
  mount_image 1M -o metadata_size=1M
  mkdir old
  touch old/{1..2400}
  python3 -c '
import errno, os
for length in 2000, 1:
    try:
        for number in range(3000):
            os.symlink("x" * length, f"link{length}-{number}")
    except OSError as error:
        assert error.errno == errno.ENOSPC'
  between "$(statistic metadata_bytes)" $((MIB - 16 * KIB)) "$MIB"
  find . | sort >"$WORK/before"
  remount_image 1M -o metadata_size=1M
  find . | sort | diff "$WORK/before" -
  prints "$MIB" statistic max_metadata_bytes
}
