#!/bin/bash
# What `make install` and `make uninstall` do. The Makefile passes the folders in the environment.
#
#   scripts/install.sh install|uninstall
set -euo pipefail
shopt -s nullglob
shopt -u patsub_replacement 2>/dev/null || true
cd "$(dirname "$0")/.."
umask 022

HELPERS=(mount.vramfs umount.fuse.vramfs)
VERSION=$(sed -n 's/^#define VRAMFS_VERSION "\(.*\)"$/\1/p' src/base/base.h)
export VERSION

die() {
  echo "install: $*" >&2
  exit 1
}

# Calls `$1 TARGET MAKER ARGUMENT...` for all that is installed, so that both directions agree.
each_file() {
  local visit=$1 file name
  # These look for each other in their own folder.
  for name in vramfs vramctl vramfs-extract vramfs-zgrep vramfs-web; do
    "$visit" "$BINDIR/$name" write 755 cat "$BIN/$name"
  done
  for name in libvramfs.so.0 libvramfs.a; do
    "$visit" "$LIBDIR/$name" write 644 cat "$LIB/$name"
  done
  # vramctl finds these from its own folder, whatever LIBDIR is.
  for name in libvramfs-preload.so sitecustomize.py hook.py sharing.py; do
    "$visit" "${BINDIR%/*}/lib/vramfs/$name" write 644 cat "$BIN/preload/$name"
  done
  "$visit" "$LIBDIR/libvramfs.so" link libvramfs.so.0
  "$visit" "$LIBDIR/pkgconfig/vramfs.pc" write 644 configured packaging/vramfs.pc.in
  "$visit" "$INCLUDEDIR/vramfs/vramfs.h" write 644 cat include/vramfs/vramfs.h
  for name in "${HELPERS[@]}"; do
    "$visit" "$SBINDIR/$name" link "$(daemon_from_sbin)"
  done
  for file in packaging/man/*.scd; do
    name=$(basename "$file" .scd)
    "$visit" "$MANDIR/man${name##*.}/$name" write 644 manual "$file"
  done
  "$visit" "$MANDIR/man1/vramfs-extract.1" link vramctl.1
  "$visit" "$MANDIR/man1/vramfs-zgrep.1" link vramctl.1
  "$visit" "$MANDIR/man1/vramfs-web.1" link vramctl.1
  "$visit" "$BASHCOMPDIR/vramfs" write 644 completion packaging/completion/vramfs.bash
  "$visit" "$BASHCOMPDIR/vramctl" link vramfs
  "$visit" "$ZSHCOMPDIR/_vramfs" write 644 completion packaging/completion/_vramfs
  for file in packaging/systemd/*.*.in; do
    "$visit" "$UNITDIR/$(basename "$file" .in)" write 644 configured "$file"
  done
  "$visit" "$USERUNITDIR/vramfs@.service" write 644 configured \
    packaging/systemd/user/vramfs@.service.in
  "$visit" "$UNITDIR/user@.service.d/vramfs.conf" write 644 cat packaging/systemd/user-manager.conf
  "$visit" "$UNITDIR/sleep.target.wants/vramfs-sleep.service" link ../vramfs-sleep.service
  for name in suspend hibernate hybrid-sleep suspend-then-hibernate; do
    "$visit" "$UNITDIR/systemd-$name.service.d/vramfs.conf" write 644 \
      cat packaging/systemd/stay-awake.conf
  done
  "$visit" "$SLEEPDIR/vramfs" write 755 configured packaging/systemd/vramfs-sleep.in
  "$visit" "$DATADIR/applications/vramfs.desktop" write 644 configured packaging/vramfs.desktop.in
  "$visit" "$DATADIR/icons/hicolor/scalable/apps/vramfs.svg" write 644 cat src/cmd/web/page/icon.svg
  for file in README.md CHANGELOG.md CONTRIBUTING.md LICENSE docs/*.* docs/internals/* \
    examples/*; do
    "$visit" "$DOCDIR/$file" write 644 cat "$file"
  done
}

# Relative only between neighbours: /sbin, for one, is often a link to a deeper folder.
daemon_from_sbin() {
  if [[ ${SBINDIR%/*} == "${BINDIR%/*}" ]]; then
    echo "../${BINDIR##*/}/vramfs"
  else
    echo "$BINDIR/vramfs"
  fi
}

