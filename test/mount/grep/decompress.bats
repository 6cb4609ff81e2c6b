#!/usr/bin/env bats
# grep --decompress, against GNU grep on the decompressed files and against rg -z.

load ../../support/helpers

COMPRESSORS=(gzip zstd lz4 xz bzip2)

# keep NAME COMPRESSOR...: stores the input compressed here, and plain under $WORK/plain.
keep() {
  mkdir -p "$(dirname "$1")" "$(dirname "$WORK/plain/$1")"
  tee "$WORK/plain/$1" | "${@:2}" >"$1"
}

# agrees_with_plain ARGUMENT...: the outputs and the status are GNU grep's on the plain files.
agrees_with_plain() {
  vramctl grep --decompress "$@" >"$WORK/ours" 2>"$WORK/ours.err" || echo "status $?" >>"$WORK/ours"
  env -C "$WORK/plain" grep "$@" >"$WORK/theirs" 2>"$WORK/theirs.err" ||
    echo "status $?" >>"$WORK/theirs"
  cmp "$WORK/ours" "$WORK/theirs" || fail "grep $*" "$(diff -a "$WORK"/{ours,theirs} | head)"
  diff "$WORK"/{ours,theirs}.err
}

# bats test_tags=quick
@test "decompress: every format, among plain files, with each kind of output" {
  mount_volume
  seed=0
  for program in cat "${COMPRESSORS[@]}" cat cat gzip; do
    seed=$((seed + 1))
    genlog 600K "$seed" | keep "log$seed" "$program"
  done
  keep empty gzip </dev/null
  printf 'BZh9 is text\nstatus=500 and no newline' | keep odd cat
  printf 'first\nstatus=500 and no newline' | keep unended zstd
  while read -ra options; do
    agrees_with_plain "${options[@]}" status=500 log* empty missing odd unended
  done <<'END'
-c
-n
-l
-L
-q
-hbo
-vc
-ic
-wm2
-Z -2n
-A1 --color=always
-B1 -m1 --group-separator=::
-C1 --no-group-separator
-c -e timeout -e
END
  agrees_with_plain -c status log2
  agrees_with_plain -c absent log1 log2
  agrees_with_plain -T status=500 odd unended
  agrees_with_plain -c status . log2
  prints $'odd:1\nunended:1' vramctl grep --decompress -cf <(echo newline) odd unended
  at_least "$(growth kernel_launches vramctl grep --decompress -c status log1 log2)" 1
}

@test "decompress: files that fill the buffers many times" {
  mount_volume
  for program in gzip zstd lz4; do
    genlog 8M | keep f "$program"
    agrees_with_plain -ic timeout f
    agrees_with_plain -n timeout f
  done
}

@test "decompress: the lines that are dropped before grep sees them could not match" {
  mount_volume
  { seq 100000 && printf '%s\n' abc abcd abd 'abc|d' 'abc{0}' xyz abcé 'abc.d' ABCD; } | keep f gzip
  for syntax in -G -E -F -P; do
    for pattern in 'abcd*' 'abcd?' 'abcd\?' 'abcd{0}' 'abc{0}' 'abcd\{0\}' 'abcd|xyz' 'abcd\|xyz' \
      '^abc$' 'abc.d' 'abc[d]*' '(abcd)?xyz' 'abcé*' $'abcd\nxyz' 'a.*bcd' 9999; do
      LC_ALL=C.UTF-8 agrees_with_plain -n "$syntax" -e "$pattern" f
    done
  done
  { echo abc && head -c 1M /dev/zero | tr '\0' x && echo abc && seq 9 && echo abc; } | keep long lz4
  agrees_with_plain -no abc long
  printf 'other\0\nabc\n' | keep binary gzip
  for options in -n -I -a -c; do
    agrees_with_plain "$options" abc binary
  done
}

