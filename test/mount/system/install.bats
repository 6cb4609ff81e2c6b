#!/usr/bin/env bats
# make install, uninstall and deb, and what they install.

load ../../support/helpers

# The Makefile's own goals, on the programs under test and without building in the checkout.
make_goal() {
  env -u MAKEFLAGS -u PREFIX -u DESTDIR make -s -C "$SOURCE_ROOT" -o all BIN="$SUITE/bin" \
    LIB="$VRAMFS_TOOLS/../../lib" "$@"
}

files_under() {
  find "$1" ! -type d -printf '%P\n' | sort
}

# works_alone PREFIX: uses the programs there, with the checkout and the suite's copies out of sight.
works_alone() {
  needs_root
  printf 'one\ntwo two\n' >text
  tar cf text.tar text
  zstd -q text.tar
  cp -r "$SOURCE_ROOT/test/mount/run/stand_ins/safetensors" .
  # shellcheck disable=SC2016 # the inner shell expands them
  prints $'True\ntwo two\ntwo two' timeout -s KILL "$DEADLINE" unshare --mount bash -ec '
    mount -t tmpfs none "$SOURCE_ROOT"
    mount -t tmpfs none "$SUITE/bin"
    PATH=$1/bin:$1/sbin:$PATH
    vramctl run --report /bin/true 2>&1 | grep "stayed on the GPU" >/dev/null
    vramctl run python3 -Bc "import safetensors as s; print(s.safe_open != s._native.safe_open)"
    mount.vramfs none "$2" -o "size=16M,device=$3" 2>/dev/null
    trap "umount $2" EXIT
    mount.vramfs none "$2" -o remount,size=32M
    grep -x "total_bytes 33554432" "$2/.vramfs/stats" >/dev/null
    vramctl extract text.tar.zst -C "$2/by-vramctl"
    cp text.tar.zst "$2"
    echo "text.tar.zst -C by-daemon" >"$2/.vramfs/extract"
    cat "$2/.vramfs/extract"
    vramctl grep -h "\(two\) \1" "$2"/by-{vramctl,daemon}/text' - "$1" "$MNT" "$DEVICE" 3>&-
  eventually exits 1 pgrep -f "^[^ ]*vramfs .*$MNT"
}

@test "install: an installed tree works with the checkout gone, even after a move (root)" {
  exits 0 make_goal install PREFIX="$WORK/first"
  matches "$said" "ln -sf $WORK/first/sbin/mount.vramfs /sbin/mount.vramfs"
  mv first second
  works_alone "$WORK/second"
}

@test "install: the examples build with pkg-config, shared and static" {
  local flags example sanitizer=() way='inside the GPU'
  exits 0 make_goal install PREFIX="$WORK/usr"
  export PKG_CONFIG_PATH=$WORK/usr/lib/pkgconfig
  prints "vramfs $(pkg-config --modversion vramfs)" vramfs --version
  if nm usr/lib/libvramfs.a | grep __asan_ >/dev/null; then
    sanitizer=('-fsanitize=address,undefined')
  fi
  read -ra flags < <(pkg-config --cflags --libs vramfs)
  for example in load search; do
    cc -Wall -Werror "${sanitizer[@]}" -o "$example" "usr/share/doc/vramfs/examples/$example.c" \
      "${flags[@]}" -Wl,-rpath,"$WORK/usr/lib"
  done
  read -ra flags < <(pkg-config --static --cflags --libs vramfs)
  cc "${sanitizer[@]}" -o static usr/share/doc/vramfs/examples/load.c \
    "${flags[@]/#-lvramfs/-l:libvramfs.a}"
  nm -g --defined-only usr/lib/libvramfs.a | grep ' [A-Z] ' >symbols
  grep -q ' vramfs_' symbols
  exits 1 grep -v 'vramfs_\|asan' symbols
  if [[ $DEVICE == cpu ]]; then
    way='through shared host memory'
    export CUDA_VISIBLE_DEVICES=
  fi
  mount_volume
  printf 'one\ntwo\n' >f
  prints "8 bytes, $way" "$WORK/load" f
  touch empty
  prints '0 bytes, so none moved' "$WORK/load" empty
  prints "8 bytes, $way" "$WORK/static" f
  prints 'f:2:two' "$WORK/search" 't.o' f
}

