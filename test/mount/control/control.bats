#!/usr/bin/env bats
# /.vramfs, and the vramctl commands that only report.

# bats file_tags=quick

load ../../support/helpers

KEYS=(device device_type pid state total_bytes used_bytes free_bytes logical_bytes inodes
  reserved_bytes bytes_to_device bytes_from_device kernel_launches device_errors)

@test "control: /.vramfs is hidden, at the root alone, and cannot be moved" {
  mount_volume
  lists .
  for name in help stats stats.json metrics chunks ctl grep hash; do
    matches "$(ls .vramfs)" "(^|"$'\n'")$name($|"$'\n'")"
    matches "$(<.vramfs/help)" "$name"
  done
  mkdir d
  fails ENOENT stat d/.vramfs
  refused rmdir .vramfs
  refused mkdir .vramfs
  refused fsop rename - .vramfs other
  refused fsop rename - d .vramfs
  refused fsop rename exchange d .vramfs
  refused unlink .vramfs/stats
  refused fsop rename - .vramfs/stats stats
  refused link .vramfs/stats stats
  refused touch .vramfs/new
  refused put x .vramfs/stats
  put ordinary d/.vramfs
  lists d .vramfs
  lists . d
}

@test "control: stats, stats.json and vramctl stats have the same keys and figures" {
  mount_volume
  genbytes 1M >f
  for key in "${KEYS[@]}"; do
    statistic "$key"
  done
  prints "$(cut -d ' ' -f 1 .vramfs/stats | sort)" jq -r 'keys[]' .vramfs/stats.json
  prints "$MIB" jq '.used_bytes | numbers' .vramfs/stats.json
  prints "$(statistic device)" jq -r .device .vramfs/stats.json
  vramctl stats "$MNT" | prints "used_bytes $MIB" grep '^used_bytes '
  vramctl stats --json . | prints "$MIB" jq .logical_bytes
  prints vramfs cat "/proc/$(statistic pid)/comm"
}

@test "control: stats counts what crosses the link" {
  mount_volume
  genbytes 8M >"$WORK/data"
  between "$(growth bytes_to_device dd if="$WORK/data" of=f bs=1M conv=fsync)" \
    $((8 * MIB)) $((9 * MIB))
  # Some of what is fetched ahead may go unused.
  between "$(growth bytes_from_device dd if=f bs=1M iflag=direct)" $((8 * MIB)) $((16 * MIB))
}

@test "control: chunks/PATH and vramctl chunks give a file's layout" {
  mount_volume
  mkdir d
  genbytes 1M >'d/a "file"'
  before=$(jq -c . '.vramfs/chunks/d/a "file"')
  matches "$before" "$MIB"
  vramctl chunks --json 'd/a "file"' | prints "$before" jq -c 'del(.name)'
  vramctl chunks 'd/a "file"'
  lists .vramfs/chunks/d 'a "file"'
  truncate -s 3M 'd/a "file"'
  matches "$(jq -c . '.vramfs/chunks/d/a "file"')" $((3 * MIB))
  rm -r d
  fails ENOENT cat '.vramfs/chunks/d/a "file"'
}

@test "control: a command file answers on the next open, or on the same descriptor" {
  mount_volume
  mkdir logs
  genlog 2M >logs/app.log
  echo '-c status=500 logs/app.log' >.vramfs/grep
  prints "$(grep -c status=500 logs/app.log)" cat .vramfs/grep
  echo '-F status=200 /logs/app.log' >.vramfs/grep
  cmp .vramfs/grep <(grep -F status=200 logs/app.log)

  exec {fd}<>.vramfs/hash
  echo '-a xxh3 logs/app.log' >&"$fd"
  prints "$(xxh3 logs/app.log)" cat <&"$fd"
  exec {fd}<>.vramfs/grep
  for pattern in timeout status=404; do
    echo "-Fn $pattern logs/app.log" >&"$fd"
    prints "$(grep -Fn "$pattern" logs/app.log)" cat <&"$fd"
  done
}

@test "control: an answer loses nothing to a reader that seeks back" {
  mount_volume
  seq 400000 >f
  echo '-m3000 . f' >.vramfs/grep
  cmp <(while read -r line; do echo "$line"; done <.vramfs/grep) <(seq 3000)

  exec {fd}<>.vramfs/grep
  echo '. f' >&"$fd"
  for _ in {1..40}; do
    head -n 9999 <&"$fd"
  done >"$WORK/answer"
  cat <&"$fd" >>"$WORK/answer"
  cmp f "$WORK/answer"
}

@test "control: a command is quoted as in a shell, and never expanded" {
  mount_volume
  cat >'a b' <<'TEXT'
two words
it's $HOME
*
TEXT
  while IFS='|' read -r line answer; do
    printf '%s\n' "$line" >.vramfs/grep
    prints "$answer" cat .vramfs/grep
  done <<'CASES'
-F 'two words' "a b"|two words
-Fn "it's" a\ b|2:it's $HOME
-Fc $HOME 'a b'|1
-Fn * 'a b'|3:*
CASES
}

