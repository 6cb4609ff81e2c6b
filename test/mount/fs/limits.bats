#!/usr/bin/env bats
# The documented limits that no other suite reaches, and shapes that strain them.

load ../../support/helpers

FAR=$((1 << 60))
LARGEST=$(((1 << 63) - 1))

# memory FIELD: the daemon's VmRSS or VmHWM, in bytes.
memory() {
  echo $(($(awk -v key="$1:" '$1 == key { print $2 }' "/proc/$(statistic pid)/status") * KIB))
}

# peak_growth COMMAND...: how far it raises the daemon's memory. Its kernels must have run before.
peak_growth() {
  local before
  echo 5 >"/proc/$(statistic pid)/clear_refs"
  before=$(memory VmRSS)
  "$@" >/dev/null || return 1
  echo $(($(memory VmHWM) - before))
}

warned_once() {
  prints 1 grep -c "warning: .*$1" "$LOG"
}

@test "limits: where only an errno reaches the caller, the log names the limit, once" {
  mount_volume -o nr_inodes=10,metadata_size=1M
  fails ENOSPC strain xattrs names 700 0
  prints $((64 * KIB / 101)) grep -c ^user <(getfattr names)
  warned_once 'names of .* 64 KiB'
  fails ENOSPC strain xattrs values 20 60000
  fails ENOSPC strain xattrs more 20 60000
  warned_once metadata_size=1M
  rm names values more
  fails ENOSPC strain empty . 10
  fails ENOSPC mkdir more
  warned_once nr_inodes=10
}

@test "limits: open files are limited, apart from the metadata" {
  mount_volume -o metadata_size=1M
  echo text >f
  fails ENOSPC strain xattrs full 20 60000
  refused strain open f 4097 true
  matches "$said" 'Too many open files in system'
  warned_once '4096 open files'
  eventually prints text strain open f 4000 'cat f'
}

@test "limits: sparse maps, symlinks and links all end at metadata_size" {
  mount_volume -o metadata_size=256K
  fails ENOSPC strain comb comb 1M 1G
  between "$(statistic metadata_bytes)" $((250 * KIB)) $((256 * KIB))
  rm comb
  touch f
  for maker in 'os.symlink("x" * 4095, name)' 'os.link("f", name)'; do
    mkdir d
    fails ENOSPC python3 -c "import os
for name in (f'd/{i:0255}' for i in range(2000)): $maker"
    between "$(statistic metadata_bytes)" $((240 * KIB)) $((256 * KIB))
    rm -r d
  done
}

@test "limits: the old maps that jobs hold take metadata_size again at most" {
  mount_volume -o metadata_size=256K
  strain comb f 300 4M
  at_least "$(statistic metadata_bytes)" $((160 * KIB))
  for _ in 1 2 3 4; do
    # The answer is not read, so the job stays. Every node of the map is then changed.
    exec {job}<>.vramfs/grep
    echo '-a x f' >&"$job"
    python3 -c 'import os
fd = os.open("f", os.O_RDWR)
for i in range(1, 300): os.copy_file_range(fd, fd, 1, 0, i << 22)'
    between "$(statistic metadata_bytes)" 0 $((512 * KIB))
  done
  warned_once metadata_size=256K
}

@test "limits: truncating works when jobs hold all the metadata that they may" {
  mount_volume -o metadata_size=256K
  for i in {1..40}; do
    fsop write "$i" "$FAR" 'some text'
  done
  for left in 8 7 6 5; do
    exec {job}<>.vramfs/grep
    echo "-a t $(echo {1..40})" >&"$job"
    truncate -s $((FAR + left)) {1..40}
    between "$(statistic metadata_bytes)" 0 $((512 * KIB))
  done
  warned_once metadata_size=256K
  prints 'some ' fsop read 40 "$FAR" 5
}

# bats test_tags=quick
@test "limits: a byte at 2^60 is copied, searched, archived, saved and loaded" {
  mount_sized 8M --image "$WORK/image"
  fsop write far "$FAR" x
  cp far copy
  prints $((1 << 40)) fsop copy far $((FAR + 1 - (1 << 40))) tail 0 $((1 << 40))
  prints x fsop read tail $(((1 << 40) - 1)) 1
  prints 1 vramctl grep -c x copy
  matches "$(<.vramfs/chunks/copy)" "\"offset\": $FAR, \"length\": 1,"
  for format in tar tar.lz4 tar.zst; do
    vramctl archive "a.$format" copy
    between "$(stat -c %s "a.$format")" 1 4096
  done
  vramctl extract a.tar.zst -C out
  exits 1 vramctl encode hex far text
  matches "$said" '2\^60 bytes'
  exits 2 vramctl grep -ao x far
  matches "$said" '256 MiB'
  unmount_volume
  between "$(stat -c %s "$WORK/image")" 1 $((128 * KIB))
  mount_sized 8M --image "$WORK/image"
  for file in far copy out/copy; do
    has %s $((FAR + 1)) "$file"
    prints x fsop read "$file" "$FAR" 1
  done
}

@test "limits: sizes end at 2^63 - 1, and so does their sum in stats" {
  mount_volume
  truncate -s "$LARGEST" a b c
  fsop write a $((LARGEST - 1)) x
  prints x fsop read a $((LARGEST - 1)) 1
  refused append x a
  has %s "$LARGEST" a
  prints "$LARGEST" statistic logical_bytes
  truncate -s 5 a b c
  prints 15 statistic logical_bytes
}

