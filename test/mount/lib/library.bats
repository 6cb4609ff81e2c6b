#!/usr/bin/env bats
# libvramfs. With no GPU, CUDA and OpenCL's import are mocks.

load ../../support/helpers
load ../../support/cuda
load ../../support/reduction

KINDS=(host cuda)

# copy_file KIND WAY FROM TO
copy_file() {
  sharecheck copy "$1" "$2" "$3" <<<"$4"
}

protocol() {
  python3 "$BATS_TEST_DIRNAME/share_protocol.py" "$1"
}

# Prints how many descriptors, and how many mappings, the daemon holds for its clients.
holdings() {
  local process
  process=/proc/$(statistic pid)
  find "$process/fd" -lname 'socket:*' -o -lname '/memfd:*' -o -lname '/dev/nvidiactl' | wc -l
  grep -cE 'memfd:(vramfs|offered|mock-cuda)' "$process/maps" || true
}

@test "library: random ranges match a model, in every cache mode" {
  for cache in auto none full; do
    mount_importing 64M --cache "$cache" -o slab_size=1M
    for kind in "${KINDS[@]}"; do
      sharecheck model "$kind" direct "model-$kind"
      [[ $cache == none ]] || sharecheck coherence "$kind" direct "mapped-$kind"
    done
    unmount_volume
  done
}

@test "library: random ranges match a model over compressed and shared chunks" {
  mount_importing 64M --compress --dedup
  for kind in "${KINDS[@]}"; do
    sharecheck model "$kind" direct "$kind"
  done
  at_least "$(traced device_unpack count)" 1
  at_least "$(statistic dedup_saved_bytes)" 1
}

@test "library: a pool's other device is reached too" {
  POCL_DEVICES='pthread pthread' mount_importing 32M -d 0,1
  for kind in "${KINDS[@]}"; do
    sharecheck model "$kind" direct "$kind"
  done
  at_least "$(traced device_crossing count)" 1
}

@test "library: GPU memory takes nothing over the link, and a copy's other file is left alone" {
  mount_importing 128M
  genbytes 20M >f
  cp f duplicate
  cp f other
  genbytes 20M 2 >source
  before=$(($(statistic bytes_to_device) + $(statistic bytes_from_device)))
  copy_file cuda direct source duplicate
  equal $(($(statistic bytes_to_device) + $(statistic bytes_from_device))) "$before"
  prints $((20 * MIB)) traced read_to_gpu bytes
  prints $((20 * MIB)) traced write_from_gpu bytes
  cmp source duplicate
  cmp f other
  cmp f <(genbytes 20M)
}

@test "library: host memory bypasses FUSE, and small reads are gathered" {
  mount_importing 512M
  genbytes 130M >f
  vramctl hash f # waits for the kernels
  copy_file host direct f copy
  prints $((130 * MIB)) traced read_to_shared bytes
  prints 0 traced read_direct bytes
  cmp f copy
  sharecheck model host direct small
  at_least "$(traced device_gather count)" 1
}

@test "library: its transfers count as reads and writes" {
  mount_volume
  put bytes f
  prints 1 growth read_requests copy_file host direct f copy
  prints 1 growth write_requests copy_file host direct f copy
}

# bats test_tags=quick
@test "library: threads, a fork, the caller's own allocation and bad calls" {
  mount_importing 64M
  for kind in "${KINDS[@]}"; do
    sharecheck threads "$kind" direct "threads-$kind"
    sharecheck refusals "$kind" direct "refusals-$kind"
    sharecheck detached "$kind" direct "detached-$kind"
  done
  sharecheck fork host direct fork
  sharecheck wrapped cuda direct wrapped
}

@test "library: with no direct way the same calls copy, and say why" {
  mount_importing 64M
  genbytes 9000001 | tee "$WORK/outside" >f
  for kind in "${KINDS[@]}"; do
    sharecheck model "$kind" copy "$WORK/model-$kind"
    sharecheck refusals "$kind" copy "$WORK/refusals-$kind"
    sharecheck unbuffered "$kind" copy "$WORK/unbuffered-$kind"
    prints 'copied the file is not on vramfs' copy_file "$kind" copy "$WORK/outside" "$WORK/$kind"
    cmp f "$WORK/$kind"
  done
  if [[ $DEVICE == cpu ]]; then
    prints 'copied the volume is on another device' copy_file cuda1 copy f far
    cmp f far
  fi
  unmount_volume
  DEVICE=cpu mount_sized 32M -d cpu
  cp "$WORK/outside" f
  matches "$(copy_file cuda copy f lacking)" 'lacks cl_khr_external_memory'
  cmp f lacking
}

@test "library: a full volume gives ENOSPC and keeps what it has" {
  mount_importing 8M
  genbytes 5M >f
  for kind in "${KINDS[@]}"; do
    fails ENOSPC copy_file "$kind" direct f copy
    cmp -n "$(stat -c %s copy)" f copy
    has %s $((3 * MIB)) copy
    rm copy
  done
}

@test "library: a store to a mapping that finds no room is not hushed up" {
  mount_sized 8M
  touch mapped
  fill_volume ballast
  sharecheck lost-store host direct mapped
}

