#!/usr/bin/env bats
# GPU mappings: what a program sees, what the volume holds, and when the memory comes back.

load ../../support/helpers
load ../../support/cuda
load ../../support/image
load mapping

# sample NAME SIZE [SEED]: makes the file on the volume, and its equal in $WORK.
sample() {
  genbytes "${@:2}" | tee "$WORK/$1" >"$1"
}

# bats test_tags=quick
@test "mapping: programs share one copy, and the volume holds no more than before" {
  mount_on_card 48M
  reserved=$(statistic reserved_bytes)
  sample f 35M
  hold first f
  hold second f
  traffic=$(growth bytes_from_device maps_as "$WORK/f" f)
  equal "$traffic" 0
  eventually prints "$reserved" statistic reserved_bytes
  prints $((36 * MIB)) statistic exported_bytes
  prints $((36 * MIB)) statistic used_bytes
  prints $((36 * MIB)) df_used
  prints 2 statistic gpu_mappings
  prints 1 statistic gpu_mapped_files
  prints $((35 * MIB)) statistic gpu_mapped_bytes
  prints $((70 * MIB)) statistic gpu_mapping_saved_bytes
  is_clean
  let_go first "$WORK/f"
  let_go second "$WORK/f"
  prints 0 statistic gpu_mapping_saved_bytes
  # The next program finds the file in place.
  copied=$(traced device_copy bytes)
  maps_as "$WORK/f" f
  prints "$copied" traced device_copy bytes
  rm f
  eventually prints 0 df_used
  prints 0 statistic exported_bytes
  prints "$reserved" statistic reserved_bytes
  genbytes 48M >full
}

@test "mapping: a file fills the volume, on a card with no room for a second copy" {
  mount_on_card 64M
  [[ $DEVICE == gpu ]] || between $((MOCK_CUDA_MIB * MIB - $(statistic reserved_bytes))) 1 $((60 * MIB))
  sample f $((64 * MIB - 100))
  maps_as "$WORK/f" f -a 156:1M
  prints $((64 * MIB)) statistic exported_bytes
  # With no mapper, it can be overwritten in place although the volume is full.
  genbytes 5M 2 | tee >(dd of="$WORK/f" conv=notrunc status=none) | dd of=f bs=1M iflag=fullblock conv=notrunc status=none
  prints 0 statistic exported_bytes
  is_clean
  eventually cmp f "$WORK/f"
  maps_as "$WORK/f" f
}

@test "mapping: an elastic volume gives up its arenas, and then the export" {
  mount_on_card 100M --elastic
  scratch=$(statistic reserved_bytes)
  sample f 96M
  hold one f
  prints $((scratch + 96 * MIB)) statistic reserved_bytes
  if [[ $DEVICE == cpu ]]; then
    refused vramctl resize "$MNT" 200M
    matches "$said" 'does not fit'
  fi
  rm f
  let_go one "$WORK/f"
  eventually prints "$scratch" statistic reserved_bytes
}

@test "mapping: it is a snapshot, whatever is done to the file" {
  mount_on_card 48M
  for change in 'dd if=/dev/zero of=f bs=100K seek=3 count=9 conv=notrunc' 'truncate -s 1000 f' \
    'fallocate -p -o 5000 -l 1M f' 'cp /dev/null f' 'echo more >>f' 'echo new >g; mv g f' 'rm f'; do
    sample f 3000001
    mkdir -p "$WORK/model"
    cp f "$WORK/model"
    hold before f
    sh -c "$change" 2>/dev/null
    (cd "$WORK/model" && sh -c "$change" 2>/dev/null)
    [[ ! -s f ]] || maps_as "$WORK/model/f" f
    is_clean
    let_go before "$WORK/f"
    [[ ! -e f ]] || cmp <(dd if=f bs=1M iflag=direct status=none) "$WORK/model/f"
    rm -f f
    eventually prints 0 statistic used_bytes
  done
}

