#!/usr/bin/env bats
# vramctl grep against GNU grep.

load ../../support/helpers

@test "grep: each option gives GNU grep's output and status" {
  mount_volume
  genlog 3M 1 >a.log
  genlog 100K 2 >b.log
  : >empty
  for options in -F -Fc -Fn -Fb -Fnb -Fv -Fvc -Fvn -Fl -FL -Fq -FH -Fh -FHc -Fa; do
    agrees_with_grep "$options" status=500 a.log
    agrees_with_grep "$options" timeout a.log empty b.log
    agrees_with_grep "$options" absent b.log empty
  done
  agrees_with_grep -c timeout a.log
  agrees_with_grep -Fn -e timeout -e status=404 -e out a.log
  agrees_with_grep -Fc $'timeout\nDELETE' a.log
  agrees_with_grep -F -- -01T00:00:01.00 a.log
}

@test "grep: odd lines and patterns" {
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
}

@test "grep: one enormous line, and very many short ones" {
  mount_volume
  genlog 6M | tr '\n' ' ' >line
  agrees_with_grep -Fc timeout line
  agrees_with_grep -Fn timeout line
  agrees_with_grep -Fc absent line
  seq 1000000 >numbers
  agrees_with_grep -Fn 1 numbers
  agrees_with_grep -Fc '' numbers
}

@test "grep: finds a match that straddles chunks and slabs, in a scattered file" {
  mount_sized 256M -o slab_size=1M
  genlog 5000000 >"$WORK/log"
  for ((chunk = 1; chunk < 76; chunk++)); do
    fsop write "$WORK/log" $((chunk * CHUNK - chunk % 8)) NEEDLE!
  done
  cp "$WORK/log" straight
  fsop scatter "$WORK/log" scattered
  cmp scattered "$WORK/log"
  agrees_with_grep -Fnb NEEDLE! straight scattered
  agrees_with_grep -Fc status=200 straight scattered
}

@test "grep: holes are zeros, and what was cut off is gone" {
  mount_volume
  fsop write sparse $((CHUNK - 3)) nee
  fsop write sparse $((3 * CHUNK)) $'dle\nneedle\n'
  fsop write sparse 9M $'\nneedle'
  agrees_with_grep -Fanb needle sparse
  printf 'keep\nneedle\n' >shortened
  truncate -s 7 shortened
  truncate -s 100 shortened
  agrees_with_grep -Fac needle shortened
}

@test "grep: paths are ordinary ones, and -r walks a tree" {
  mount_volume
  mkdir -p tree/{a/b,many}
  genlog 200K >'tree/a/b/with space'
  fsop populate tree/many 500
  ln -s 'a/b/with space' tree/link
  ln -s "$MNT/tree" "$WORK/door"
  cmp <(vramctl grep -rFc a tree | sort) <(grep -rFc a tree | sort)
  agrees_with_grep -rFc a tree/a///
  cd tree/a
  agrees_with_grep -FHc GET 'b/with space' ../link "$MNT/tree/link" "$WORK/door/link"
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

@test "jobs: kernels do the work, and the file does not cross the link" {
  mount_roomy
  genlog 64M >log
  at_least "$(growth kernel_launches vramctl grep -Fc timeout log)" 1
  at_least "$(growth kernel_launches vramctl hash log)" 1
  between "$(growth bytes_from_device vramctl grep -Fc timeout log)" 0 "$MIB"
  between "$(growth bytes_from_device vramctl grep -Fn timeout log)" 0 $((4 * MIB))
  between "$(growth bytes_from_device vramctl hash log)" 0 $((8 * MIB))
}

@test "jobs: offsets past 4 GiB" {
  mount_volume
  fsop write f $((4 * GIB - 4)) $'\nneedle\n'
  prints "2:$((4 * GIB - 3)):needle" vramctl grep -Fanb needle f
}