@test "library: a write by another user drops setuid, and a read-only mount can be read (root)" {
  needs_root
  mount_volume
  put bytes f
  install -m 6777 /dev/null target
  as_user "$ALICE" sharecheck copy host direct f <<<target
  prints 777 stat -c %a target
  holds target bytes
  remount ro
  sharecheck read host direct f
}

@test "library: memory outlives a mount, which outlives no registration" {
  mount_importing 16M
  for kind in "${KINDS[@]}"; do
    put first "$MNT/f"
    cd "$WORK"
    coproc sharecheck copy "$kind" direct "$MNT/f" 3>&-
    children+=("$COPROC_PID")
    for text in again third; do
      echo "$MNT/copy" >&"${COPROC[1]}"
      read -r -t 60 _ <&"${COPROC[0]}"
      cmp "$MNT/f" "$MNT/copy"
      unmount_volume
      mount_importing 16M 3>&-
      put "$text" f
    done
    end_children
  done
}

@test "library: a client that is killed leaves nothing behind" {
  mount_importing 64M
  genbytes 16M >f
  copy_file cuda direct f copy
  before=$(holdings)
  for kind in "${KINDS[@]}" "${KINDS[@]}"; do
    sharecheck copy "$kind" direct f < <(yes copy 3>&-) >"$WORK/progress" 3>&- &
    children+=($!)
    eventually test -s "$WORK/progress"
    [[ $(holdings) != "$before" ]] || fail 'holdings does not see the memory of a live client'
    kill -KILL $!
    end_children
    rm "$WORK/progress"
    eventually prints "$before" holdings
  done
  cmp f copy
}

@test "library: wrong offers, transfers and connections are refused, and leak nothing" {
  mount_importing 16M
  put bytes f
  copy_file cuda direct f copy
  before=$(holdings)
  protocol offers
  protocol transfers
  protocol connections
  eventually prints "$before" holdings
}

@test "library: past a user's limit it copies, and other users go on (root)" {
  needs_root
  mount_volume -o mode=777
  put bytes f
  coproc protocol hoard 3>&-
  children+=("$COPROC_PID")
  read -r -t 60 _ <&"${COPROC[0]}"
  matches "$(copy_file host copy f ours)" 'limit is 128 for a user'
  as_user "$ALICE" sharecheck copy host direct f <<<theirs
  holds ours bytes
  holds theirs bytes
  eval "exec ${COPROC[1]}>&-"
  await_children
}

@test "library: grep gives each line, or each count, to a callback" {
  mount_volume
  mkdir d
  genlog 3M >d/log
  printf 'a\0b timeout\n1:2:TIMEOUT\r\ncaf\xc3\xa9\nlast timeout' >$'d/odd:\n\xff'
  echo -timeout >./-
  while read -r flags options; do
    # shellcheck disable=SC2086 # several options
    LC_ALL=C.UTF-8 grep -aHnb $options d/* ./- >"$WORK/wanted"
    libsearch grep "$flags" 0 "${options##* }" d/* - >"$WORK/found"
    head -n -1 "$WORK/found" | cmp - "$WORK/wanted"
  done <<'CASES'
128 -e timeout
140 -iF -e -TIMEOUT
162 -wE -e time(out)+|GET
144 -v -e s=[25]
192 -x -e caf.
CASES
  count=$(grep -c timeout d/log)
  prints "d/log:$count:0:"$'\n'"$count" libsearch grep 256 0 timeout d/log
  equal "$(libsearch grep 1 0 timeout d | tail -n 1)" $((count + 2))
  prints 0 libsearch grep 0 0 absent d/log
  prints 0 libsearch grep 0 0 timeout
  exits 1 libsearch grep 0 2 . d/log
  matches "$said" 'callback stopped'
  equal "$(grep -c '^d/log' <<<"$said")" 2
  exits 1 libsearch grep 2 0 '(' d/log
  matches "$said" 'Unmatched.*Invalid argument'
  exits 1 libsearch grep 2 0 "$(printf '(%.0s' {1..300})" d/log
  matches "$said" 'too big.*Argument list too long'
  exits 1 libsearch grep 0 0 "$(printf '\\d%.0s' {1..200})" d/log "$LOG"
  matches "$said" 'not on a vramfs mount.*Wrong medium type'
  exits 1 libsearch grep 65536 0 x d/log
  matches "$said" 'flags 0x10000'
}

# bats test_tags=quick
@test "library: hash gives each digest to a callback, and names a file that it cannot read" {
  mount_volume
  mkdir d
  genbytes 1M >d/f
  put x $'d/  a\\n\nb\r'
  prints "$(sha256sum -z d/* | tr '\0' '\n')"$'\n2' libsearch hash 0 0 sha256 d/*
  prints "$(xxh3_digest d/f)  d/f"$'\n1' libsearch hash 0 0 '' d/f
  equal "$(libsearch hash 1 0 MD5 d | tail -n 1)" 2
  exits 1 libsearch hash 0 0 '' missing d/f
  matches "$said" 'missing: No such file'
  matches "$said" '  d/f'
  exits 1 libsearch hash 0 0 '' "$LOG"
  matches "$said" 'not on a vramfs mount'
  exits 1 libsearch hash 0 0 sha0 d/f
  matches "$said" "sha0.*Invalid argument"
  exits 1 libsearch hash 2 0 '' d/f
  matches "$said" 'do not apply'
}