@test "control: a bad command fails the write, and does no harm" {
  mount_volume
  echo text >f
  for line in '--no-such-option text f' '-F "unclosed f' '-F text' '-e'; do
    refused put "$line"$'\n' .vramfs/grep
  done
  refused put $'-a no-such-algorithm f\n' .vramfs/hash
  genbytes 1M | refused dd of=.vramfs/grep bs=1M iflag=fullblock status=none
  echo '-Fc text f' >.vramfs/grep
  prints 1 cat .vramfs/grep
}

@test "control: vramctl works on a read-only mount" {
  mount_volume -o ro
  fails EROFS touch f
  fails EROFS mkdir d
  vramctl stats .
  exits 1 vramctl grep -rF text .
}

@test "control: vramctl explains bad usage and paths outside a mount" {
  echo text >plain
  matches "$(vramctl --help)" 'grep.*hash'
  exits 2 vramctl
  exits 2 vramctl no-such-command
  matches "$said" no-such-command
  exits 2 vramctl --json list
  matches "$said" 'options come after the command'
  for command in 'hash plain' 'grep --json -F text plain' 'chunks plain' 'stats .' 'fsck .'; do
    # shellcheck disable=SC2086 # a command and its arguments
    refused vramctl $command
    matches "$said" 'not on a vramfs mount'
  done
}

# ask USER FILE LINE: as that user, writes the line to a command file and prints the answer. If the
# write is refused, it still prints the answer, and then fails.
ask() {
  # shellcheck disable=SC2016 # for the inner shell
  as_user "$1" bash -ec 'exec 5<>"$1"; echo "$2" >&5 || failed=1; cat <&5; exit ${failed:-0}' \
    - ".vramfs/$2" "$3"
}

@test "control: jobs have the caller's rights, with groups and ACLs (root)" {
  needs_root
  mount_volume
  mkdir -m 700 closed
  echo 'a secret' | tee private grouped listed >closed/open
  chmod 600 private listed
  chmod 640 grouped
  chgrp "$STAFF" grouped
  setfacl -m "u:$BOB:r" listed
  digest=$(xxh3_digest private)

  for path in private grouped listed closed/open; do
    fails EACCES as_user "$ALICE" vramctl grep -F secret "$path"
    fails EACCES as_user "$ALICE" vramctl hash "$path"
    fails EACCES as_user "$ALICE" cat ".vramfs/chunks/$path"
    fails EACCES ask "$ALICE" grep "-F secret $path"
    exits 1 grep 'a secret' <<<"$said"
    fails EACCES ask "$ALICE" hash "$path"
    exits 1 grep "$digest" <<<"$said"
  done
  prints 'a secret' ask "$ALICE:$STAFF" grep '-F secret grouped'
  prints "XXH3 (listed) = $digest" ask "$BOB" hash listed
  prints 1 as_user "$ALICE:$STAFF" vramctl grep -Fc secret grouped
  as_user "$BOB" cat .vramfs/chunks/listed
  exits 2 as_user "$BOB" vramctl grep -rsF secret .
  equal "$said" './listed:a secret'
}

@test "control: an answer is for its own user, and fsck for the owner (root)" {
  needs_root
  mount_volume
  echo 'a secret' >f
  as_user "$ALICE" sh -c 'echo "-F secret f" >.vramfs/grep'
  prints '' as_user "$BOB" cat .vramfs/grep
  prints 'a secret' as_user "$ALICE" cat .vramfs/grep
  as_user "$ALICE" vramctl stats .
  refused as_user "$ALICE" vramctl fsck .
  matches "$said" 'only root and the user who mounted'
}

@test "control: jobs stay inside the mount and out of /.vramfs" {
  mount_volume
  echo 'a secret' >"$WORK/outside"
  ln -s "$WORK/outside" absolute
  ln -s ../outside relative
  echo 'no secret' >inside
  put $'-F secret inside\n' .vramfs/grep
  prints 'no secret' cat .vramfs/grep
  for path in absolute relative ../outside; do
    refused put "-F secret $path"$'\n' .vramfs/grep
    prints "grep: $path: the path leads out of the mount" cat .vramfs/grep
  done
  # In a command file, an absolute path starts at the root of the volume.
  fails ENOENT put "-F secret $WORK/outside"$'\n' .vramfs/grep
  prints "grep: $WORK/outside: ${ERROR_TEXT[ENOENT]}" cat .vramfs/grep
  refused vramctl hash .vramfs/stats
  matches "$said" 'control files cannot be used as input'
  exits 2 vramctl grep --json -F device .vramfs/stats
  matches "$said" 'control files cannot be used as input'
}

@test "control: a file whose layout was read gives its memory back when deleted" {
  mount_volume
  inodes=$(statistic inodes)
  mkdir d
  genbytes 1M >d/f
  cat .vramfs/chunks/d/*
  rm -r d
  eventually prints 0 statistic used_bytes
  eventually prints "$inodes" statistic inodes
}

@test "control: chunks calls a file shared only once it has been copied" {
  mount_volume
  for size in 100 1M; do
    genbytes "$size" >"f$size"
    prints false jq '.extents[0].shared' ".vramfs/chunks/f$size"
    cp "f$size" copy
    prints true jq '.extents[0].shared' ".vramfs/chunks/f$size"
  done
}
