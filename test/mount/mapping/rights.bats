#!/usr/bin/env bats
# GPU mappings: who may have one, what they can reach through it, and who may see them.

load ../../support/helpers
load ../../support/cuda
load ../../support/faulty
load ../backing/backing
load mapping

# become UID: `copies` and `hold` run as that user.
become() {
  # shellcheck disable=SC2034 # mapping.bash uses it
  AS=(setpriv --reuid="$1" --regid="$1" --clear-groups)
}

# delay_copies: the next copy on the device starts half a second late, as on a busy card.
delay_copies() {
  stall copy
  (await_stall && sleep 0.5 && end_stall) 3>&- &
  children+=($!)
}

# bats test_tags=quick
@test "mapping rights: only a user who may write to the file shares it (root)" {
  needs_root
  mount_on_card 16M
  genbytes 1M >f
  become "$ALICE"
  copies 'cannot open it for writing: Permission denied' f
  prints 0 statistic exported_bytes
  setfacl -m "u:$ALICE:rw" f
  hold alice f
  become "$BOB"
  copies 'cannot open it for writing: Permission denied' f
  let_go alice f
}

@test "mapping rights: a read-only mount gives even root a copy (root)" {
  needs_root
  mount_on_card 16M
  genbytes 1M >f
  mkdir "$WORK/bound"
  mount --bind -o ro "$MNT" "$WORK/bound"
  exits 0 gpumap "$WORK/bound/f"
  umount "$WORK/bound"
  matches "$said" '^copied: .*Read-only file system'
}

@test "mapping rights: a container shares its own files (root)" {
  needs_root
  mount_on_card 16M
  genbytes 1M >f
  chown "$ALICE:$ALICE" f
  prints shared as_user "$ALICE" unshare --user --map-root-user --net --mount --pid --fork \
    --mount-proc gpumap -o "$WORK/out/mapped" f
  cmp "$WORK/out/mapped" f
}

@test "mapping rights: the program keeps its POSIX lock" {
  mount_on_card 16M
  genbytes 1M >f
  copies 'the file is locked' f -l
  maps_as f f -l -w
}

# bats test_tags=quick
@test "mapping rights: the memory holds the file's bytes and zeros, and nothing older" {
  mount_on_card 48M
  genbytes 48M >secret
  rm secret
  genbytes 17M >f
  truncate -s 16777000 f
  truncate -s 19000000 f
  fallocate -p -o 1M -l 1M f
  prints shared gpumap -a 56:1 -x -o "$WORK/all" f
  cmp "$WORK/all" <(head -c 200 /dev/zero; cat f; head -c $((20 * MIB - 19000200)) /dev/zero)
}