# bats test_tags=quick
@test "install: DESTDIR is in no file, modes ignore the umask, and uninstall leaves nothing" {
  local stage="$WORK/it's a stage" file
  umask 077
  prints '' make_goal install DESTDIR="$stage" PREFIX=/usr
  prints '' make_goal install DESTDIR="$stage" PREFIX=/usr
  lists "$stage" usr
  for file in bin/{vramfs,vramctl,vramfs-extract,vramfs-zgrep,vramfs-web} sbin/{mount,umount.fuse}.vramfs \
    lib/systemd/system-sleep/vramfs; do
    prints 755 stat -Lc %a "$stage/usr/$file"
  done
  for file in share/man/{man1/vram{fs,ctl}.1,man3/libvramfs.3,man8/mount.vramfs.8} share/doc/vramfs/README.md \
    share/{bash-completion/completions/vram{fs,ctl},zsh/site-functions/_vramfs} \
    lib/vramfs/{libvramfs-preload.so,sitecustomize.py,hook.py} \
    share/{applications/vramfs.desktop,icons/hicolor/scalable/apps/vramfs.svg} \
    share/systemd/user/vramfs@.service lib/systemd/system/user@.service.d/vramfs.conf \
    lib/systemd/system/systemd-{suspend,hibernate,hybrid-sleep,suspend-then-hibernate}.service.d/vramfs.conf \
    lib/systemd/system/{vramfs{@,-swap@,-sleep},sleep.target.wants/vramfs-sleep}.service; do
    prints 644 stat -Lc %a "$stage/usr/$file"
  done
  prints '' find "$stage" -type d ! -perm 755
  grep -q '^ExecStart=/usr/' "$stage/usr/lib/systemd/system/vramfs@.service"
  grep -q '^\.TH "vramctl" "1"' "$stage/usr/share/man/man1/vramctl.1"
  exits 1 grep -rIE -e '@[A-Z]+DIR@' -e "$WORK" "$stage"

  touch "$stage/usr/bin/other"
  python3 -m compileall -q "$stage/usr/lib/vramfs" # as the first Python under `vramctl run` does
  prints '' make_goal uninstall DESTDIR="$stage" PREFIX=/usr
  prints usr/bin/other files_under "$stage"
  prints '' find "$stage" -name '*vram*' -path "$stage/*"
}

@test "install: /usr/local gets links where mount and systemd look, but never over another's file" {
  prints '' make_goal install DESTDIR="$WORK/stage"
  prints /usr/local/sbin/mount.vramfs readlink stage/sbin/mount.vramfs
  prints /usr/local/sbin/umount.fuse.vramfs readlink stage/sbin/umount.fuse.vramfs
  prints /usr/local/lib/systemd/system-sleep/vramfs \
    readlink stage/usr/lib/systemd/system-sleep/vramfs
  make_goal uninstall DESTDIR="$WORK/stage"
  prints '' files_under stage

  echo packaged >stage/sbin/mount.vramfs
  exits 0 make_goal install DESTDIR="$WORK/stage"
  matches "$said" 'will not find /usr/local/sbin/mount.vramfs'
  make_goal uninstall DESTDIR="$WORK/stage"
  prints sbin/mount.vramfs files_under stage
  holds stage/sbin/mount.vramfs 'packaged\n'
}

@test "install: mount.vramfs finds the daemon from a folder that is a link" {
  mkdir -p usr/sbin
  ln -s usr/sbin sbin
  exits 0 make_goal install PREFIX="$WORK/usr/local" SBINDIR="$WORK/sbin"
  cmp sbin/mount.vramfs usr/local/bin/vramfs
}

@test "install: odd characters in the prefix stay text, with a warning for the units" {
  local prefix='/opt/_a *b&c'
  exits 0 make_goal install DESTDIR="$WORK/stage" PREFIX="$prefix"
  matches "$said" 'units cannot work with a space'
  grep -qF "$prefix/share/doc/vramfs" "stage$prefix/share/man/man1/vramfs.1"
  make_goal uninstall DESTDIR="$WORK/stage" PREFIX="$prefix"
  prints '' files_under stage
}

@test "install: a prefix that is not absolute is refused" {
  refused make_goal install DESTDIR="$WORK/stage/" PREFIX=local
  matches "$said" 'give an absolute path'
  lists . mnt reports
}

@test "install: setup.sh names a libfuse that is too old, and the releases that have a newer one" {
  # With every package said to be there, it installs nothing.
  printf '#!/bin/sh\necho installed\n' >dpkg-query
  cp dpkg-query apt-get
  chmod +x dpkg-query apt-get
  setup_with() {
    printf 'Name: fuse3\nDescription:\nVersion: %s\n' "$1" >fuse3.pc
    PATH=$WORK:$PATH PKG_CONFIG_PATH=$WORK "$SOURCE_ROOT/scripts/setup.sh"
  }
  exits 1 setup_with 3.10.5
  matches "$said" 'libfuse is 3.10.5.*needs 3.14.*Ubuntu 24.04'
  exits 0 setup_with 3.14.0
}

