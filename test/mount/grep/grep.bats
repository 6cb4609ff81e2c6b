#!/usr/bin/env bats
# grep's options against GNU grep, and the limits of its own.

load ../../support/helpers

# json_of EXPRESSION ARGUMENT...: evaluates it in Python, with the document as `d`.
json_of() {
  vramctl grep --json "${@:2}" | python3 -c "import json, sys; d = json.load(sys.stdin); print($1)"
}

@test "grep: random files and command lines, through vramctl and the command file" {
  mount_sized 256M -o slab_size=128K
  run_python grep_differential "${VRAMFS_TEST_SEED:-0}" \
    "${VRAMFS_TEST_SEEDS:-10}"
}

# bats test_tags=quick
@test "grep: the common options, several patterns, and very many short lines" {
  mount_volume
  genlog 3M 1 >a.log
  genlog 100K 2 >b.log
  : >empty
  for options in -Fnb -Fvc -Fl; do
    agrees_with_grep "$options" timeout a.log empty b.log
  done
  agrees_with_grep -Fc $'timeout\nDELETE' a.log
  agrees_with_grep -F -- -01T00:00:01.00 a.log
  seq 1000000 >numbers
  agrees_with_grep -Fn 1 numbers
  agrees_with_grep -Fc '' numbers
}

@test "grep: odd lines and patterns, and text that truncation cut off" {
  mount_volume
  printf 'no newline at the end' >unended
  printf '\n\n\n' >blank
  printf 'aaaa\naaab\r\nabababc\n\xff\xfe caf\xc3\xa9\n.*[\\\n' >odd
  printf 'end\0binary\nthe end\n' >binary
  long=$(printf 'ab%.0s' {1..500})
  printf '%s\n' "$long" "${long%b}" "x${long}x" >long
  for pattern in '' a aa ababc end $'\r' $'\xff' $'\xc3\xa9' '.*[' "$long"; do
    agrees_with_grep -Fn -e "$pattern" unended blank odd long
    agrees_with_grep -Fvc -e "$pattern" unended blank odd long
  done
  agrees_with_grep -Fan end binary
  agrees_with_grep -F end binary
  printf 'keep\nneedle\n' >shortened
  truncate -s 7 shortened
  truncate -s 100 shortened
  agrees_with_grep -Fac needle shortened
}

# bats test_tags=quick
@test "grep: paths are ordinary ones, and -r walks a tree" {
  mount_volume
  mkdir -p tree/{a/b,many}
  genlog 200K >'tree/a/b/with space'
  fsop populate tree/many 500
  ln -s 'a/b/with space' tree/link
  ln -s "$MNT/tree" "$WORK/shortcut"
  cmp <(vramctl grep -rFc a tree | sort) <(grep -rFc a tree | sort)
  agrees_with_grep -rFc a tree/a///
  cd tree/a
  agrees_with_grep -FHc GET 'b/with space' ../link "$MNT/tree/link" "$WORK/shortcut/link"
  agrees_with_grep -Fc GET missing ../link
  agrees_with_grep -Fq GET missing ../link
  agrees_with_grep -F GET b
  fails ENOENT vramctl grep -F GET missing
  exits 2 vramctl grep -Fs GET missing
  equal "$said" ''
}

@test "grep: a reader that goes away leaves nothing held" {
  mount_volume
  genlog 32M >log
  { vramctl grep -F status log || true; } | prints "$(head -n 1 log)" head -n 1
  rm log
  eventually prints 0 statistic used_bytes
}

@test "grep: kernels do the work, and the file does not cross the link" {
  mount_roomy
  genlog 64M >log
  at_least "$(growth kernel_launches vramctl grep -Fc timeout log)" 1
  between "$(growth bytes_from_device vramctl grep -Fc timeout log)" 0 "$MIB"
  between "$(growth bytes_from_device vramctl grep -Fn timeout log)" 0 $((4 * MIB))
}

