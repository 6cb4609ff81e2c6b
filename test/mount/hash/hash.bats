#!/usr/bin/env bats
# vramctl hash against the standard tools.

load ../../support/helpers

ALGORITHMS=(xxh3 xxh128 blake3 crc32 crc32c xxh64 xxh32 sha256 sha512 sha1 md5 fnv1a64)

crc32sum() {
  python3 -c '
import sys, zlib
for name in sys.argv[1:]:
    print("%08x  %s" % (zlib.crc32(open(name, "rb").read()), name))' "$@"
}

# agrees_with_tools PATH...: for every algorithm that coreutils, xxhsum or zlib has.
agrees_with_tools() {
  agrees_with_xxhsum "$@"
  prints "$(xxhsum -H2 "$@" 2>/dev/null)" vramctl hash -a xxh128 "$@"
  prints "$(xxhsum -H1 "$@" 2>/dev/null)" vramctl hash -a xxh64 "$@"
  prints "$(xxhsum -H0 "$@" 2>/dev/null)" vramctl hash -a xxh32 "$@"
  prints "$(sha512sum "$@")" vramctl hash -a sha512 "$@"
  prints "$(crc32sum "$@")" vramctl hash -a crc32 "$@"
  local algorithm wanted
  for algorithm in sha256 sha1 md5; do
    wanted=$("${algorithm}sum" "$@")
    prints "$wanted" vramctl hash -a "$algorithm" --run-on device "$@"
    prints "$wanted" vramctl hash -a "$algorithm" --run-on host "$@"
  done
}

# checks_like_sha256sum ARGUMENT...: the same output, messages and status.
checks_like_sha256sum() {
  local ours=0 theirs=0
  vramctl hash -a sha256 -c "$@" >"$WORK/ours" 2>"$WORK/ours.err" || ours=$?
  sha256sum -c "$@" >"$WORK/theirs" 2>"$WORK/theirs.err" || theirs=$?
  diff "$WORK/ours" "$WORK/theirs"
  diff "$WORK/ours.err" <(sed 's/^sha256sum:/hash:/' "$WORK/theirs.err")
  equal "$ours" "$theirs"
}

make_lengths() {
  lengths=(0 1 3 4 8 9 16 17 55 56 64 128 129 240 241 1023 1024 1025 1088 2048 2049 4096 65535 65536
    65537 65600 1048576 1048577 "$@")
  for length in "${lengths[@]}"; do
    genbytes "$length" "$length" >"$length"
  done
}

@test "hash: every kind of length" {
  mount_volume
  make_lengths 9000003
  agrees_with_tools "${lengths[@]}"
  prints "$(xxh3 "$MNT/1025")" vramctl hash -a xxh3 "$MNT/1025"
}

@test "hash: blake3 against b3sum" {
  mount_roomy
  make_lengths $((32 * MIB)) 90000001
  fsop write sparse 70M x
  prints "$(b3sum --no-mmap "${lengths[@]}" sparse)" vramctl hash -a blake3 "${lengths[@]}" sparse
}

# bats test_tags=quick
@test "hash: scattered, sparse, reserved, shared and just-written files" {
  mount_sized 256M -o slab_size=1M
  genbytes 5000001 >straight
  fsop scatter straight scattered
  truncate -s 3000000 hole
  fsop write sparse 70000 x
  fsop write sparse 9M y
  fallocate -l 1000000 reserved
  cp straight shared
  fsop write shared 65535 changed
  cp straight regrown
  truncate -s 100 regrown
  truncate -s 200000 regrown
  agrees_with_tools straight scattered hole sparse reserved shared regrown

  exec {fd}>>open
  for text in one two; do
    printf '%05000d%s' 0 "$text" >&"$fd"
    found=$(vramctl hash open)
    prints "$found" xxh3 open
  done
}

@test "hash: an extent ends at a slab's border, a hole, a moved chunk and a shortened one" {
  mount_volume --elastic -o slab_size=1M # so that no slab follows another in memory
  genbytes 6M >f
  cp f sharer
  fsop write sharer $((4 * MIB + 200000)) changed
  truncate -s $((2 * MIB + 200000)) f
  genbytes 3M 1 | dd of=f bs=1M seek=3 iflag=fullblock conv=notrunc status=none
  fallocate -p -o $((3 * MIB + 131072)) -l 64K f
  agrees_with_tools f sharer
}

