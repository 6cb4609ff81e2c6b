# For the tests of archive and extract.
# shellcheck disable=SC2034 # the constant is for the tests

LONG=$(printf 'n%.0s' {1..200})

# Sizes on both sides of a block and a chunk, and contents of every kind.
make_tree() {
  local size
  mkdir -p tree/sub/empty
  for size in 0 1 15 511 512 513 65535 65536 65537; do
    genlog "$size" "$size" >"tree/log$size"
  done
  mixed_bytes >tree/sub/mixed
  genbytes 200001 >tree/sub/random
  fsop write tree/sparse 300000 middle
  truncate -s 700001 tree/sparse
  ln -s ../log1 tree/sub/link
}

# describe DIR: all that tar should keep.
describe() (
  cd "$1" || return 1
  find . -printf '%p %y %m %U %G %T@ %n %l\n' | sort
  find . -print0 | sort -z | xargs -0 getfattr -h -d -m - -e hex
  find . \( -type b -o -type c \) -exec stat -c '%n %t %T' {} + | sort
)
