#!/usr/bin/env bats
# A user learns nothing of files that they cannot read, nor of another user's jobs.

load ../../support/helpers
load ../../support/image
load ../../support/jobdir

# as USER FUNCTION ARGUMENT...: like as_user, but it runs one of the shell functions named below.
as() {
  as_user "$1" bash -c "JOBS=$JOBS; $(declare -f submit ask in_background every_way); \"\$@\"" \
    - "${@:2}"
}

# ask FILE LINE: writes the line to a command file, and prints the answer.
ask() {
  exec 5<>".vramfs/$1"
  echo "$2" >&5 || echo refused
  cat <&5
}

# in_background JSON: runs a job, and prints its result, status and list entry without the duration.
in_background() {
  submit probe "$1" || echo refused
  {
    cat "$JOBS"/probe/{result,status}.json
    vramctl jobs --json .
  } | sed -E 's/"elapsed_ms": [0-9]+//g'
  rmdir "$JOBS/probe"
}

# every_way PATH: prints all that vramctl, the command files and JSON jobs tell of a path, both as
# their input and as a file that an option names.
every_way() {
  local line
  for line in "grep -c secret $1" "grep -rL secret $1" "grep -rq secret $1" "grep -f $1 public" \
    "hash -r --json $1" "hash -c $1" "hash -c $WORK/list" "chunks $1"; do
    # shellcheck disable=SC2086 # a command and its arguments
    vramctl $line
    echo "status $?"
    [[ $line == chunks* ]] || ask "${line%% *}" "${line#* }"
  done
  ask hash '-c list'
  cat ".vramfs/chunks/$1"
  stat -c '%s %b' ".vramfs/chunks/$1"
  in_background "{\"op\":\"search\",\"pattern\":\"secret\",\"paths\":[\"$1\"]}"
  in_background "{\"op\":\"search\",\"file\":\"$1\",\"paths\":[\"public\"]}"
  in_background "{\"op\":\"hash\",\"paths\":[\"$1\"]}"
  in_background "{\"op\":\"hash\",\"check\":true,\"paths\":\"$1\"}"
  in_background '{"op":"hash","check":true,"paths":"list"}'
}

HIDDEN=(private grouped listed barred closed closed/open closed/extra closed/../public unlistable
  unsearchable/open link link-in)

everything_seen_by() {
  local path
  for path in "${HIDDEN[@]}"; do
    as "$1" every_way "$path" 2>&1
  done
}

write_secrets() {
  echo "$1" | tee private grouped listed barred {closed,unlistable,unsearchable}/open >/dev/null
}

make_tree() {
  mkdir -m 700 closed
  mkdir -m 711 unlistable
  mkdir -m 744 unsearchable
  write_secrets 'a secret'
  echo 'a secret for all' >public
  chmod 600 private listed
  chmod 640 grouped
  chgrp "$STAFF" grouped
  setfacl -m "u:$BOB:r" listed
  setfacl -m "u:$ALICE:-" barred
  ln -s private link
  ln -s closed/open link-in
  vramctl hash private grouped listed barred closed/open link | tee list >"$WORK/list"
}

@test "privacy: no answer depends on what a user cannot read (root)" {
  needs_root
  mount_volume
  make_tree
  before=$(everything_seen_by "$ALICE")
  matches "$before" 'Permission denied'
  exits 1 grep -E 'unknown|invalid|unrecognized|takes|--help' <<<"$before" # no command had a usage error
  write_secrets "$(genlog 100K)"
  echo 'a secret' | tee {closed,unlistable}/extra
  diff <(echo "$before") <(everything_seen_by "$ALICE")
}

@test "privacy: following symlinks shows nothing that the kernel would not (root)" {
  needs_root
  mount_volume
  make_tree
  mkdir links
  for path in "${HIDDEN[@]}"; do
    ln -s "../$path" "links/${path//\//-}"
    ln -s "$MNT/$path" "links/absolute-${path//\//-}"
  done
  ln -s ../public closed/out
  ln -s ../closed/out links/through
  ln -s ../public unsearchable/out
  ln -s ../unsearchable links/unsearchable
  followed() {
    for line in 'grep -Rc secret' 'grep -Rc --include=open secret' 'grep -Rc --exclude-dir=out secret' \
      'hash -R --json'; do
      read -ra words <<<"$line"
      as_user "$ALICE" vramctl "${words[@]}" "$1" || echo "status $?"
      as "$ALICE" ask "${words[0]}" "${line#* } $1"
    done
    as "$ALICE" in_background "{\"op\":\"hash\",\"paths\":\"$1\",\"dereference_recursive\":true}"
    as_user "$ALICE" vramctl archive -h --format tar - "$1" | tar -xO || echo "status $?"
  } 2>&1
  exits 2 as_user "$ALICE" vramctl grep -R secret links
  equal "$said" "$(as_user "$ALICE" grep -R secret links 2>&1)"
  exits 1 grep -v 'Permission denied$' <<<"$said"
  before=$(followed links/)
  matches "$before" 'archive: links/through: Permission denied'
  write_secrets "$(genlog 100K)"
  mkdir closed/extra
  ln -sfn .. unsearchable/out
  ln -sfn gone closed/out
  diff <(echo "$before") <(followed links/)
}