@test "install: setup.sh names a package for tests that the release lacks, and installs the rest (root)" {
  needs_root
  # With no package said to be there, and none to be found by name.
  printf '#!/bin/sh\necho "$@" >>"%s/asked"\n' "$WORK" >apt-get
  printf '#!/bin/sh\n' | tee dpkg-query apt-cache pkg-config >promtool
  chmod +x apt-get apt-cache dpkg-query pkg-config promtool
  PATH=$WORK:$PATH exits 0 "$SOURCE_ROOT/scripts/setup.sh" test
  matches "$said" 'has no python3-torch.*has no chromium-driver.*has no oclgrind'
  matches "$(<asked)" ' install .* libfuse3-dev .* bats '
  exits 1 grep -E 'torch|chromium|oclgrind' asked
}

@test "install: the package names what it needs, and works with the checkout gone (root)" {
  local package depends name
  # As CUDA's toolkit does, put an OpenCL loader that is in no package before the system's.
  mkdir cuda
  cp "$(ldd "$SUITE/bin/vramfs" | awk '/libOpenCL/ { print $3 }')" cuda
  package=$(LD_LIBRARY_PATH=$WORK/cuda${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    DPKG_DEB_COMPRESSOR_TYPE=none make_goal deb DEBDIR="$WORK")
  prints "vramfs $(dpkg-deb -f "$package" Version)" vramfs --version
  depends=$(dpkg-deb -f "$package" Depends)
  for name in libc6 libfuse3- libopencl1 libarchive libjansson libxxhash liblz4 libzstd zlib1g \
    libssl libncurses libpcre2 fuse3 mount; do
    matches " $depends" " $name"
  done
  matches "$depends" 'libfuse3-[0-9]+ \(>= 3\.(1[4-9]|[2-9][0-9])'
  prints root/root bash -c "dpkg-deb -c '$package' | cut -d ' ' -f 2 | sort -u"
  dpkg-deb -R "$package" unpacked
  (cd unpacked && md5sum --quiet -c DEBIAN/md5sums)
  prints '' find unpacked -xtype l
  gzip -t unpacked/usr/share/man/man8/mount.vramfs.8.gz
  test -f unpacked/usr/share/zsh/vendor-completions/_vramfs
  works_alone "$WORK/unpacked/usr"
}

# completes_in SHELL: each pair is what is typed before Tab, and what Tab adds.
completes_in() {
  local typed=() wanted=() i
  local pairs=(
    'vramfs --ela' 'stic '
    'vramfs --list' '-devices '
    'vramfs fo' 'lder/'
    'vramfs --cache n' 'one '
    'vramfs --cache=f' 'ull '
    'vramfs -d g' 'pu '
    'vramfs -o nr_' 'inodes='
    'vramfs -o size=1G,ded' 'up '
    'vramfs -o ro,cache=a' 'uto '
    'vramfs -o ro,image=for' 'ms\ 1.txt '
    'vramctl ar' 'chive '
    'vramctl hash -a bl' 'ake3 '
    'vramctl hash --algorithm=sha2' '56 '
    'vramctl hash --ignore' '-missing '
    'vramctl hash --ela' ''
    'vramctl grep --color=n' 'ever '
    'vramctl grep -m 1 word a b for' 'ms\ 1.txt '
    'vramctl grep --file=for' 'ms\ 1.txt '
    'vramctl encode -w 76 b' 'ase64 '
    'vramctl encode hex for' 'ms\ 1.txt '
    'vramctl extract a.zip -C fo' 'lder/'
    'vramctl stats fo' 'lder/'
    'vramctl nonsense fo' ''
  )
  for ((i = 0; i < ${#pairs[@]}; i += 2)); do
    typed+=("${pairs[i]}")
    wanted+=("${pairs[i]}${pairs[i + 1]}")
  done
  make_goal install DESTDIR="$WORK/stage" PREFIX=/usr
  mkdir folder
  touch 'forms 1.txt'
  run_python press_tab.py "$1" "$WORK/stage/usr/share" "${typed[@]}" >lines
  diff -u <(printf '%s\n' "${wanted[@]}") lines
}

@test "install: Tab completes commands, options, values and paths in bash" {
  completes_in bash
}

@test "install: Tab completes commands, options, values and paths in zsh" {
  completes_in zsh
}
