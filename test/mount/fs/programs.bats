#!/usr/bin/env bats
# Real programs. SQLite is in cache.bats.

load ../../support/helpers

@test "programs: mkfs.ext4 makes a sound image in a sparse file" {
  mount_volume
  truncate -s 1G i
  mkfs.ext4 -q -d "$SOURCE_ROOT/src" i
  e2fsck -fn i
}

@test "programs: git clones, repacks and checks a repository" {
  export HOME=$WORK GIT_CONFIG_NOSYSTEM=1
  git config --global user.name Test
  git config --global user.email test@example.invalid
  git init -q origin
  cp -r "$SOURCE_ROOT"/{src,cl,test} origin
  find origin -path origin/.git -prune -o -type d -empty -exec rmdir {} +
  genbytes 3M >origin/blob
  git -C origin add .
  git -C origin commit -q -m first

  mount_volume
  git clone -q --no-local "$WORK/origin" clone
  diff -r -x .git clone "$WORK/origin"
  git -C clone mv src moved
  git -C clone commit -q -m second
  git -C clone gc -q
  git clone -q clone linked
  git -C linked checkout -q HEAD~
  git -C linked fsck --full --strict
  git -C clone fsck --full --strict
  prints '' git -C clone status --porcelain
  diff -r -x .git linked "$WORK/origin"
}

@test "programs: make builds C programs that run, and then has nothing to do" {
  mount_volume
  unset MAKEFLAGS
  cp -r "$SOURCE_ROOT"/test/support/tools/* "$SOURCE_ROOT/src/base" .
  TMPDIR=$MNT make -s -j 2 CFLAGS='-std=c11 -D_GNU_SOURCE' genlog genbytes fsop
  cmp <(./genlog 1M) <(genlog 1M)
  make -q genlog
  touch -d '1 hour ago' genlog
  exits 1 make -q genlog
}

@test "programs: rsync -aHAX, cp -a and tar keep everything (root)" {
  needs_root
  # The host's own filesystem may lack xattrs or ACLs, so the tree starts on the volume.
  mount_volume
  mkdir -p tree/{dir,empty}
  cp -r "$SOURCE_ROOT/src" tree
  genbytes 3M >tree/dir/data
  fsop write tree/sparse 10M end
  ln tree/dir/data tree/hard
  ln -s dir/data tree/soft
  mkfifo tree/fifo
  mknod tree/null c 1 3
  chown -h "$ALICE:$STAFF" tree/hard tree/soft
  chmod 4750 tree/hard
  setfattr -n user.note -v kept tree/hard tree/dir
  setfacl -m "u:$BOB:rx,d:g:$STAFF:rwx" tree/dir
  touch -d @1000000000.123456789 tree/sparse

  rsync -aHAX tree/ by-rsync
  cp -a tree by-cp
  mkdir by-tar
  tar -C tree --format=posix --acls --xattrs -cS . | tar -C by-tar --acls --xattrs -xp
  for copy in by-rsync by-cp by-tar; do
    prints '' rsync -aHAX --checksum --delete --dry-run --itemize-changes tree/ "$copy"
    has '%h %a %u' "2 4750 $ALICE" "$copy/hard"
    prints kept getfattr --only-values -n user.note "$copy/dir"
    matches "$(getfacl -cn "$copy/dir")" "default:group:$STAFF:rwx"
  done
}

@test "programs: fio verifies buffered, direct, asynchronous and mapped writes" {
  mount_roomy
  fio --output="$WORK/fio.log" --size=16M --verify=crc32c --verify_fatal=1 --verify_state_save=0 \
    --name=stream --rw=write --bs=1M \
    --name=random --rw=randwrite --bsrange=512-128k --numjobs=2 \
    --name=direct --rw=randwrite --bs=64k --direct=1 --ioengine=libaio --iodepth=8 \
    --name=mapped --rw=randwrite --bs=16k --ioengine=mmap ||
    fail "$(<"$WORK/fio.log")"
}