@test "privacy: groups and ACLs open what they should, by every way of asking (root)" {
  needs_root
  mount_volume
  make_tree
  for pair in "$ALICE:$STAFF grouped" "$BOB listed" "$BOB barred"; do
    read -r user path <<<"$pair"
    prints 1 as_user "$user" vramctl grep -cf "$path" public
    prints 1 as "$user" ask grep "-cf $path public"
    matches "$(as "$user" in_background "{\"op\":\"search\",\"file\":\"$path\",\"paths\":\"$path\"}")" \
      '"text": "a secret"'
    as_user "$user" cat ".vramfs/chunks/$path"
  done
}

@test "privacy: the daemon reads no host file, and none past the limit" {
  mount_volume
  echo secret | tee public >"$WORK/outside"
  ln -s "$WORK/outside" absolute
  ln -s ../outside relative
  for path in absolute relative ../outside "$WORK/outside"; do
    prints secret vramctl grep -f "$path" public
    matches "$(ask grep "-f $path public" 2>/dev/null)" $'^refused\ngrep: [^\n]*(out of|No such)'
    refused submit a "{\"op\":\"search\",\"file\":\"$path\",\"paths\":\"public\"}"
    submit a "{\"op\":\"hash\",\"paths\":\"$path\"}"
    matches "$(result_of a '.files[].error')" 'out of the mount|No such'
    rmdir "$JOBS/a"
  done
  echo secret | prints secret vramctl grep -f - public
  matches "$(ask grep '-f - public' 2>/dev/null)" 'standard input'
  truncate -s 33M large
  matches "$(ask grep '-f large public' 2>/dev/null)" '32 MiB'
  exits 2 vramctl grep -f large public
  matches "$said" '32 MiB'
}

# bats test_tags=quick
@test "privacy: a job is its user's, and root can only watch and stop it (root)" {
  needs_root
  mount_volume
  make_endless
  as "$ALICE" submit hers "$ENDLESS"
  refused as "$ALICE" submit refusal '{}'

  prints pending as_user "$BOB" ls "$JOBS"
  prints '' as_user "$BOB" ls "$JOBS/pending"
  as_user "$BOB" vramctl jobs --json . | prints '[]' jq -c .jobs
  for path in hers hers/{status.json,result.json,wait,cancel} refusal/status.json; do
    fails EACCES as_user "$BOB" cat "$JOBS/$path"
  done
  fails EACCES as_user "$BOB" tee "$JOBS/hers/cancel" <<<stop
  refused as_user "$BOB" rmdir "$JOBS/hers"
  fails EEXIST as "$BOB" submit hers "$ENDLESS"
  fails EEXIST as "$BOB" submit refusal "$ENDLESS"

  as_user "$ALICE" vramctl jobs --json . | prints hers jq -r '.jobs[].id'
  vramctl jobs --json . | prints "$ALICE" jq '.jobs[].uid'
  lists "$JOBS" hers pending refusal
  eventually prints running status_of hers
  echo >"$JOBS/hers/cancel"
  ends_as hers cancelled
  fails EACCES cat "$JOBS/hers/result.json"
  as_user "$ALICE" cat "$JOBS/hers/result.json"
  as_user "$ALICE" rmdir "$JOBS/hers"
  rmdir "$JOBS/refusal"
}

@test "privacy: one user's limit does not hold up another (root)" {
  needs_root
  mount_volume
  reach_job_limit
  as "$BOB" submit his "$ENDLESS"
}

