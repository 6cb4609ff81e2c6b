#!/usr/bin/env bats
# grep -R, hash -R and archive -h, held against GNU grep, sha256sum and GNU tar.

load ../../support/helpers
load ../../support/jobdir

FOLLOW=$((1 << 9)) # VRAMFS_FOLLOW
SNAPSHOT=hub/model/snapshots/rev
OUTSIDE='the path leads out of the mount'

# A Hugging Face cache, in which two names share a blob, and a link to a directory.
make_snapshot() {
  mkdir -p hub/model/{blobs,extra} "$SNAPSHOT/sub"
  genlog 200K 1 >hub/model/blobs/1
  genlog 1K 2 >hub/model/blobs/2
  genlog 1K 3 >hub/model/extra/notes
  chmod 640 hub/model/blobs/1
  touch -d 2001-02-03 hub/model/blobs/*
  ln -s ../../blobs/1 "$SNAPSHOT/weights"
  ln -s ../../blobs/2 "$SNAPSHOT/config.json"
  ln -s ../../../blobs/1 "$SNAPSHOT/sub/again"
  ln -s ../../extra "$SNAPSHOT/extra"
}

# like_grep ARGUMENT...: the same output, messages and status, in the same order.
like_grep() {
  diff <(vramctl grep "$@" 2>&1 || echo "status $?") <(grep "$@" 2>&1 || echo "status $?")
}

sha256_of_all() {
  find -L "$@" -type f -exec sha256sum {} + 2>/dev/null || true
}

# ask FILE LINE: writes the line to a command file, and prints the answer.
ask() {
  put "$2"$'\n' ".vramfs/$1"
  cat ".vramfs/$1"
}

# bats test_tags=quick
@test "symlinks: a snapshot is searched and hashed, by every way of asking" {
  mount_volume
  make_snapshot
  like_grep -Rn timeout "$SNAPSHOT"
  like_grep -rc GET "$SNAPSHOT"
  (cd "$SNAPSHOT" && like_grep --dereference-recursive -c GET)
  prints "$(grep -Rc GET "$SNAPSHOT")" ask grep "-Rc GET $SNAPSHOT"
  prints "$(grep -Rh GET "$SNAPSHOT" | wc -l)" tail -n 1 <(libsearch grep "$FOLLOW" 0 GET "$SNAPSHOT")
  submit a "{\"op\":\"search\",\"pattern\":\"GET\",\"paths\":\"$SNAPSHOT\",\"dereference_recursive\":true}"
  prints "$(grep -Rc GET "$SNAPSHOT")" result_of a '.files[] | "\(.name):\(.count)"'

  sums=$(sha256_of_all "$SNAPSHOT")
  exits 0 vramctl hash -R -a sha256 "$SNAPSHOT"
  equal "$said" "$sums"
  prints "$sums" ask hash "-R -a sha256 $SNAPSHOT"
  prints "$sums"$'\n4' libsearch hash "$FOLLOW" 0 sha256 "$SNAPSHOT"
  submit b "{\"op\":\"hash\",\"algorithm\":\"sha256\",\"paths\":\"$SNAPSHOT\",\"dereference_recursive\":true}"
  prints "$sums" result_of b '.files[] | "\(.digest)  \(.name)"'
  vramctl hash -R --quiet -c - <<<"$sums"
}

@test "symlinks: hash -r says what it skipped, but not among the digests" {
  mount_volume
  make_snapshot
  exits 0 vramctl hash -r "$SNAPSHOT"
  equal "$said" 'hash: warning: skipped 4 symlinks; -R (--dereference-recursive) follows them'
  prints '' vramctl hash -r "$SNAPSHOT"
  prints '' ask hash "-r $SNAPSHOT"
  submit a "{\"op\":\"hash\",\"paths\":\"$SNAPSHOT/sub\"}"
  prints 'skipped 1 symlink; -R (--dereference-recursive) follows it' result_of a '.warnings[]'
  exits 0 vramctl hash -r hub/model/extra
  equal "$said" "$(xxh3 hub/model/extra/notes)"
}

# bats test_tags=quick
@test "symlinks: archive -h stores what GNU tar -h stores, and a zip has full copies" {
  mount_volume
  make_snapshot
  mkfifo fifo
  ln -s "$MNT/fifo" "$SNAPSHOT/pipe"
  ln -s "$SNAPSHOT" latest
  listing() {
    tar --numeric-owner --full-time -tvf - | sed -E 's/(:[0-9]+)\.[0-9]+/\1/; s/ +/ /g'
  }
  for path in "$SNAPSHOT" latest latest/weights hub; do
    diff <(vramctl archive -h --format tar - "$path" | listing) <(tar -chf - "$path" | listing)
  done
  rm "$SNAPSHOT/pipe"

  vramctl archive --dereference a.zip latest
  prints '' ask archive '-h b.tar.gz latest'
  submit a '{"op":"archive.compress","output":"c.tar","paths":"latest","dereference":true}'
  ends_as a 'done'
  mkdir "$WORK"/{a,b,c}
  unzip -q a.zip -d "$WORK/a"
  tar -xf b.tar.gz -C "$WORK/b"
  vramctl extract c.tar -C "$WORK/c"
  for out in a b c; do
    diff -r latest/ "$WORK/$out/latest"
  done
  prints '' find "$WORK"/{a,b,c} -type l
  prints $'1\n2\n2' stat -c %h "$WORK"/{a,b,c}/latest/weights

  ln -s ../../../../c.tar "$SNAPSHOT/old"
  exits 0 vramctl archive -h c.tar latest
  equal "$said" 'archive: latest/old: left out: it is the archive itself'
}

@test "symlinks: dangling links and loops" {
  mount_volume
  mkdir -p t/d/e
  echo text | tee t/f t/d/e/g
  ln -s gone t/dangling
  ln -s self t/self
  ln -s f/ t/slash
  ln -s . t/d/here
  ln -s .. t/d/up
  ln -s ../.. t/d/e/top
  for options in -R -Rs -Rc -RL -Rq '-R -r' '-R -d read' '-R -d skip' '-R --include=g' \
    '-R --exclude=dangling --exclude=here --exclude-dir=self --exclude-dir=up'; do
    for path in t t/d t/d/up/ t/dangling; do
      # shellcheck disable=SC2086 # several options
      like_grep $options text "$path"
    done
  done
  exits 1 vramctl hash -R -a sha256 t
  matches "$said" "hash: t/dangling: ${ERROR_TEXT[ENOENT]}"
  prints "$(sha256_of_all t)" grep -v '^hash: ' <<<"$said"
  exits 1 vramctl archive -h a.tar t
  matches "$said" "t/self: ${ERROR_TEXT[ELOOP]}.*t/dangling: No such.*t/d/up: recursive directory loop"
  prints 't/ t/f t/d/ t/d/e/ t/d/e/g' xargs < <(tar -tf a.tar)
  exits 1 libsearch hash "$FOLLOW" 0 md5 t
  matches "$said" 'libsearch: t/slash: Not a directory'

  # A loop hides no file from grep and hash, so it is no failure.
  rm t/{dangling,self,slash} t/d/{here,up}
  like_grep -R text t
  exits 0 vramctl hash -R t
  matches "$said" 'hash: t/d/e/top: warning: recursive directory loop'
  for command in 'grep text' hash; do
    # shellcheck disable=SC2086 # a command and its pattern
    prints '[["t/d/e/top: recursive directory loop"],2]' \
      jq -c '[.warnings, (.files | length)]' <(vramctl $command -R --json t)
  done
}

@test "symlinks: special files, and more than 40 links on the way" {
  mount_volume
  mkdir t d{0..45}
  mkfifo t/fifo
  ln -s fifo t/link
  exits 2 vramctl grep -R text t
  equal "$said" $'grep: t/link: not a regular file\ngrep: t/fifo: not a regular file'
  like_grep -R -D skip text t
  exits 0 vramctl hash -R t
  equal "$said" ''
  for i in {0..44}; do
    echo text >"d$i/f"
    ln -s "../d$((i + 1))" "d$i/next"
  done
  like_grep -R text d0
}

@test "symlinks: an absolute link into the mount is followed, and one that leaves it is reported" {
  mount_volume
  mkdir in out data "$WORK/host" "${MNT}2"
  echo text | tee data/f "$WORK/host/f" "${MNT}2/f"
  ln -s "$MNT/data/f" in/file
  ln -s "/${MNT%/*}/./${MNT##*/}//data/" in/directory
  ln -s directory/f in/through
  like_grep -R text in
  prints "$(sha256_of_all in)" vramctl hash -R -a sha256 in
  vramctl archive -h a.tar in/file in
  prints text tar -xOf a.tar in/file
  matches "$(ask grep '-R text in')" 'in/file: only vramctl can follow a symlink with an absolute target'

  ln -s "$WORK/host" out/absolute
  ln -s ../../host/f out/relative
  ln -s "$MNT/../host/f" out/back
  ln -s "${MNT}2/f" out/similar
  ln -s /data/f out/rooted
  ln -s ../.vramfs out/control
  ln -s ../data/f out/good
  for words in 'grep -R text' 'grep -R --include=f text' 'hash -R' 'archive -h b.tar'; do
    # shellcheck disable=SC2086 # several words
    refused vramctl $words out
    for name in absolute relative back similar rooted; do
      matches "$said" "out/$name: $OUTSIDE"
    done
    matches "$said" 'out/control: control files'
  done
  prints $'out/\nout/good' tar -tf b.tar
  exits 1 libsearch grep "$FOLLOW" 0 text out/good out
  prints out/good:text vramctl grep -R --exclude{,-dir}='[a-cr-s]*' text out
}