manual() {
  configured "$1" | scdoc
}

configured() {
  local text name
  text=$(<"$1")
  for name in BINDIR SBINDIR LIBDIR INCLUDEDIR DOCDIR SLEEPDIR VERSION; do
    text=${text//"@$name@"/${!name}}
  done
  printf '%s\n' "$text"
}

# One file each, which then works wherever it is put.
completion() {
  sed -e '/^source .*candidates\.sh/{r packaging/completion/candidates.sh' -e 'd}' "$1"
}

# write MODE COMMAND... TARGET: by a rename, so a running daemon keeps its program.
write() {
  local target=${*: -1}
  partial=$target.new
  "${@:2:$#-2}" >"$partial"
  chmod "$1" "$partial"
  mv -fT "$partial" "$target"
}

link() {
  ln -sfT "$1" "$2"
}

add() {
  mkdir -p "$DESTDIR${1%/*}"
  "${@:2}" "$DESTDIR$1"
}

remove() {
  rm -f "$DESTDIR$1"
}

# mount(8) and systemd-sleep look in one folder each, whatever the prefix. Calls `$1 LINK FILE`.
each_system_link() {
  local name
  for name in "${HELPERS[@]}"; do
    [[ $SBINDIR == ?(/usr)/sbin ]] || "$1" "/sbin/$name" "$SBINDIR/$name"
  done
  [[ $SLEEPDIR == ?(/usr)/lib/systemd/system-sleep ]] ||
    "$1" /usr/lib/systemd/system-sleep/vramfs "$SLEEPDIR/vramfs"
}

is_our_link() {
  [[ $(readlink "$DESTDIR$1") == "$2" ]]
}

# Any other prefix is taken to be private, and a file that is there already may be a package's.
add_system_link() {
  if is_our_link "$@"; then
    return
  fi
  if [[ $PREFIX != /usr/local ]] ||
    ! { mkdir -p "$DESTDIR${1%/*}" && ln -sT "$2" "$DESTDIR$1"; }; then
    echo "install: the system will not find $2 without: ln -sf $2 $1" >&2
  fi
}

remove_system_link() {
  if is_our_link "$@"; then
    remove "$1"
  fi
}

for name in BINDIR SBINDIR LIBDIR INCLUDEDIR MANDIR DOCDIR BASHCOMPDIR ZSHCOMPDIR UNITDIR \
  USERUNITDIR SLEEPDIR DATADIR; do
  [[ ${!name:?run this through make} == /* ]] ||
    die "$name is '${!name}': give an absolute path, as in PREFIX=\$HOME/.local"
done
[[ $DESTDIR != \~* ]] || die "DESTDIR is '$DESTDIR': write \$HOME for the ~"

case ${1:-} in
  install)
    command -v scdoc >/dev/null || die "the manual pages need scdoc, which scripts/setup.sh installs"
    trap 'rm -f "${partial:-}"' EXIT
    each_file add
    each_system_link add_system_link
    [[ $BINDIR$SLEEPDIR != *[\ \'\"\\%\$]* ]] ||
      echo "install: the systemd units cannot work with a space, quote, \\, % or \$ in PREFIX" >&2
    ;;
  uninstall)
    each_system_link remove_system_link
    each_file remove
    rm -rf "$DESTDIR${BINDIR%/*}/lib/vramfs/__pycache__" # which Python may have made
    for folder in "$DESTDIR${BINDIR%/*}/lib/vramfs" "$DESTDIR$DOCDIR"{/docs/internals,/docs,/examples,} "$DESTDIR$INCLUDEDIR/vramfs"; do
      [[ ! -d $folder ]] || rmdir --ignore-fail-on-non-empty "$folder"
    done
    ;;
  *) die "usage: scripts/install.sh install|uninstall" ;;
esac
