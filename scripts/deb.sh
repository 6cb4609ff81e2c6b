#!/bin/bash
# What `make deb` does: packages the programs in $BIN, into $DEBDIR. It needs no root.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

if ! command -v dpkg-shlibdeps >/dev/null; then
  echo "deb: this needs dpkg-dev, which scripts/setup.sh installs" >&2
  exit 1
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
root=$scratch/debian/vramfs

# With no MAKEFLAGS, folders that were given for `make install` do not reach the package.
stage() {
  local page
  MAKEFLAGS='' make -s -o all install BIN="${BIN:?run this through make}" LIB="${LIB:?}" \
    DESTDIR="$root" PREFIX=/usr ZSHCOMPDIR=/usr/share/zsh/vendor-completions
  strip --remove-section=.comment "$root"/usr/{bin/*,lib/libvramfs.so.0,lib/vramfs/*.so}
  strip --strip-debug "$root/usr/lib/libvramfs.a"
  for page in "$root"/usr/share/man/*/*; do
    if [[ -L $page ]]; then
      ln -s "$(readlink "$page").gz" "$page.gz"
      rm "$page"
    else
      gzip -9n "$page"
    fi
  done
  cp LICENSE "$root/usr/share/doc/vramfs/copyright"
}

# The daemon loads libcrypto only when it needs it, so an empty library stands in for that use.
# Debian 12's libfuse claims that 3.2 has the calls which came with 3.14.
# The system's folder is searched first, since CUDA's toolkit has an OpenCL loader of its own.
libraries() (
  set -e
  cd "$scratch"
  mkdir -p debian/loaded/DEBIAN
  touch debian/control
  ${CC:-cc} -shared -o debian/loaded/crypto.so -x c /dev/null -Wl,--no-as-needed -lcrypto
  dpkg-shlibdeps --warnings=0 -O -l"/usr/lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)" \
    debian/loaded/crypto.so "$root"/usr/bin/* |
    sed -E 's/^shlibs:Depends=//; s/(libfuse3-3) \(>= 3\.([0-9]|1[0-3])\b[^)]*\)/\1 (>= 3.14.0)/'
)

describe() {
  cat - packaging/debian/control <<END
Package: vramfs
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The vramfs authors} <${DEBEMAIL:-vramfs@example.invalid}>
Installed-Size: $(du -sk --apparent-size "$root" | cut -f 1)
END
}

stage
version=$("$BIN/vramctl" --version)
version=${version##* }
architecture=$(dpkg --print-architecture)
mkdir "$root/DEBIAN"
depends=$(libraries)
describe | sed "s/@LIBRARIES@/$depends/" >"$root/DEBIAN/control"
install packaging/debian/reload.sh "$root/DEBIAN/postinst"
install packaging/debian/prerm.sh "$root/DEBIAN/prerm"
install packaging/debian/reload.sh "$root/DEBIAN/postrm"
echo 'activate-noawait ldconfig' >"$root/DEBIAN/triggers"
echo "libvramfs 0 vramfs (>= $version)" >"$root/DEBIAN/shlibs"
(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)

package=$DEBDIR/vramfs_${version}_$architecture.deb
mkdir -p "$DEBDIR"
dpkg-deb --root-owner-group --build "$root" "$package" >/dev/null
echo "$package"