@test "limits: a tree 10,000 deep is renamed, searched and checked" {
  mount_volume
  mkdir t
  strain deep t d 10000 1
  mv t u
  prints "u$(printf '/d%.0s' {1..10000})/0:needle" vramctl grep -r needle u
  prints 10003 statistic inodes
}

@test "limits: a deep tree with long names comes back from an image that is far larger" {
  name=$(printf %0255d 0)
  mount_sized 8M --image "$WORK/image"
  mkdir t
  strain deep t "$name" 300 1
  strain below t "$name" 299 "chmod 750 $name && touch -d @1234 $name"
  unmount_volume
  mount_sized 8M --image "$WORK/image"
  prints '750 1234' strain below t "$name" 299 "stat -c '%a %Y' $name"
  prints needle vramctl grep -rh needle t
}

@test "limits: archives name every member of a branching tree, and extract it with its times" {
  mount_volume
  mkdir -p t/{a,b,a.b}/{c,d}/{e,f/g/h/i/j/k/l/m/n}/o
  touch t/{a,b}/{c/f/g/h,d/e,.}/file
  find t -exec touch -d @1234 {} +
  for format in tar zip; do
    vramctl archive "a.$format" t/a ./t/b/ t/b/../a.b
    vramctl extract "a.$format" -C "$format"
    equal "$(cd "$format" && find t/* a.b -printf '%p %Ts\n' | sort)" \
      "$(find t/* -printf '%p %Ts\n' | sed 's,^t/a\.b,a.b,' | sort)"
  done
}

@test "limits: a list of files or an output path that is too long is refused by its limit" {
  mount_volume
  mkdir t
  strain deep t "$(printf %0255d 0)" 2000 1100
  exits 2 vramctl grep -r needle t
  matches "$said" 'too many files .* 512M|over 5 seconds' # on a slow machine
  tar cf a.tar -T /dev/null
  printf '{"op":"archive.extract","archive":"/a.tar","output_dir":"%s"}' \
    "$(printf '/a%.0s' {1..2048})" >"$WORK/request"
  fails ENAMETOOLONG cp "$WORK/request" .vramfs/jobs/pending/a.json
  matches "$(<.vramfs/jobs/a/status.json)" '4095 bytes'
  lists . a.tar t
}

@test "limits: a pattern past a limit is refused by it" {
  mount_volume
  echo a >f
  nested() {
    printf '(%.0s' $(seq "$1")
    printf a
    printf ')%.0s' $(seq "$1")
  }
  prints a vramctl grep -E "$(nested 120)" f
  exits 2 vramctl grep -E "$(nested 130)" f
  matches "$said" '250 levels'
  exits 2 vramctl grep -E '((){3000}){3000}' f
  matches "$said" '4194304 parts'
  yes abcdefg | head -c 17M >patterns || true
  exits 2 vramctl grep -Ff patterns f
  matches "$said" '16M'
}

@test "limits: the map of a sparse file is archived without being held" {
  mount_volume
  genbytes 1M >tiny
  strain comb small 5000 64K
  vramctl archive "$WORK/a.tar" small
  tar xf "$WORK/a.tar" -C "$WORK"
  has %s $((4999 * CHUNK + 1)) "$WORK/small"
  prints 5000 vramctl grep -c x small
  prints x fsop read "$WORK/small" $((4999 * CHUNK)) 1
  strain comb large 3M 64K
  vramctl hash -a xxh3 tiny >/dev/null # waits for the last kernel to be compiled
  first_bytes() {
    vramctl archive --format tar - large | head -c 1M >"$WORK/start" || true
  }
  between "$(peak_growth first_bytes)" $((-GIB)) $((96 * MIB))
  has %s "$MIB" "$WORK/start"
}

@test "limits: the xattrs of a file with many names are held and stored once" {
  mount_volume
  strain xattrs a 50 60000
  strain xattrs b 50 60000
  mkdir d
  for i in {1..100}; do
    ln a "d/a$i"
    ln b "d/b$i"
  done
  vramctl archive a.tar d
  between "$(stat -c %s a.tar)" 6000000 7000000
  vramctl extract a.tar -C out
  has %h 100 out/d/b7
  getfattr out/d/b7 | prints 50 grep -c ^user
  equal "$(getfattr -d out/d/b7 | tail -n +2 | sort)" "$(getfattr -d b | tail -n +2 | sort)"
}

@test "limits: an archive that expands to far more than the volume stops, and leaves nothing" {
  mount_sized 1M
  yes | head -c 64K >lines || true
  for i in {1..8}; do
    fsop copy lines 0 lines $((CHUNK << (i - 1))) $((CHUNK << (i - 1))) >/dev/null
  done
  vramctl archive bomb.tar.lz4 lines
  vramctl archive bomb.tar.zst lines
  rm lines
  eventually prints 3 statistic inodes
  used=$(statistic used_bytes)
  for bomb in bomb.*; do
    fails ENOSPC vramctl extract "$bomb" -C out
    lists out
    eventually prints "$used" statistic used_bytes
  done
}

@test "limits: a slab_size that would make too many slabs is raised, and bounds a resize" {
  mount_sized 1G --elastic -o slab_size=64K
  warned_once '8192 slabs.* 128K'
  genbytes 1M >f
  prints 8 statistic slabs
  exits 1 vramctl resize . 2G
  matches "$said" '8192 slabs of 128K'
}