@test "hash: long holes cost next to nothing, and offsets pass 4 GiB" {
  mount_volume
  fsop write f 100 x
  fsop write f $((4 * GIB + 5)) y
  # From xxhsum, zlib and md5sum, which take too long over such files to be run here.
  prints 'XXH3 (f) = c9aea4dddb35defc' vramctl hash f
  prints 'd0e24080  f' vramctl hash -a crc32 f
  # This file's length in bits needs more than 32 bits. One work-item of a GPU would need many seconds.
  truncate -s 513M bits
  [[ $DEVICE == cpu ]] && place=device || place=host
  prints 'f3a8799d64129a6fd8a5aa56f199ac54  bits' vramctl hash -a md5 --run-on "$place" bits

  # A CRC-32 over zeros has a period of 2^32 - 1 bytes, and FNV's divides 2^62.
  truncate -s $((1000000 * (4 * GIB - 1))) huge
  prints '00000000  huge' vramctl hash -a crc32 huge
  truncate -s $((1 << 62)) huge
  prints 'cbf29ce484222325  huge' vramctl hash -a fnv1a64 huge
}

@test "hash: a job over an endless hole can be stopped" {
  mount_volume
  echo text >huge
  truncate -s $((1 << 60)) huge
  for options in '-a xxh3' '-a blake3' '-a sha256' '-a md5 --run-on device'; do
    # shellcheck disable=SC2086 # several words
    exits 124 timeout 0.3 vramctl hash $options huge
  done
  rm huge
  eventually prints 0 statistic used_bytes
}

