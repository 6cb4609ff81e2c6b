#!/usr/bin/env bats
# Searches that print many batches of lines, gathered on the device and examined on threads.

load ../../support/helpers

# searches_agree PATH...
searches_agree() {
  agrees_with_grep -nb POST "$@"
  agrees_with_grep -v status=304 "$@"
  agrees_with_grep -obE 'users/[0-9]+|ms=1.' "$@"
  agrees_with_grep -n -B2 -A1 status=404 "$@"
}

# bats test_tags=quick
@test "grep: many selected lines, with their matches and context" {
  mount_volume
  genlog 6M 1 >a.log
  genlog 3M 2 | sed 's/Mozilla/Mozillä/' >b.log
  searches_agree a.log b.log
  LC_ALL=C.UTF-8 agrees_with_grep --color=always -inC1 'MOZILLÄ/5.0 (x' a.log b.log
  agrees_with_grep --color=always -vA1 GET a.log
  agrees_with_grep -om 20000 'ms=[0-9]*' a.log b.log
  agrees_with_grep -C 2000 'timeout.*ms=1.. curl' a.log
}

@test "grep: many lines from small slabs, compressed chunks, holes and small files" {
  mount_volume -o slab_size=128K,compress
  genlog 8M >log
  mkdir parts
  head -c 2M log | split -b 5000 - parts/
  fsop write sparse 0 "$(head -c 100K log)"
  truncate -s 300K sparse
  head -c 1M log >>sparse
  searches_agree -a log sparse parts/*
}

@test "grep: many candidates for helper processes, and files that are left early" {
  mount_volume
  genlog 3M 1 >a.log
  { printf 'ms=11\0' && genlog 2M 2; } >binary
  genlog 2M 3 >b.log
  for options in -c -n -ob -l -m3000; do
    agrees_with_grep -E "$options" 'ms=([0-9])\1' a.log binary b.log
  done
  eventually exits 1 pgrep -P "$(statistic pid)" -f match-helper
}

@test "grep: many lines for Perl patterns and wide ones, also from a file compressed in pieces" {
  mount_volume
  genlog 2M >log
  vramctl compress -k log
  while read -ra words; do
    agrees_with_grep "${words[@]}" log
    vramctl grep --decompress "${words[@]}" log.zst | cmp - "$WORK/theirs"
  done <<'END'
-obP users/\K\d+
-n --color=always -P status=[23]\d\d
-oE [0-9]{3}.{20}[0-9]
END
}

@test "grep: lines too long for a batch, among short ones" {
  mount_volume
  for size in 500K 1023K 1024K 1025K 2M; do
    genlog 600K
    genlog "$size" | tr '\n' ' '
    echo
  done >log
  agrees_with_grep -n status=200 log
  agrees_with_grep -ob 'users/[0-9]*' log
  agrees_with_grep --color=always -C2 timeout log
}

@test "grep: selected lines and their context cross the link in few transfers" {
  mount_volume
  genlog 16M >log
  # grep guesses how long a line of context is. With a fixed guess, each of these would cost 16 KiB.
  awk '{ printf "%s%s", $0, NR % 6 ? " " : "\n" }' log >wide
  for file in log wide; do
    printed=$(grep -C1 'status=500' "$file" | wc -c)
    between "$(growth bytes_from_device vramctl grep -C1 'status=500' "$file")" \
      "$((printed * 9 / 10))" "$((printed * 4))"
  done
}

@test "grep: a reader that goes away ends the threads that find matches" {
  mount_volume
  genlog 16M >log
  agrees_with_grep -o 'users/[0-9]*' log
  { vramctl grep -o '[0-9]*' log || true; } | prints 2025 head -n 1
  rm log
  eventually prints 0 statistic used_bytes
}

@test "grep: output that is drafted ahead can be held back, cut by -m, or too long for a draft" {
  mount_volume
  { genlog 1M && printf 'GET \xff\n' && genlog 1M 2; } >log
  LC_ALL=C.UTF-8 agrees_with_grep -n GET log
  equal "$(<"$WORK/ours.err")" 'grep: log: binary file matches'
  agrees_with_grep -nm 5000 GET log log
  head -c 500K log >short
  agrees_with_grep -Hnbo --color=always '[0-9]' short
  seq 100000 >numbers
  agrees_with_grep -v 7 numbers
}

@test "grep: matches after many places that only begin like one" {
  mount_volume
  for count in 0 7 8 9 30; do
    for end in '' é; do
      for ((i = 0; i < count; i++)); do
        printf 'abcdefghijklmn- '
      done
      echo "abcdefghijklmn1 ſAb Sab abcdefghijklmn22$end"
    done
  done >f
  for pattern in 'abcdefghijklmn[0-9]+' '\<[a-n]+[0-9]$' 'sab|n2*' '(ab)?c?'; do
    agrees_with_grep -obE "$pattern" f
    LC_ALL=C.UTF-8 agrees_with_grep -obiE "$pattern" f
  done
}

@test "grep: many lines from a file that lies on two devices" {
  export POCL_DEVICES='pthread pthread'
  start_daemon "$MNT" 8M --foreground -d 0,1
  genlog 6M >log
  prints '[0,1]' jq -c '[.extents[].device | numbers] | unique' .vramfs/chunks/log
  searches_agree log
}

@test "grep: many lines from a backing folder's file that is larger than the volume" {
  mkdir "$WORK/folder"
  genlog 6M >"$WORK/folder/log"
  mount_sized 4M --backing "$WORK/folder"
  searches_agree log
}