@test "grep: one line of 100 MiB" {
  mount_sized 256M -o slab_size=1M
  { echo before && genlog 100M | tr '\n' ' ' && printf '日本語 xyzzy\nafter\n'; } >line
  agrees_with_grep -c 'xy*z\+y$' line
  agrees_with_grep -ob xyzzy line
  agrees_with_grep -c 'xy\(z\)\1y' line
  LC_ALL=C.UTF-8 agrees_with_grep -nB2 after line
  fsop write line 90M $'\xff'
  LC_ALL=C.UTF-8 agrees_with_grep -n -e xyzzy -e before line
}

@test "grep: long holes, and offsets past 4 GiB" {
  mount_volume
  fsop write f 0 $'first\nnee'
  fsop write f 5M $'dle\nneedle'
  fsop write f 10M $'\nlast\n'
  truncate -s 15M f
  for options in -c -vc -ac -zc -zvc -anbo -zn -zC2 -l -Il -a; do
    agrees_with_grep "$options" needle f
  done
  agrees_with_grep -c '^$' f
  agrees_with_grep -znm9 '^$' f
  agrees_with_grep -vc '\(e\)\1' f
  for pairs in '^nee(..)*dle' '^nee.(..)*dle' '^nee(...)*dle' '^nee.(...)*dle' '^nee..(...)*dle'; do
    agrees_with_grep -aEc "$pairs" f
  done

  far=$((1024 * GIB))
  fsop write huge "$far" $'\none\nneedle\ntwo\n'
  prints "2-$((far + 1))-one"$'\n'"3:$((far + 5)):needle" vramctl grep -anbB1 needle huge
  prints "$((far + 7)):edle" vramctl grep -abo 'ed.*' huge
  prints $((far + 3)) vramctl grep -vc '\(e\)\1' huge
  between "$(growth kernel_launches vramctl grep -c needle huge)" 1 10
}

@test "grep: a NUL anywhere makes a file binary from its start" {
  mount_volume
  { genlog 40M && printf '\0'; } >late
  exits 0 vramctl grep -m1 status late
  equal "$said" 'grep: late: binary file matches'
  for options in -Il -Iq -I -Im1; do
    exits 1 vramctl grep "$options" status late
    equal "$said" ''
  done
}

@test "grep: lines that are not UTF-8 are held back, and the rest printed" {
  mount_volume
  printf 'a%b\n' 1 '\xed\xa0\x80' 2 '\xf4\x90\x80\x80' '\xfd\xbf\xbf\xbf\xbf\xbf' '\xe0\x80\x80' 3 >f
  : >none
  for options in -n -In -an -on -nC1 -c; do
    LC_ALL=C.UTF-8 agrees_with_grep "$options" a f
  done
  LC_ALL=C.UTF-8 agrees_with_grep -vA1 -f none f
  exits 0 vramctl grep --locale=C.UTF-8 -m2 a f
  equal "$said" $'a1\ngrep: f: binary file matches'
}

@test "grep: -l, -q and -m stop early" {
  mount_sized 256M -o slab_size=1M
  genlog 100M >log
  whole=$(growth kernel_launches vramctl grep -c status log)
  for options in -l -q -cm5 -am5; do
    between "$(growth kernel_launches vramctl grep "$options" status log)" 1 $((whole / 2))
  done
}

@test "grep: lists of patterns and of globs, from the mount or elsewhere" {
  mount_volume
  mkdir tree
  seq 0 7 2000000 >tree/numbers
  echo 1000001 | tee tree/a.txt tree/b.log >tree/c.log
  seq 1000000 1099999 >"$WORK/strings"
  agrees_with_grep -rnFf "$WORK/strings" tree
  printf '*.txt  \r\n\nb.*' >globs
  agrees_with_grep -rc --exclude-from=globs 1 tree
  cd tree
  agrees_with_grep -rc --exclude-dir=. --exclude-dir='*' 1
  mkfifo pipe
  agrees_with_grep -D skip 1 pipe a.txt
}