# bats test_tags=quick
@test "hash: -r takes a tree, and a missing file does not stop the rest" {
  mount_volume
  mkdir -p tree/sub
  fsop populate tree/sub 300
  genbytes 1M >tree/large
  cmp <(vramctl hash -r tree | sort) <(xxh3 tree/large tree/sub/* | sort)
  fails ENOENT vramctl hash missing tree/large
  equal "${said##*$'\n'}" "$(xxh3 tree/large)"
  fails EISDIR vramctl hash tree
  refused vramctl hash -a no-such-algorithm tree/large
}

@test "hash: only results cross the link, unless a large file needs a serial algorithm" {
  mount_volume
  genbytes 20M >large
  for algorithm in xxh3 xxh128 blake3 crc32 crc32c; do
    between "$(growth bytes_from_device vramctl hash -a "$algorithm" large)" 1 $((2 * MIB))
  done
  mkdir small
  split -b 64K large small/
  between "$(growth bytes_from_device vramctl hash -ra sha1 small)" 1 $((64 * KIB))
  vramctl hash --json -a sha1 small/a* large small/[b-z]* >"$WORK/mixed"
  prints "$(sha1sum small/a* large small/[b-z]*)" \
    jq -r '.files[] | "\(.digest)  \(.name)"' "$WORK/mixed"
  prints "$DEVICE large" jq -j '.ran_on, " ", (.files[] | select(.ran_on == "host").name)' "$WORK/mixed"
  prints host jq -r .ran_on <(vramctl hash --json -a sha1 large)
}

@test "hash: more jobs at once than there are workspaces and streams" {
  mount_volume
  genbytes 20M >f
  for algorithm in "${ALGORITHMS[@]}"; do
    wanted=$(vramctl hash -a "$algorithm" f f)
    spawn prints "$wanted" vramctl hash -a "$algorithm" f f
    spawn prints "$wanted" vramctl hash -a "$algorithm" f f
  done
  await_children
}

@test "hash: -c answers as sha256sum -c does" {
  mount_volume
  for name in one two three ' space' '*star' 'a) = b'; do
    echo "$name" >"$name"
  done
  mkdir folder
  sha256sum one two three ' space' '*star' 'a) = b' >good
  sha256sum -b one two >binary
  sha256sum --tag one 'a) = b' >tagged
  sed -E 's/^[0-9a-f]+/\U&/' good >upper
  { echo '# a comment'; cat good; echo nonsense; } >malformed
  sed 's/ one/ gone/' good >missing
  sed -n 's/ one/ gone/p' good >all-missing
  sed 's/ one/ three/' good >wrong
  { sed 's/ one/ three/; s/ two/ folder/' good; cat missing wrong malformed; echo 12 short; } >worst
  printf %s "$(<good)" >"$WORK/unended"
  : >empty
  for list in good binary tagged upper malformed missing all-missing wrong worst "$WORK/unended" \
    empty absent; do
    for option in -c --quiet --status --strict --ignore-missing; do
      checks_like_sha256sum "$option" "$list"
    done
  done
  checks_like_sha256sum wrong good malformed missing
  prints "$(sha256sum -c good)" vramctl hash -a sha256 -c - <good
}

@test "hash: -c reads its own lists, with any name, CRLF or a BOM" {
  mount_volume
  names=(plain 'back\slash' $'new\nline' $'return\r' $'\xff"')
  for name in "${names[@]}"; do
    echo "$name" >"$name"
  done
  prints "$(sha256sum plain back* new*)" vramctl hash -a sha256 plain back* new*
  wanted=$(printf '%s: OK\n' plain 'back\slash' '\new\nline' $'return\r' $'\xff"')
  for algorithm in "${ALGORITHMS[@]}"; do
    vramctl hash -a "$algorithm" "${names[@]}" >list
    { printf '\xef\xbb\xbf'; sed 's/$/\r/' list; } >windows
    prints "$wanted" vramctl hash -a "$algorithm" -c list --strict
    prints "$wanted" vramctl hash -c windows --strict 2>/dev/null
  done
  echo '-a fnv1a64 -c list' >.vramfs/hash
  prints "$wanted" cat .vramfs/hash
  echo '{"op": "hash", "algorithm": "fnv1a64", "check": true, "paths": "/list"}' \
    >.vramfs/jobs/pending/check.json
  cat .vramfs/jobs/check/wait
  prints 5 jq '[.files[] | select(.ok)] | length' .vramfs/jobs/check/result.json
}

# bats test_tags=quick
@test "hash: a list's tags choose the algorithm" {
  mount_volume
  genbytes 70000 >f
  {
    md5sum --tag f
    xxhsum -H2 --tag f
    echo "$(sha1sum --tag f) "
    echo "XXH3_$(xxh3_digest f)  f"
    xxhsum -H3 --tag f
    echo "SHA2-256(f)= $(sha256sum f | cut -c 1-64)"
    md5sum --tag f
    crc32sum f
  } >list 2>/dev/null
  for place in device host; do
    prints 8 grep -cx 'f: OK' <(vramctl hash -a crc32 --run-on "$place" -c list)
  done
  prints 'md5 xxh128 sha1 xxh3 xxh3 sha256 md5 crc32' \
    jq -r '[.files[] | select(.ok and .digest == .expected).algorithm] | join(" ")' \
    <(vramctl hash --json -a crc32 -c list)
  echo >>f
  exits 1 vramctl hash -a crc32 -c list
  matches "$said" '8 computed checksums did NOT match'
}

@test "hash: a list that cannot be used is explained" {
  mount_volume
  echo text >f
  sha256sum f >list
  exits 1 vramctl hash -a md5 -c list
  matches "$said" "64 digits and md5's have 32; try -a blake3 or -a sha256"
  sha384sum f >other
  exits 1 vramctl hash -c other
  matches "$said" 'no algorithm that is offered has digests of 96 digits'
  b2sum f >other
  exits 1 vramctl hash -c other
  matches "$said" 'other names no algorithm, and nothing matched with -a sha512'
  for encoding in UTF-16 UTF-16LE UTF-16BE; do
    iconv -t "$encoding" list >wide
    exits 1 vramctl hash -a sha256 -c wide
    matches "$said" 'wide: the list is in UTF-16'
  done
  cat list list | tr '\n' '\r' >mac
  exits 1 vramctl hash -c mac
  matches "$said" 'mac: its lines end in a carriage return alone'
  genbytes 100K >noise
  exits 1 vramctl hash -c noise
  exits 2 vramctl hash --status f
}

@test "hash: xxhsum checks our lists, and we check its lists and those with bare xxh3 digests" {
  mount_volume
  names=(plain 'back\slash' 'a) = b' ' space')
  for name in "${names[@]}"; do
    genbytes 70000 "${#name}" >"$name"
  done
  wanted=$(printf '%s: OK\n' "${names[@]}")
  for algorithm in xxh3 xxh128 xxh64 xxh32; do
    for option in -r --tag; do
      vramctl hash "$option" -a "$algorithm" "${names[@]}" >list
      xxhsum --strict -c list >checked
      prints "$wanted" sed 's/^\\//; s/\\\\/\\/' checked # xxhsum 0.8.3 escapes the names here too
    done
  done
  for options in -H{0..3} '--tag -H'{0..3} '--little-endian --tag -H'{0..3}; do
    # shellcheck disable=SC2086 # several words
    xxhsum $options "${names[@]}" >list 2>/dev/null
    prints "$wanted" vramctl hash --strict -c list 2>/dev/null
  done

  { vramctl hash --untagged plain; xxhsum ' space'; vramctl hash --untagged 'a) = b'; } >list
  prints 'xxh3 xxh64 xxh3' jq -r '[.files[] | select(.ok).algorithm] | join(" ")' \
    <(vramctl hash --json -c list)
  echo >>plain
  exits 1 vramctl hash -c list
  equal "$said" $'plain: FAILED\n space: OK\na) = b: OK\nhash: WARNING: 1 computed checksum did NOT match'
}

@test "hash: -c takes the algorithm from the digests, as far as -a and the list's name allow" {
  mount_volume
  echo text >f
  for algorithm in blake3 crc32 crc32c sha256 sha512 sha1 md5 fnv1a64; do
    vramctl hash -a "$algorithm" f >list
    exits 0 vramctl hash -c list
    equal "$said" 'f: OK'
  done
  vramctl hash -a xxh128 f >list
  exits 0 vramctl hash -c list
  matches "$said" 'list: digests matched as xxh128, not as md5'

  for name in MD5SUMS md5sum.txt f.md5; do
    cp list "$name"
    exits 1 vramctl hash -c "$MNT/$name"
    matches "$said" '^f: FAILED'
    prints 'f: OK' vramctl hash -a xxh128 -c "$name"
  done
  for name in B3SUMS f.b3; do
    sha256sum f >"$name"
    exits 1 vramctl hash -c "$name"
  done
  sha1sum f >md5-tool.sums
  prints 'f: OK' vramctl hash -c md5-tool.sums
  { sha256sum f; crc32sum f; } >SHA256SUMS
  exits 1 vramctl hash --strict -c SHA256SUMS
  equal "$said" $'f: OK\nhash: WARNING: 1 line is improperly formatted'
}

@test "hash: --tag is that of coreutils, and what has no kernel is refused on the device" {
  mount_volume
  touch plain 'back\slash' $'new\nline'
  for algorithm in sha256 sha512 sha1 md5; do
    prints "$("${algorithm}sum" --tag ./*)" vramctl hash --tag -a "$algorithm" ./*
  done
  prints host jq -r .ran_on <(vramctl hash --json -a sha512 plain)
  for algorithm in sha512 xxh64 xxh32; do
    exits 2 vramctl hash -a "$algorithm" --run-on device plain
    matches "$said" "$algorithm runs only on the host"
  done
  sha512sum plain >list
  exits 2 vramctl hash --run-on device -c list
  matches "$said" 'sha512 runs only on the host'
  exits 2 vramctl hash --tag -c list
  matches "$said" 'not for -c'
}

@test "hash: names in messages are quoted as coreutils quotes them" {
  mount_volume
  export LC_ALL=C.UTF-8
  names=('' "it's here" "it's \$x" "a'#" "#'" café $'\xc2\x85' $'a\xff\xfeb' $'a\n\'b' $'\t\e[1m')
  for code in {1..46} {58..64} {91..96} {123..127}; do
    printf -v byte '%b' "\\0$(printf %o "$code")"
    names+=("${byte}a" "a$byte")
    [[ $byte == [.-] ]] || names+=("$byte")
  done
  touch present
  exits 1 sha256sum -- "${names[@]}"
  wanted=${said//sha256sum:/hash:}
  exits 1 vramctl hash -- "${names[@]}"
  diff <(echo "$said") <(echo "$wanted")
  exits 1 vramctl hash -- present "${names[@]}"
  diff <(tail -n +2 <<<"$said") <(echo "$wanted")

  sha256sum present | sed 's/present/a b/' >'my list'
  : >'no lines'
  for list in 'my list' 'no lines' 'no list'; do
    checks_like_sha256sum "$list"
    checks_like_sha256sum --ignore-missing "$list"
  done
}
