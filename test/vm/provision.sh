#!/bin/bash
# Runs in the guest, in the unpacked payload: installs the package, as a user would, and the tools.
set -euo pipefail

dpkg --install vramfs_*.deb >/dev/null
install tools/* /usr/local/bin

mkdir /data /mnt/vram
echo '/dev/vdb /data ext4 defaults 0 0' >>/etc/fstab
systemctl daemon-reload
systemctl start data.mount
chmod 1777 /data

# PoCL looks under XDG_CACHE_HOME, HOME or else /tmp, which is emptied at boot.
chmod -R a+rwX pocl
install -d -o ann -g ann /home/ann/{vram,.cache}
for folder in /var/cache/vramfs /root/.cache /home/ann/.cache /tmp; do
  echo "L+ $folder/pocl - - - - $PWD/pocl"
done >/etc/tmpfiles.d/pocl.conf
ln -s . pocl/kcache
systemd-tmpfiles --create pocl.conf

# They would start in the middle of a case.
systemctl stop '*.timer'