@test "decompress: a tree is walked as without the option, and the answers are those of rg -z" {
  mount_volume
  for i in 1 2 3; do
    genlog 50K "$i" | keep "t/d$i/a.log.gz" gzip
    genlog 50K "1$i" | keep "t/d$i/-b.log" cat
    genlog 50K "2$i" | keep "t/c$i.zst" zstd
  done
  ln -s d1 t/link
  ln -s .. t/d2/loop
  cmp <(vramctl grep --decompress -rn status=500 t | sort) <(rg -zn status=500 t | sort)
  while read -ra words; do
    equal "$(vramctl grep --decompress -L absent "${words[@]}" 2>&1)" \
      "$(vramctl grep -L absent "${words[@]}" 2>&1)"
  done <<'END'
-r
-r t///
-R t
-r t/link t/c1.zst
-r --include=*.gz t
-r --exclude=*.gz --exclude-dir=d2 .
-d skip t t/c1.zst
END
}

@test "decompress: joined streams, padding, standard input, and files outside a volume" {
  mount_volume
  for program in "${COMPRESSORS[@]}" 'lz4 -l' pzstd; do
    read -ra words <<<"$program"
    { printf 'one\ntw' | "${words[@]}" -c && printf 'o\n' | "${words[@]}" -c; } >f
    prints 2:two vramctl grep --decompress -n two f
  done
  { echo one | xz && head -c 512 /dev/zero; } >"$WORK/padded"
  prints "$WORK/padded:one"$'\npiped:one' \
    vramctl grep --decompress --label=piped one "$WORK/padded" - < <(echo one | gzip)
  prints one vramctl grep --decompress one <<<one
  prints one vramctl grep --decompress one f <&-
  prints y timeout 20 vramctl grep --decompress -m1 y < <(yes | gzip)
}

# bats test_tags=quick
@test "decompress: a damaged or cut-off file is named, and the others are searched" {
  mount_volume
  echo one | gzip >good
  for program in "${COMPRESSORS[@]}"; do
    genlog 100K | "$program" >whole
    head -c -1 whole >short
    head -c 2000 whole >half
    cp whole changed
    fsop write changed 1000 damage
    cat whole - <<<more >longer
    for bad in short half changed longer; do
      exits 2 vramctl grep --decompress -x one "$bad" good
      matches "$said" "^grep: $bad: the compressed file is damaged: .*good:one\$"
    done
  done
  exits 2 vramctl grep --decompress -sx one half
  equal "$said" ''
  echo one | zstd --long=28 >wide
  exits 2 vramctl grep --decompress one wide
  matches "$said" 'wide: .*over 128 MiB'
}

@test "decompress: bad commands are refused once" {
  mount_volume
  echo one | gzip | tee a >b
  exits 2 vramctl grep --decompress -E 'a(' a b
  equal "$said" 'grep: Unmatched ( or \('
  exits 0 vramctl grep --decompress -hE '*one' a b
  equal "$(grep -c warning <<<"$said")" 1
  exits 2 vramctl grep --decompress --json one a
  matches "$said" 'json cannot be given with --decompress'
  exits 2 sh -c 'vramctl grep --decompress one a >/dev/full'
  matches "$said" 'write error'
  echo one >"$WORK/out"
  exits 2 sh -c "vramctl grep --decompress one $WORK/out >>$WORK/out"
  matches "$said" 'input file is also the output'
}

@test "decompress: text and output far larger than the volume and the memory allowed" {
  mount_sized 16M
  seq -f %01000g 100000 | zstd | tee a >b
  limit=90000
  if grep -q '__[at]san_init' "$SUITE/bin/vramctl"; then # its shadow memory alone is more
    limit=unlimited
  fi
  prints 200000 sh -c "ulimit -d $limit && vramctl grep --decompress -h 000 a b | wc -l"
}

@test "decompress: without it, a terminal is told of the compressed files" {
  mount_volume
  echo one | tee plain | gzip | tee a.gz >B.GZ
  on_terminal=(python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' vramctl grep)
  matches "$("${on_terminal[@]}" -r '^one' </dev/null)" \
    '^plain:one.*2 compressed files were not looked into; give --decompress'
  prints $'one\r' "${on_terminal[@]}" one plain </dev/null
  prints $'one\r' "${on_terminal[@]}" --decompress one a.gz </dev/null
  exits 0 vramctl grep -r '^one'
  equal "$said" plain:one
}