@test "mapping: stores to a shared mapping of the file on the host are in the snapshot" {
  mount_on_card 48M
  sample f 1M
  python3 -c 'import mmap, subprocess, sys
with open("f", "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
    memory[5000:5005] = b"hello"
    subprocess.run(["gpumap", "-n", "-o", sys.argv[1], "f"], check=True)' "$WORK/mapped"
  cmp "$WORK/mapped" f
  grep -qa hello "$WORK/mapped"
}

@test "mapping: a mapped file is read, searched, hashed, archived and saved as any other" {
  install -d "$WORK/disk"
  mount_on_card 48M --image "$(image)"
  genlog 20M | tee "$WORK/log" >log
  hold one log -a 40:1M
  prints exported jq -r '[.extents[].kind] | unique[]' <(vramctl chunks log)
  cmp <(dd if=log bs=1M iflag=direct status=none) "$WORK/log"
  agrees_with_grep -n 'timeout.*[0-9]$' log
  agrees_with_xxhsum log
  prints "$(sha256sum <log | cut -c -64)" jq -r '.files[0].digest' <(vramctl hash --json --run-on device -a sha256 log)
  vramctl archive log.zip log
  cmp <(unzip -p log.zip) "$WORK/log"
  vramctl encode base64 log "$WORK/encoded"
  cmp <(base64 -d "$WORK/encoded") "$WORK/log"
  sharecheck read cuda direct log
  unmount_volume
  mount_on_card 48M --image "$(image)"
  cmp log "$WORK/log"
  let_go one "$WORK/log"
}

@test "mapping: compressed, sparse, duplicate and reserved files work, and shrink again for room" {
  mount_on_card 48M --compress --dedup
  genlog 6M >part
  cat part part >compressed
  head -c 1M /dev/zero >>compressed
  truncate -s 5M sparse
  genbytes 100 | dd of=sparse bs=1 seek=2000000 conv=notrunc status=none
  truncate -s 3M holes
  fallocate -l 3M reserved
  genlog 1M | dd of=reserved conv=notrunc status=none
  sync ./*
  before=$(statistic used_bytes)
  for name in compressed sparse holes reserved; do
    cp "$name" "$WORK/$name"
    blocks=$(stat -c %b "$name")
    hold "$name" "$name" -a 8:1
    has %b "$blocks" "$name"
  done
  prints $(((14 + 6 + 4 + 4) * MIB)) statistic exported_bytes
  genlog 10M 2 >other
  sync other
  is_clean
  for name in compressed sparse holes reserved; do
    let_go "$name" "$WORK/$name"
  done
  rm other
  genbytes $((46 * MIB - before)) >filler
  prints 0 statistic exported_bytes
  for name in compressed sparse holes reserved; do
    cmp <(dd if="$name" bs=1M iflag=direct status=none) "$WORK/$name"
  done
}

@test "mapping: a file that needs more room than there is gets a copy, and the reason" {
  mount_on_card 16M
  truncate -s 1T huge
  exits 1 gpumap -n huge
  matches "$said" 'not supported: .*would not fit on the volume'
  exits 1 gpumap huge
  matches "$said" 'Cannot allocate memory: .*a copy was needed because .*would not fit'
  sample f 9M
  cp f clone
  copies 'needs 10M more .* has 7M free' f
  prints $((9 * MIB)) statistic used_bytes
  rm clone
  maps_as "$WORK/f" f
}

@test "mapping: a full volume refuses to change a mapped file, but keeps what fallocate promised" {
  mount_on_card 16M
  sample f 4M
  fallocate -l 4M reserved
  cp reserved "$WORK/reserved"
  hold one f
  hold two reserved
  fill_volume filler
  fails ENOSPC dd if=/dev/urandom of=f bs=1M count=1 conv=notrunc status=none
  dd if="$WORK/f" of=reserved bs=1M conv=notrunc status=none
  cmp f reserved
  let_go one "$WORK/f"
  let_go two "$WORK/reserved"
}

@test "mapping: a volume with room of its own needs none on the card" {
  MOCK_CUDA_MIB=240 mount_on_card 96M
  reserved=$(statistic reserved_bytes)
  sample f 20M
  maps_as "$WORK/f" f
  eventually prints "$reserved" statistic reserved_bytes
}

@test "mapping: a file stays in place if moving back would give a writer no room" {
  mount_on_card 48M
  sample f 20M
  maps_as "$WORK/f" f
  fill_volume filler
  prints $((20 * MIB)) statistic exported_bytes
}

@test "mapping: a job that holds the file's old memory is not cancelled for it" {
  mount_on_card 48M
  genlog 30M >f
  exec {lines}< <(vramctl grep . f 3>&-)
  read -r first <&"$lines"
  copies 'needs 30M more' f
  cmp <(echo "$first" && cat <&"$lines") <(grep . f)
  maps_as f f
}

@test "mapping: each card of a pool gets back what it gave up" {
  POCL_DEVICES='pthread pthread' mount_importing 96M -d 0,1
  first=$(statistic device_0_reserved_bytes) second=$(statistic device_1_reserved_bytes)
  sample f 90M
  maps_as "$WORK/f" f
  rm f
  eventually prints 0 statistic exported_bytes
  eventually prints "$first" statistic device_0_reserved_bytes
  eventually prints "$second" statistic device_1_reserved_bytes
}

@test "mapping: resizing leaves mapped memory alone, and counts it" {
  mount_on_card 32M
  scratch=$(($(statistic reserved_bytes) - 32 * MIB))
  sample f 20M
  hold one f
  eventually prints $((scratch + 32 * MIB)) statistic reserved_bytes
  vramctl resize "$MNT" 48M
  prints $((scratch + 48 * MIB)) statistic reserved_bytes
  genbytes 28M >other
  rm other
  eventually prints $((20 * MIB)) df_used
  refused vramctl resize "$MNT" 16M
  matches "$said" 'the files take 20M'
  vramctl resize "$MNT" 20M
  is_clean
  rm f
  let_go one "$WORK/f"
  eventually prints $((scratch + 20 * MIB)) statistic reserved_bytes
}

@test "mapping: many small files leave the volume with few arenas" {
  mount_on_card 64M
  arenas=$(statistic arenas) reserved=$(statistic reserved_bytes)
  for i in {1..20}; do
    sample "f$i" $((i * 1000)) "$i"
    maps_as "$WORK/f$i" "f$i"
  done
  for i in {1..20}; do
    rm "f$i"
    eventually prints $(((20 - i) * 2 * MIB)) statistic exported_bytes
    eventually prints "$reserved" statistic reserved_bytes
  done
  between "$(statistic arenas)" 1 $((arenas + 1))
}

# bats test_tags=quick
@test "mapping: the memory returns when the file and a killed mapper have both gone" {
  mount_on_card 48M
  sample f 4M
  hold one f
  rm f
  prints $((4 * MIB)) df_used
  kill -KILL "${HOLDERS[one]}"
  eventually prints 0 df_used
  prints 0 statistic gpu_mappings
}

@test "mapping: a program outlives an unmount, and a daemon that is killed" {
  mount_on_card 48M
  sample f 20M
  hold unmounted f
  unmount_volume
  mount_on_card 48M
  cp "$WORK/f" f
  hold crashed f
  kill -KILL "$(statistic pid)"
  wait "$supervisor" || true
  supervisor=
  leave_mount
  unmount -l
  let_go unmounted "$WORK/f"
  let_go crashed "$WORK/f"
}

@test "mapping: the file is placed so that most bytes are aligned" {
  mount_on_card 48M
  sample f 17M
  prints 'shared 0' gpumap -A f
  for start in 8 56 144 255; do
    prints "shared $((256 - start))" gpumap -A -a "$start:1M" -o "$WORK/mapped" f
    cmp "$WORK/mapped" "$WORK/f"
  done
  prints 'shared 200' gpumap -A -a 0:1K -a 56:1M f
  # Three extents that are 16 apart count for more than one that is larger than each.
  prints 'shared 216' gpumap -A -a 0:2M -a 8:1M -a 24:1M -a 40:1025K f
  prints $((18 * MIB)) statistic exported_bytes
  hold one f -a 56:1M
  copies 'already mapped with another alignment' f
  maps_as "$WORK/f" f -a 312:1M
  prints 'shared 200' gpumap -A -a 72:1M -o "$WORK/mapped" f
  cmp "$WORK/mapped" "$WORK/f"
}

@test "mapping: a file elsewhere, an empty one, or another GPU gives a copy that says so" {
  mount_on_card 48M
  sample f 3M
  copies 'not on vramfs' "$WORK/f"
  exits 0 gpumap -A -a 56:1M "$WORK/f"
  matches "$said" ' 200$'
  touch empty
  copies 'the file is empty' empty
  fails EISDIR gpumap .
  if [[ $DEVICE == cpu ]]; then
    copies 'the volume is on another device' f -d 1
    exits 1 gpumap -d 9 f
    matches "$said" 'no CUDA device 9'
    unmount_volume
    mount_sized 8M
    cp "$WORK/f" f
    copies 'the driver of .* lacks cl_khr_external_memory' f
  fi
  prints 0 statistic exported_bytes
}
