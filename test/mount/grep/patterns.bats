#!/usr/bin/env bats
# Perl patterns, and patterns that are too wide for a DFA.

load ../../support/helpers

ran_on() {
  vramctl grep --json -c "$@" | jq -r .ran_on
}

# bats test_tags=quick
@test "grep -P: agrees with GNU grep, and needs the host only for what no automaton can match" {
  mount_volume
  genlog 200K >log
  for pattern in 'status=5\d\d' '(?i)\bdelete\h\S+?\d' 'ms=\K\d+' '(\d)\1\1(?= )'; do
    for options in -Pc -Pvc -Pob -Pwn; do
      agrees_with_grep "$options" --color=always "$pattern" log
    done
  done
  prints "$DEVICE" ran_on -P 'status=5\d\d' log
  echo é >accent
  prints é vramctl grep --locale=C.UTF-8 -Po '\W' accent
  prints é vramctl grep --locale=C.UTF-8 -Po '\D(?!x)' accent
  prints host ran_on -P '(?<!=)500' log
}

@test "grep -P: a bad pattern, and one that backtracks without end, are errors" {
  mount_volume
  printf 'a%.0s' {1..50} >f
  echo b >>f
  exits 2 vramctl grep -P 'x(' f
  matches "$said" 'missing closing parenthesis'
  exits 2 vramctl grep -P '(a+)+\1$' f
  matches "$said" 'backtracking limit'
}

@test "grep: wide patterns run on the device, also in lines longer than a tile" {
  mount_volume
  genlog 200K >log
  { echo -n 'é<' && tr '\n' ' ' <log && echo 'ééé>' && tr '\n' '\303' <log; } >long
  for pattern in '[0-9]{3}.{20}500' '<.*[0-9].{40}>' '\bms.{10,20}[0-9]\b.{8,16}x'; do
    agrees_with_grep -Ean "$pattern" log long
    LC_ALL=C.UTF-8 agrees_with_grep -Pavc "$pattern" log long
    prints "$DEVICE" ran_on -E "$pattern" log long
  done
}
