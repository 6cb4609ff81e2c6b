#!/usr/bin/env bats
# The contents of files.

# bats file_tags=quick

load ../../support/helpers

@test "data: overwriting with less leaves nothing of the old text" {
  mount_volume
  echo 'a long line' >f
  echo hi >f
  holds f 'hi\n'
  genbytes 3M >f
  echo hi >f
  holds f 'hi\n'
  : >f
  has '%s %b' '0 0' f
  prints 0 statistic used_bytes
}

@test "data: empty files, holes and directories can be synced" {
  mount_volume
  touch e
  truncate -s 1G hole
  mkdir d
  sync e hole d .
  sync -d e hole
  sync -f e
  echo text | dd of=e conv=fsync oflag=dsync status=none
  holds e 'text\n'
}

@test "data: what truncation cut off comes back as zeros" {
  mount_volume
  printf abcdef >g
  truncate -s 2 g
  truncate -s 6 g
  holds g 'ab\0\0\0\0'

  genbytes 200000 >"$WORK/whole"
  for cut in 0 1 4095 4096 4097 65535 65536 65537 131073; do
    cp "$WORK/whole" g
    truncate -s "$cut" g
    fsop write g 199999 x
    cmp -n "$cut" g "$WORK/whole"
    all_zeros g "$cut" $((199999 - cut))
  done
}

@test "data: memory used before never shows through" {
  mount_sized 8M
  genbytes 8M >old
  rm old
  fsop write gap 70000 x
  all_zeros gap 0 70000
  printf x >small
  truncate -s 100000 small
  all_zeros small 1 99999
  fallocate -l 4M reserved
  fsop write reserved 1000000 x
  all_zeros reserved 0 1000000
  all_zeros reserved 1000001 $((4 * MIB - 1000001))
}

@test "data: two bytes across 2 GiB, 4 GiB and 1 TiB are read back whole" {
  mount_volume
  for border in $((2 * GIB)) $((4 * GIB)) $((1024 * GIB)); do
    fsop write f $((border - 1)) xy
    prints xy fsop read f $((border - 1)) 2
    has %s $((border + 1)) f
  done
  prints xy fsop read f $((4 * GIB - 1)) 2
  all_zeros f 0 "$MIB"
  between "$(statistic used_bytes)" 1 $((6 * CHUNK))
}

@test "data: sizes around every border survive, across slabs" {
  mount_sized 256M -o slab_size=1M
  sizes=(1 511 512 4095 4096 4097 32768 65535 65536 65537 131072 1048575 1048576 1048577 20000003)
  for size in "${sizes[@]}"; do
    genbytes "$size" "$size" >"$size"
  done
  for size in "${sizes[@]}"; do
    cmp "$size" <(genbytes "$size" "$size")
  done
}

@test "data: any block size gives the same bytes, with O_DIRECT too" {
  mount_volume
  genbytes 8M >"$WORK/whole"
  for block in 1000 4096 65537 4M; do
    dd if="$WORK/whole" of=f bs="$block" status=none
    dd if=f bs="$block" status=none | cmp - "$WORK/whole"
  done
  for block in 4096 4M; do
    dd if="$WORK/whole" of=f bs="$block" oflag=direct status=none
    dd if=f bs="$block" iflag=direct status=none | cmp - "$WORK/whole"
  done
}

@test "data: O_APPEND writes at the end, wherever that has moved" {
  mount_volume
  exec {first}>>f {second}>>f
  printf a >&"$first"
  printf b >&"$second"
  printf c >&"$first"
  holds f abc
  truncate -s 1 f
  printf d >&"$second"
  holds f ad

  # Reopened each time, the file grows through every size class.
  for ((i = 0; i < 150; i++)); do
    printf '%0997d' "$i" >>grown
    printf '%0997d' "$i" >>"$WORK/grown"
  done
  cmp grown "$WORK/grown"
}

@test "data: holes take no memory, and SEEK_HOLE and SEEK_DATA find them" {
  mount_volume
  truncate -s 100G f
  has %b 0 f
  prints 0 statistic used_bytes
  prints 0 fsop seek hole f 0
  fails ENXIO fsop seek data f 0

  fsop write f 1M x
  fsop write f 50G y
  prints "$MIB" fsop seek data f 0
  between "$(fsop seek hole f 1M)" $((MIB + 1)) $((MIB + CHUNK))
  prints $((50 * GIB)) fsop seek data f 2M
  prints $((2 * MIB + 5)) fsop seek hole f $((2 * MIB + 5))
  fails ENXIO fsop seek data f 51G
  fails ENXIO fsop seek hole f 100G
  between "$(stat -c %b f)" 2 $((2 * CHUNK / 512))

  cp f copy
  prints y fsop read copy 50G 1
  between "$(statistic used_bytes)" 1 $((4 * CHUNK))
  printf abc >dense
  prints 3 fsop seek hole dense 0
}

