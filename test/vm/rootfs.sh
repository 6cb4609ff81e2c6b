#!/bin/bash
# Makes the guest's root.img, vmlinuz and initrd.img in FOLDER, from this machine's Debian release
# and apt sources. The guest has the libraries that vramfs needs, but not vramfs.
#
#   test/vm/rootfs.sh FOLDER
set -euo pipefail

PACKAGES=(linux-image-amd64 systemd-sysv udev dbus libpam-systemd login qemu-guest-agent
  ocl-icd-libopencl1 pocl-opencl-icd fuse3 lz4 procps)
# Patterns for apt, since these names change with the release.
LIBRARIES='~n^libarchive13|~n^libjansson4$|~n^libncursesw6$|~n^libisal2$|~n^libmicrohttpd12'

die() {
  echo "test-vm: $*" >&2
  exit 1
}

folder=${1:?usage: test/vm/rootfs.sh FOLDER}
((EUID == 0)) || die "making the guest's root filesystem needs root: run 'sudo make test-vm' once"
command -v mmdebstrap >/dev/null || die "mmdebstrap is missing: run 'scripts/setup.sh vm'"
release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
# shellcheck disable=SC2016 # apt expands these
sources=$(apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' \
  'Identifier: Packages' | grep -E " $release(-updates|-security)? main\$" | sort -u) ||
  die "apt has no lists of Debian $release: this needs Debian, after 'apt-get update'"

mkdir -p "$folder"
# Not in FOLDER, which apt's own user may be unable to reach.
tree=$(mktemp -d --tmpdir=/var/tmp)
trap 'rm -rf --one-file-system "$tree"' EXIT
chmod 755 "$tree"

echo "test-vm: making a Debian $release in $folder, which later runs use again" >&2
timeout -k 10 30m mmdebstrap --quiet --variant=apt --include="${PACKAGES[*]}" \
  --include="?narrow(?architecture(amd64),$LIBRARIES)" "$release" "$tree" - <<<"$sources"

chroot "$tree" useradd --create-home --shell /bin/bash ann
echo guest >"$tree/etc/hostname"
echo '/dev/vda / ext4 defaults 0 0' >"$tree/etc/fstab"
cp "$tree"/boot/vmlinuz-* "$folder/vmlinuz"
cp "$tree"/boot/initrd.img-* "$folder/initrd.img"
mkfs.ext4 -qF -d "$tree" "$folder/root.img.new" 3G >/dev/null
mv "$folder/root.img.new" "$folder/root.img"
