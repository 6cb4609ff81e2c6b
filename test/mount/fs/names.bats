#!/usr/bin/env bats
# Directories, links, special files and rename.

# bats file_tags=quick

load ../../support/helpers

@test "names: a directory cannot be renamed over one that is not empty" {
  mount_volume
  mkdir a b empty
  echo 1 >a/one
  echo 2 >b/two
  fails ENOTEMPTY fsop rename - a b
  fails ENOTEMPTY rmdir b
  holds a/one '1\n'
  holds b/two '2\n'
  fsop rename - a empty
  lists . b empty
  lists empty one
}

@test "names: impossible changes give the usual errors" {
  mount_volume
  mkdir -p d/sub
  touch f
  fails EISDIR fsop rename - f d
  fails ENOTDIR fsop rename - d f
  fails EINVAL fsop rename - d d/sub/d
  fails ENOENT fsop rename - missing g
  fails EEXIST mkdir f
  fails ENOTDIR rmdir f
  fails EISDIR unlink d
  fails EPERM link d e
  lists . d f

  cd d/sub
  rmdir ../sub
  fails ENOENT touch orphan
}

@test "names: rename keeps the inode, and link counts follow" {
  mount_volume
  mkdir -p a/moved b
  echo text >a/moved/f
  inode=$(stat -c %i a/moved/f)
  has %h 3 a
  mv a/moved b
  has %h 2 a
  has %h 3 b
  has %i "$inode" b/moved/f
  has %i "$(stat -c %i b)" b/moved/..
  genbytes 1M >victim
  mv b/moved/f victim
  holds victim 'text\n'
  eventually prints 5 statistic logical_bytes
}

@test "names: RENAME_NOREPLACE and RENAME_EXCHANGE" {
  mount_volume
  mkdir -p a/dir/inside b
  printf 1 >one
  printf 2 >b/two
  fails EEXIST fsop rename noreplace one b/two
  fsop rename noreplace one first
  fails ENOENT fsop rename exchange first missing
  fsop rename exchange first b/two
  holds first 2
  holds b/two 1
  fsop rename exchange a/dir b/two
  holds a/dir 1
  lists b/two inside
  has %h 2 a
  has %h 3 b
}

@test "names: RENAME_WHITEOUT leaves a whiteout (root)" {
  needs_root
  mount_volume
  printf text >f
  fsop rename whiteout f g
  holds g text
  has '%F %t:%T' 'character special file 0:0' f
}

@test "names: hard links are one file" {
  mount_volume
  mkdir d
  printf one >a
  ln a d/b
  has '%h %i' "2 $(stat -c %i a)" d/b
  append two d/b
  chmod 600 d/b
  holds a onetwo
  has %a 600 a
  fsop rename - a d/b
  has %h 2 a
  rm a
  has %h 1 d/b
  holds d/b onetwo
}

@test "names: symlinks keep any target" {
  mount_volume
  long=$(printf '%04095d' 0)
  printf text >f
  ln -s f near
  ln -s "$long" far
  ln -s loop loop
  ln -s made dangling
  holds near text
  has '%F %s %a' 'symbolic link 1 777' near
  prints "$long" readlink far
  fails ELOOP cat loop
  put new dangling
  holds made new
  rm near
  holds f text
}

@test "names: FIFOs and sockets carry data" {
  mount_volume
  mkfifo -m 640 fifo
  has '%F %a' 'fifo 640' fifo
  spawn put through fifo
  prints through cat fifo
  await_children
  fsop socket socket
  has %F socket socket
}

@test "names: device nodes keep their numbers, and open only with -o dev (root)" {
  needs_root
  mount_volume
  mknod zero c 1 5
  mknod disk b 4095 1048575
  has '%F %t:%T' 'character special file 1:5' zero
  has '%F %t:%T' 'block special file fff:fffff' disk
  fails EACCES head -c 1 zero
  unmount_volume

  mount_volume -o dev
  mknod zero c 1 5
  all_zeros zero 0 100
}

@test "names: a name is any bytes, up to 255" {
  mount_volume
  longest=$(printf '%0255d' 0)
  every=$(printf '%b' "$(printf '\\x%02x' {1..46} {48..255})")
  names=("$longest" "$every" $'new\nline' $'\xff\xfe' ' ' '...' '-rf' case CASE .fuse_hidden01)
  mkdir "$WORK/host"
  for name in "${names[@]}"; do
    put "$name" "./$name"
    put "$name" "$WORK/host/$name"
  done
  diff -r . "$WORK/host"
  fails ENAMETOOLONG touch "${longest}x"
  fails ENAMETOOLONG mkdir "${longest}x"
  fails ENAMETOOLONG stat "${longest}x"
  fails ENAMETOOLONG fsop rename - case "${longest}x"
  rm -- "${names[@]}"
  lists .
}

@test "names: a listing is stable while the directory changes" {
  mount_volume
  mkdir d
  (cd d && dircheck)
  rmdir d
}

@test "names: a tree can be deeper than PATH_MAX" {
  mount_volume
  mkdir -p "$(printf 'deep/%.0s' {1..1500})"
  find deep | prints 1500 wc -l
  rm -r deep
  lists .
}