@test "data: fallocate reserves, with or without the size" {
  mount_volume
  printf abc >f
  fsop allocate - f 0 4M
  has %s $((4 * MIB)) f
  at_least "$(stat -c %b f)" $((4 * MIB / 512))
  prints abc fsop read f 0 3
  all_zeros f 3 $((4 * MIB - 3))

  fsop allocate keep kept 0 2M
  has %s 0 kept
  at_least "$(statistic used_bytes)" $((6 * MIB))
  fails EOPNOTSUPP fsop allocate collapse f 0 64K
}

@test "data: fallocate punches and zeroes exactly the range" {
  mount_volume
  genbytes 4M >"$WORK/whole"
  for mode in keep,punch zero keep,zero; do
    cp "$WORK/whole" "$mode"
    fsop allocate "$mode" "$mode" 1000 2M
    has %s $((4 * MIB)) "$mode"
    cmp -n 1000 "$mode" "$WORK/whole"
    all_zeros "$mode" 1000 $((2 * MIB))
    cmp -i $((1000 + 2 * MIB)) "$mode" "$WORK/whole"
  done
  between "$(fsop seek hole keep,punch 0)" 1000 "$CHUNK"
  between "$(statistic used_bytes)" $((10 * MIB)) $((10 * MIB + CHUNK))

  fsop allocate keep,zero zero 3M 2M
  has %s $((4 * MIB)) zero
  fsop allocate zero zero 3M 2M
  has %s $((5 * MIB)) zero
  all_zeros zero $((3 * MIB)) $((2 * MIB))
}

@test "data: cp shares chunks and moves nothing over the link" {
  mount_volume
  genbytes 32M >"$WORK/whole"
  cp "$WORK/whole" a
  sync a
  between "$(growth bytes_to_device cp a b)" 0 "$CHUNK"
  between "$(growth bytes_from_device cp a c)" 0 "$CHUNK"
  prints $((32 * MIB)) statistic used_bytes
  prints $((96 * MIB)) statistic logical_bytes
  has %b $((32 * MIB / 512)) b

  between "$(growth used_bytes fsop write b 5000000 changed)" 1 "$CHUNK"
  truncate -s 100 c
  truncate -s 1M c
  cmp a "$WORK/whole"
  all_zeros c 100 $((MIB - 100))
  rm a c
  fsop write "$WORK/whole" 5000000 changed
  cmp b "$WORK/whole"
  eventually prints $((32 * MIB)) statistic used_bytes
}

@test "data: copy_file_range copies any range, also within a file" {
  mount_sized 256M -o slab_size=1M
  mkdir "$WORK/host"
  for dir in "$WORK/host" "$MNT"; do
    cd "$dir"
    genbytes 3000000 1 >from
    genbytes 500000 2 >to
    prints 200000 fsop copy from 1 to 70001 200000
    prints 2000000 fsop copy from 65537 to 655361 2000000
    prints 10 fsop copy from 2999990 to 0 1M
    prints 0 fsop copy from 4M to 0 1M
    prints "$MIB" fsop copy from 0 from 4M 1M
    fails EINVAL fsop copy from 0 from 100 1000
  done
  diff -r "$WORK/host" "$MNT"
}

@test "data: an open file outlives its directory, and leaves nothing" {
  mount_volume
  inodes=$(statistic inodes)
  mkdir d
  genbytes 1M >d/f
  exec {reader}<d/f {writer}>>d/f
  rm -r d
  lists .
  printf more >&"$writer"
  prints 0 stat -L -c %h "/dev/fd/$reader"
  cmp - <(genbytes 1M && printf more) <&"$reader"
  exec {reader}<&- {writer}>&-
  eventually prints 0 statistic used_bytes
  eventually prints "$inodes" statistic inodes
}

@test "data: an open file outlives being renamed over" {
  mount_volume
  echo old >f
  echo new >g
  exec {reader}<f
  mv g f
  prints old cat <&"$reader"
  holds f 'new\n'
  lists . f
}

@test "data: O_TMPFILE makes a file that can be named later" {
  mount_volume
  fsop tmpfile . named text
  holds named text
  has '%a %h' '644 1' named
  fails EEXIST fsop tmpfile . named other
  lists . named
}

@test "data: locks exclude each other" {
  mount_volume
  lockcheck f
}
