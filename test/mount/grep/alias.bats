#!/usr/bin/env bats
# vramctl grep in the place of grep: what no daemon can serve goes to the system's grep.

load ../../support/helpers

# agrees_on_input ARGUMENT...: as agrees_with_grep, with two lines piped to each. Some read none
# of them, so the writer stays out of the pipeline, where its SIGPIPE would count.
agrees_on_input() {
  local ours theirs
  ours=$(vramctl grep "$@" 2>&1 < <(printf 'one\ntwo\n') || echo "status $?")
  theirs=$(grep "$@" 2>&1 < <(printf 'one\ntwo\n') || echo "status $?")
  equal "$ours" "$theirs"
}

# bats test_tags=quick
@test "alias: standard input, other files and other options give GNU grep's answers" {
  mount_volume
  printf 'one\nfour\n' | tee in >"$WORK/out"
  while read -ra words; do
    agrees_on_input "${words[@]}"
  done <<END
o
-c absent
-Hn --label=piped o
--line-buffered -U o in - in
o /dev/stdin
o $WORK/out
-A1 one in $WORK/out missing in
-rl o $WORK/out .
-f - in
-f - in $WORK/out
-Tn o in
-V
--version
--no-such-option o in
-e
-c total_bytes .vramfs/stats
-e --json -e o -- -
END
  agrees_on_input
  POSIXLY_CORRECT=1 agrees_on_input o in -c
  prints one vramctl grep -f <(echo one) "$WORK/out"
  mkfifo pipe
  echo one >pipe &
  prints one vramctl grep o pipe
}

@test "alias: our own options keep their effect, and a volume is still searched on the device" {
  mount_volume
  prints 1 vramctl grep --locale C.UTF-8 -c '^.$' <<<é
  prints $'\e[32m\e[Ka\e[m\e[K' vramctl grep --tty --color --palette=mt=32 a <<<a
  genlog 1M >log
  at_least "$(growth kernel_launches vramctl grep -rc status)" 1
  at_least "$(growth kernel_launches vramctl grep -cU --line-buffered --label=x status log)" 1
}

@test "alias: a grep in PATH that leads back to vramctl causes no loop" {
  mount_volume
  mkdir "$WORK"/{link,script}
  ln -s "$(command -v vramctl)" "$WORK/link/grep"
  printf '#!/bin/sh\nexec vramctl grep "$@"\n' >"$WORK/script/grep"
  chmod +x "$WORK/script/grep"
  echo one | gzip >f.gz
  looping=(timeout 20 env "PATH=$WORK/link:$WORK/script:$PATH")
  prints one "${looping[@]}" grep o <<<one
  prints one "${looping[@]}" vramctl grep --decompress o f.gz
}
