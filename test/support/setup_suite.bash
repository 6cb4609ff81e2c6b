# Run by bats once, around all the files in this folder.

setup_suite() {
  local root
  root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
  export SOURCE_ROOT=$root LC_ALL=C TZ=UTC

  # Other users take part, and may be able to enter neither the checkout nor bats's own folders.
  SUITE=$(mktemp -d "${TMPDIR:-/tmp}/vramfs-test.XXXXXX")
  export SUITE PATH=$SUITE/bin:$PATH:/usr/sbin:/sbin
  export POCL_CACHE_DIR=${POCL_CACHE_DIR:-$SUITE/pocl}
  chmod 755 "$SUITE"
  install -d -m 755 "$SUITE/bin"
  install -m 644 "$root"/test/sanitizers/*.supp "$SUITE"
  install "${VRAMFS_BIN:-$root/bin}"/{vramfs,vramctl,vramfs-extract} "$SUITE/bin"
  local source
  for source in "$root"/test/tools/*.c; do
    install "${VRAMFS_TOOLS:-$root/build/release/test/tools}/$(basename "$source" .c)" "$SUITE/bin"
  done
}

teardown_suite() {
  rm -rf --one-file-system "$SUITE"
}