@test "mapping rights: a program that writes to its mapping changes no other file" {
  for options in '' '--compress --dedup'; do
    # shellcheck disable=SC2086 # several words, or none
    mount_on_card 48M $options
    genbytes 2M | tee "$WORK/original" f >duplicate
    cp f clone
    sync ./*
    hold one f -s spoilt
    cp f later-clone
    cat "$WORK/original" >later-duplicate
    sync ./*
    let_go one <(printf spoilt; tail -c +7 "$WORK/original")
    prints spoilt head -c 6 <(dd if=f bs=1M iflag=direct status=none)
    for name in duplicate clone later-clone later-duplicate; do
      cmp <(dd if="$name" bs=1M iflag=direct status=none) "$WORK/original"
    done
    unmount_volume
  done
}

@test "mapping rights: a mapping cannot change a file that has had a new owner since (root)" {
  needs_root
  use_faulty_daemon
  mount_on_card 16M
  genbytes 1M | tee "$WORK/original" >f
  chown "$ALICE" f
  become "$ALICE"
  hold alice f -s spoilt
  await_kernels
  delay_copies
  chown "$BOB" f
  let_go alice <(printf spoilt && tail -c +7 "$WORK/original")
  cmp <(dd if=f bs=1M iflag=direct status=none) "$WORK/original"
  prints 1 panel stalled
}

@test "mapping rights: a mapping cannot change a copy once that is made, however busy the card" {
  use_faulty_daemon
  mount_on_card 16M
  genbytes 1M | tee "$WORK/original" >f
  hold one f -s spoilt
  await_kernels
  exec {source}<f {target}>clone
  delay_copies
  python3 -c "import os; assert os.copy_file_range($source, $target, 1 << 20) == 1 << 20"
  let_go one <(printf spoilt && tail -c +7 "$WORK/original")
  exec {source}<&- {target}>&-
  cmp <(dd if=clone bs=1M iflag=direct status=none) "$WORK/original"
  prints 1 panel stalled
}

@test "mapping rights: on a backed volume too, a new owner ends a mapping's power (root)" {
  needs_root
  make_folder
  genbytes 1M | tee "$WORK/original" >"$FOLDER/f"
  chown "$ALICE" "$FOLDER/f"
  let_times_pass
  mount_on_card 16M --backing "$FOLDER" -o allow_other
  exec {reader}<f
  become "$ALICE"
  hold alice f -s spoilt
  prints exported jq -r '.extents[0].kind' <(vramctl chunks f)
  chown "$BOB" f
  let_go alice <(printf spoilt && tail -c +7 "$WORK/original")
  cmp <(dd bs=1M iflag=direct status=none <&"$reader") "$WORK/original"
  exec {reader}<&-
  cmp <(dd if=f bs=1M iflag=direct status=none) "$WORK/original"
}

@test "mapping rights: a new owner during a suspend ends a mapping's power (root)" {
  needs_root
  mount_on_card 16M --spill "$WORK"
  genbytes 1M | tee "$WORK/original" >f
  chown "$ALICE" f
  become "$ALICE"
  hold alice f -s spoilt
  vramctl release --sleep "$MNT"
  chown "$BOB" f
  vramctl reclaim --sleep "$MNT"
  let_go alice <(printf spoilt && tail -c +7 "$WORK/original")
  cmp <(dd if=f bs=1M iflag=direct status=none) "$WORK/original"
}

@test "mapping rights: a new owner does not get the old one's mapping of a sparse file (root)" {
  needs_root
  mount_on_card 16M
  truncate -s 1M f "$WORK/original"
  chown "$ALICE" f
  become "$ALICE"
  hold alice f -s spoilt
  chown "$BOB" f
  become "$BOB"
  hold bob f
  let_go alice <(printf spoilt && tail -c +7 "$WORK/original")
  let_go bob "$WORK/original"
}

@test "mapping rights: the daemon refuses what the library would never send" {
  mount_on_card 16M
  genbytes 1M >f
  run_python ../lib/share_protocol.py mappings
  eventually prints 0 statistic gpu_mappings
}

@test "mapping rights: users are shown their own mappings, and root all, with names as text (root)" {
  needs_root
  mount_on_card 16M
  name=$'odd "\e[2J\nname'
  genbytes 3M | tee "$WORK/model" >"$name"
  genbytes 1M | tee "$WORK/own" >own
  chown "$ALICE" own
  prints '    PID    UID     SIZE  STATE    PROGRAM          FILE' vramctl mappings "$MNT"
  hold root "$name"
  become "$ALICE"
  hold alice own

  exits 0 vramctl mappings "$MNT"
  equal "$(tail -n +2 <<<"$said" | tr -s ' ' | sed 's/^ //')" \
    "${HOLDERS[root]} 0 3M current gpumap $MNT/"'odd \"\u001b[2J\nname'"
${HOLDERS[alice]} $ALICE 1M current gpumap $MNT/own
Private copies of these files would take 4M more."
  echo more >>own
  rm "$name"
  listing=$(vramctl mappings --json "$MNT")
  prints "$MNT/$name" jq -r '.mappings[0].path' <<<"$listing"
  prints "[\"deleted\",\"changed\",$((4 * MIB))]" jq -c '[.mappings[].state, .saved_bytes]' <<<"$listing"
  prints "[${HOLDERS[alice]}]" jq -c '[.mappings[].pid]' <(as_user "$ALICE" vramctl mappings --json "$MNT")
  prints '[]' jq -c .mappings <(as_user "$BOB" vramctl mappings --json "$MNT")

  frame=$(vramctl top --json "$MNT" | head -n 1) || true
  prints "[2,$((4 * MIB)),${HOLDERS[root]},\"gpumap\"]" \
    jq -c '[.gpu_mappings, .gpu_mapping_saved_bytes, .mappings[0].pid, .mappings[0].program]' <<<"$frame"
  frame=$(as_user "$ALICE" vramctl top --json "$MNT" | head -n 1) || true
  prints "[\"$MNT/own\"]" jq -c '[.mappings[].path]' <<<"$frame"
  exits 0 vramctl top "$MNT"
  matches "$said" $'Mappings  2 of 4M in 2 files, which save up to 4M\n3M +'"${HOLDERS[root]}"' gpumap [^ ]*odd "\\x1b\[2J\\x0aname'
  let_go root "$WORK/model"
  let_go alice "$WORK/own"
}