# guess USER: makes guesses/0 to guesses/9, and prints those that share their chunk.
guess() {
  # shellcheck disable=SC2016 # for the inner shell
  as_user "$1" bash -ec 'mkdir -p guesses; for i in {0..9}; do
    [[ -e guesses/$i ]] || echo "pin=$i" >"guesses/$i"; done; sync guesses/*
    cd .vramfs/chunks/guesses; grep -lE "\"shared\": ?true" * || (($? == 1))'
}

@test "privacy: a load shares equal chunks of one owner, and never of two (root)" {
  needs_root
  for option in rw dedup; do
    mount_image 8M -o "$option"
    (umask 077 && echo pin=7 >secret)
    as_user "$ALICE" sh -c 'echo pin=3 >own; sync own'
    guess "$ALICE"
    remount_image 8M -o "$option"
    prints 3 guess "$ALICE"
    unmount_volume
    rm "$(image)"
  done
}

@test "privacy: --dedup shares nothing between owners, also after a chown or a copy (root)" {
  needs_root
  for option in dedup dedup,compress; do
    mount_sized 8M -o "$option"
    (umask 077 && echo pin=7 >secret)
    as_user "$ALICE" sh -c 'echo pin=3 >own; sync own'
    prints 3 guess "$ALICE"

    # Root extracts both users' files, which are its own until it hands them over.
    echo pin=7 >guesses/7.new
    echo pin=5 >public
    sync secret public guesses/7.new
    mv guesses/7.new guesses/7
    chown "$ALICE" guesses/7
    as_user "$ALICE" cp public guesses/5
    prints 3 guess "$ALICE"
    holds guesses/7 'pin=7\n'

    chown "$ALICE" secret
    sync secret
    prints $'3\n7' guess "$ALICE"
    unmount_volume
  done
}

@test "privacy: a file that a load shared with its owner's others is parted from them by chown (root)" {
  needs_root
  mount_image 8M
  mkdir guesses
  echo pin=7 | tee secret guesses/7 guesses/later >/dev/null
  remount_image 8M
  cp guesses/later guesses/8
  rm guesses/later
  prints true jq '.extents[0].shared' .vramfs/chunks/guesses/7
  chown -R "$ALICE" guesses
  prints '' guess "$ALICE"
  holds guesses/7 'pin=7\n'
  holds guesses/8 'pin=7\n'
}

@test "privacy: what others write to a user's file is not shared with that user's own (root)" {
  needs_root
  for option in rw dedup; do
    mount_image 8M -o "$option"
    touch secret own open grouped listed colleagues
    chmod 666 open
    chown ":$STAFF" grouped
    chmod 660 grouped
    setfacl -m "u:$ALICE:rw" listed
    setfacl -m "u:$BOB:rw" colleagues
    echo pin=7 | tee secret own colleagues >/dev/null
    as_user "$ALICE:$STAFF" sh -c 'echo pin=7 | tee open grouped listed' >/dev/null
    for step in sync remount; do
      if [[ $step == sync ]]; then sync ./*; else remount_image 8M -o "$option"; fi
      prints $'false\nfalse\nfalse' jq '.extents[0].shared' .vramfs/chunks/{open,grouped,listed}
    done
    prints true jq '.extents[0].shared' .vramfs/chunks/own
    unmount_volume
    rm "$(image)"
  done
}

@test "privacy: a chown under --dedup that finds no room fails, and changes nothing (root)" {
  needs_root
  mount_sized 8M --dedup
  as_user "$ALICE" sh -c 'genbytes 64K 7 >secret; sync secret'
  genbytes 2M | tee one >two
  genbytes 64K 7 1<>two
  fill_volume filler
  fails ENOSPC chown "$ALICE" two
  has %u 0 two
  sync two
  prints false jq '.extents[0].shared' .vramfs/chunks/two
  rm filler
  chown "$ALICE" two
  cmp -i 64K one two
  sync two
  prints true jq '.extents[0].shared' .vramfs/chunks/two
  prints $((4 * MIB)) statistic used_bytes
}

@test "privacy: an image whose owners shared chunks loads whole, over the size (root)" {
  needs_root
  mount_image 16M
  genbytes 15M >original
  for ((user = ALICE; user < ALICE + 5; user++)); do
    as_user "$user" cp original "copy$user"
  done
  remount_image 16M
  prints $((90 * MIB)) statistic used_bytes
  for file in copy*; do
    cmp "$file" <(genbytes 15M)
  done
  fails ENOSPC put x new
  rm copy*
  put x new
}

@test "privacy: other users see every figure, but no exact count of bytes (root)" {
  needs_root
  mount_sized 8M --compress
  (umask 077 && genlog 3000017 >secret)
  sync secret
  for file in stats trace metrics; do
    prints "$(cut -d ' ' -f 1 ".vramfs/$file")" as_user "$ALICE" cut -d ' ' -f 1 ".vramfs/$file"
  done
  prints 3000017 statistic logical_bytes
  # shellcheck disable=SC2016 # for jq
  exact='[paths(numbers) as $path | select($path[-1] | tostring | test("(?<!reserved_)bytes")) | getpath($path)
    | select(. % 1048576 != 0)] | length'
  at_least "$(jq "$exact" .vramfs/trace.json)" 1
  for file in stats.json trace.json; do
    prints 0 as_user "$ALICE" jq "$exact" ".vramfs/$file"
  done
  prints 0 jq "$exact" <(as_user "$ALICE" vramctl stats --json .)
  prints $((2 * MIB)) jq .logical_bytes <(as_user "$ALICE" vramctl top --json .)
  as_user "$ALICE" cat .vramfs/{stats,trace,metrics} >"$WORK/seen"
  exits 1 grep -q 3000017 "$WORK/seen"
}

@test "privacy: the point at which a count moves does not tell the size of a private file (root)" {
  needs_root
  for size in 1025 2048; do
    mount_volume
    (umask 077 && genbytes "$size" >secret)
    as_user "$ALICE" sh -c "head -c $((MIB - 3 * KIB)) /dev/zero >probe"
    prints 0 as_user "$ALICE" jq .logical_bytes .vramfs/stats.json
    as_user "$ALICE" sh -c 'printf x >>probe'
    prints "$MIB" as_user "$ALICE" jq .logical_bytes .vramfs/stats.json
    prints "$MIB" as_user "$ALICE" jq '.. | .write_cached? // empty | .bytes' .vramfs/trace.json
    unmount_volume
  done
}