@test "symlinks: a bind mount of a folder is not left, and has its own absolute paths (root)" {
  needs_root
  mount_volume
  mkdir -p folder/t "$WORK/bound"
  echo text | tee secret folder/f
  ln -s "$WORK/bound/f" folder/t/own
  ln -s ../../secret folder/t/relative
  ln -s "$WORK/bound/../secret" folder/t/back
  ln -s "$MNT/secret" folder/t/absolute
  mount --bind folder "$WORK/bound"
  other_mounts+=("$WORK/bound")
  exits 2 env -C "$WORK/bound" vramctl grep -R text t
  equal "$said" "$(printf "grep: t/%s: $OUTSIDE\n" absolute back relative)"$'\nt/own:text'
  eventually umount "$WORK/bound"
  other_mounts=()
}

@test "symlinks: links that double at each level end at the limits of a job" {
  mount_volume
  mkdir d{0..38}
  echo text >d38/f
  for i in {0..37}; do
    ln -s "../d$((i + 1))" "d$i/$(printf 'a%.0s' {1..200})"
    ln -s "../d$((i + 1))" "d$i/b"
  done
  like_grep -Rc text d30
  # The first lists no file, and so meets the limit on time. The second meets that on memory.
  for words in 'grep -R --include=none text' 'hash -R'; do
    # shellcheck disable=SC2086 # several words
    refused timeout 60 vramctl $words d0
    matches "$said" '(took over|too many files).*do not follow symlinks'
  done
  rm d38/f
  eventually prints 0 statistic used_bytes
}

@test "symlinks: a job keeps the targets that it began with" {
  mount_volume
  mkdir t
  genlog 8M >blob
  echo last >small
  ln -s ../small t/second
  ln -s ../blob t/first
  wanted=$(grep -R '' t | md5sum)
  exec {fd}<>.vramfs/grep
  echo "-R '' t" >&"$fd"
  echo changed >small
  ln -sf ../blob t/second
  rm blob
  prints "$wanted" md5sum <&"$fd"
  exec {fd}>&-
}