@test "grep: a list too long for whole rows, in UTF-8, and patterns for the helper process" {
  mount_volume
  genbytes 1200000 | base64 -w 16 >"$WORK/strings"
  sed -nE '1~97{p;s/.*/、\L&\E、/p;s/、$/é/p;s/^、.//p}' "$WORK/strings" >text
  # GNU grep is too slow with -i. Of each four lines, two hold a whole word.
  LC_ALL=C.UTF-8 prints $(($(wc -l <text) / 2)) vramctl grep -ciwFf "$WORK/strings" text
  agrees_with_grep -nFf "$WORK/strings" text
  agrees_with_grep -Eob '([a-z])\1.{3}' text
  agrees_with_grep -Ec '[a-m].{15}$' text
}

@test "grep: follows the caller's locale and terminal" {
  mount_volume
  echo é >f
  for LC_ALL in C POSIX C.UTF-8 xx_XX.UTF-8; do
    LC_ALL=$LC_ALL agrees_with_grep -c '^.$' f
  done
  LC_ALL='' LC_CTYPE=C.UTF-8 LANG=C agrees_with_grep -c '^.$' f
  prints 1 vramctl grep --locale=ja_JP.utf8 -c '^.$' f
  on_terminal=(python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' vramctl grep --color é f)
  TERM=xterm prints $'\e[01;31m\e[Ké\e[m\e[K\r' "${on_terminal[@]}" </dev/null
  TERM=dumb prints $'é\r' "${on_terminal[@]}" </dev/null
}

# bats test_tags=quick
@test "grep: with --json or in a command file, what the daemon cannot do is refused by name" {
  mount_volume
  echo text >f
  while IFS='|' read -r words reason; do
    read -ra arguments <<<"$words"
    exits 2 vramctl grep --json "${arguments[@]}"
    matches "$said" "$reason"
    fails EINVAL put "$words"$'\n' .vramfs/grep
    matches "$(<.vramfs/grep)" "$reason"
  done <<'END'
-P -e x -e y f|only supports a single pattern
-T x f|lining up with tabs
x|standard input
x f -|standard input
--locale=ja_JP.eucJP x f|locale 'ja_JP.eucJP' is not supported
-EF x f|conflicting matchers
-A -1 x f|invalid context length
-m x x f|invalid max count
--color=pink x f|always, never or auto
-d re x f|read, recurse or skip
--binary-files=x x f|unknown binary-files type
-E a(b f|Unmatched
END
  exits 2 vramctl grep --json --exclude="$(printf '%070000d' 0)" x f
  matches "$said" '64 KiB'
  truncate -s 300M f
  fsop write f 5 text
  exits 2 vramctl grep -ao text f
  matches "$said" 'over 256 MiB'
}

# bats test_tags=quick
@test "grep: JSON has context, matches and where it ran" {
  mount_volume
  printf 'one\n\xffaa b aa\nthree\nfour\n' >f
  prints "$DEVICE" json_of 'd["ran_on"]' 'a\+' f
  prints 'host 1' json_of 'd["ran_on"], d["files"][0]["count"]' -c '\(a\)\1' f
  prints '[(1, True), (2, None), (3, True)]' \
    json_of '[(x["line"], x.get("context")) for x in d["files"][0]["lines"]]' -C1 b f
  prints "[{'start': 1, 'end': 3}, {'start': 6, 'end': 8}]" \
    json_of 'd["files"][0]["lines"][0]["matches"]' --locale=C.UTF-8 -o aa f
}

@test "grep: the long lines of unread searches are limited for a user" {
  mount_volume
  truncate -s 256M f
  fsop write f 5 text
  # Each holds its line, and waits for a reader.
  local held=() fd
  while ((${#held[@]} < 6)); do
    exec {fd}<>.vramfs/grep
    held+=("$fd")
    echo '-a --color=always text f' >&"$fd"
    said=$(head -c 100 <&"$fd" | tr -d '\0')
    [[ $said == *text* ]] || break
  done
  matches "$said" 'long lines of running searches take too much memory'
  for fd in "${held[@]}"; do
    exec {fd}>&-
  done
  eventually prints text vramctl grep -ao text f
}

@test "grep: choosing files holds up writers for a bounded time" {
  mount_volume
  echo text >f
  dots=$(printf './%.0s' {1..2000})
  agrees_with_grep -c --exclude='?*x*' text "${dots}f"
  fails ENAMETOOLONG vramctl grep -c text "$dots${dots}f"
  seq -f '?*x%g*' 5000 >"$WORK/globs"
  exits 2 timeout 60 vramctl grep -c --exclude-from="$WORK/globs" text "${dots}f" "${dots}f"
  matches "$said" 'choosing the files took over'
}

@test "grep: globs that end in brackets, escapes and plain text" {
  mount_volume
  for name in a.c a.h 'a]' 'a[' 'a*' "a\\" 'a[c' é c; do
    echo text >"$name"
  done
  for glob in '*.c' '*.[ch]' '*]' '*[' 'a[c' 'a\*' '*\c' "a\\\\" '*é' '?' '[!a]' c a.c; do
    LC_ALL=C.UTF-8 agrees_with_grep -c --include="$glob" text ./*
  done
}

@test "grep: what an editor left in a file of patterns or globs is kept, and warned of" {
  mount_volume
  printf 'one\ntwo\nthree\r\n' >text
  while IFS='|' read -r contents warning; do
    printf '%b' "$contents" >patterns
    agrees_with_grep -a -e three -f patterns text
    matches "$(<"$WORK/ours.err")" "^${warning:+grep: warning: patterns: $warning}\$"
  done <<'CASES'
one\r\ntwo\r\n|a carriage return .* line 1; dos2unix .*
one\ntwo\r|a carriage return .* line 2; dos2unix .*
one\rtwo|a carriage return .* line 1; mac2unix .*
\xef\xbb\xbfone\ntwo\n|a byte order mark .* it
\xff\xfeo\0n\0e\0\r\0\n\0|the file seems to be in UTF-16; .* UTF-8
o\0n\0e\0|the file seems to be in UTF-16; .* UTF-8
o\rne\ntwo\xef\xbb\xbf\n|
|
CASES
  printf '\xef\xbb\xbftext\r\n' >globs
  agrees_with_grep --exclude-from=globs one text
  matches "$(<"$WORK/ours.err")" '^grep: warning: globs: a byte order mark .* it$'
  prints "['globs: a byte', 'globs: a carr']" \
    json_of '[w[:13] for w in d["warnings"]]' -f globs -e one text
}

@test "grep: a stray backslash gets GNU grep's warning" {
  mount_volume
  echo 'd 1' >text
  export DEB_GREP_ENABLE_STRAY_BACKSLASH_WARN=1 # Debian's build is silent otherwise
  for locale in C C.UTF-8; do
    export LC_ALL=$locale
    for syntax in -G -E -F; do
      for pattern in '\d' '\d\+\ \-\/\é' $'\\\t' '\]\}\.\\ [\d]' '\?a\|\{1\}' $'\\d\n1*' \
        $'\\d\nplain' "$(printf '%0600d' 0)\\:"; do
        agrees_with_grep "$syntax" -e "$pattern" text
        diff "$WORK/ours.err" <(grep "$syntax" -e "$pattern" text 2>&1 >/dev/null)
      done
    done
  done
  exits 0 vramctl grep -E '\d' text
  equal "$said" $'grep: warning: stray \\ before d\nd 1'
}

@test "grep: a search that can select nothing does not miss its files, even with no mount" {
  agrees_with_grep -vc -e '' missing
  holds "$WORK/ours.err" ''
  agrees_with_grep -m0 a missing
  agrees_with_grep -f /dev/null missing
  agrees_with_grep -vL -e '' missing
  agrees_with_grep -vx -e '' missing
}
