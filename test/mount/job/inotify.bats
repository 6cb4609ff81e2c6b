#!/usr/bin/env bats
# The inotify events for files that jobs make.

load ../../support/helpers

# announces PATH COMMAND...: those are all the events in `out`.
announces() {
  prints "modify $1"$'\n'"close_write $1" run_python watch.py out -- "${@:2}"
}

@test "inotify: an output raises events once it is whole, and a failure raises none" {
  mount_volume
  mkdir out
  echo hello >a
  announces out/a.tar vramctl archive out/a.tar a
  announces out/a.tar vramctl archive out/a.tar a
  announces out/a.hex vramctl encode hex a out/a.hex
  announces out/a vramctl decode hex out/a.hex out/a
  announces out/a.zst vramctl compress out/a
  announces out/a vramctl decompress out/a.zst
  prints '' run_python watch.py out -- sh -c '! vramctl decode hex a out/a 2>/dev/null'
  lists out a a.hex a.tar
}

@test "inotify: extracted files raise events, and keep their times and modes" {
  mount_volume
  mkdir -p tree/sub out/sub
  echo a >tree/a
  echo b >tree/sub/b
  chmod 4555 tree/a
  touch -m -d @1000000000.123456789 tree/a
  touch -a -d @1100000000.5 tree/a
  vramctl archive a.tar -C tree a sub
  zstd -q a.tar
  run_python watch.py out out/sub -- vramctl extract a.tar -C out >"$WORK/events"
  prints $'close_write out/a\nclose_write out/sub/b' grep close_write "$WORK/events"
  has '%a %.9X %.9Y' '4555 1100000000.500000000 1000000000.123456789' out/a
  prints '' run_python watch.py out out/sub -- vramctl extract --skip-old-files a.tar -C out
  run_python watch.py out out/sub -- vramctl extract a.tar.zst -C out >"$WORK/events"
  prints 2 grep -cE '^(moved_to|create) out/(a|sub/b)$' "$WORK/events"
  lists out a sub
}

@test "inotify: a watcher hears of every one of many files" {
  mount_volume
  mkdir out
  python3 -c 'import tarfile
with tarfile.open("a.tar", "w") as tar:
    for i in range(1200): tar.addfile(tarfile.TarInfo(str(i)))'
  prints 1200 grep -c close_write <(run_python watch.py out -- vramctl extract a.tar -C out)
}

# shellcheck disable=SC2016 # for that shell
@test "inotify: command files and background jobs raise events too" {
  mount_volume
  mkdir out
  echo hello >a
  announces out/a.hex sh -c 'echo "hex a out/a.hex" >.vramfs/encode && cat .vramfs/encode'
  announces out/a.tar sh -c 'cd .vramfs/jobs && echo "$0" >pending/1.json && cat 1/wait' \
    '{"op": "archive.compress", "output": "/out/a.tar", "paths": ["/a"]}'
  announces out/a sh -c 'cd .vramfs/jobs && echo "$0" >pending/2.json && cat 2/wait' \
    '{"op": "archive.extract", "archive": "/out/a.tar", "output_dir": "/out"}'
  cmp a out/a
  prints $'modify ./b\nclose_write ./b' run_python watch.py . -- \
    sh -c 'echo "hex a b" >.vramfs/encode && cat .vramfs/encode'
}

@test "inotify: a job's events are raised with its caller's rights (root)" {
  needs_root
  mount_volume
  mkdir -m 777 out
  echo hello >a
  chmod 444 a
  vramctl archive a.tar a
  extract='echo "a.tar -C out" >.vramfs/extract && cat .vramfs/extract'
  prints 'modify out/a' run_python watch.py out -- \
    setpriv --reuid 1000 --regid 1000 --clear-groups sh -c "$extract"
  has %u 1000 out/a
  announces out/a sh -c "$extract"
}
