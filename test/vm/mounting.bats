#!/usr/bin/env bats
# fstab, the service, umount and users' mounts, under a real systemd.

load helpers

@test "mounting: a plain umount waits for the save, and the image loads again" {
  guest mount -t vramfs -o size=32M,image=/data/image vram /mnt/vram
  write_bulk as_root /mnt/vram
  as_root 'umount /mnt/vram; ln /data/image /data/at-return'
  image_has_bulk /data/at-return
  guest mount -t vramfs -o image=/data/image vram /mnt/vram
  has_bulk as_root /mnt/vram
}

@test "mounting: systemd mounts a line of fstab on first use, and waits for its save" {
  add_to_fstab 'vram /mnt/vram vramfs size=32M,image=/data/image,nofail,x-systemd.automount 0 0'
  guest systemctl start mnt-vram.automount
  exits 1 guest findmnt --list --types fuse.vramfs
  write_bulk as_root /mnt/vram
  prints 'vram /mnt/vram' guest findmnt --raw --noheadings --types fuse.vramfs -o SOURCE,TARGET
  as_root 'systemctl stop mnt-vram.mount; ln /data/image /data/at-return'
  image_has_bulk /data/at-return
  has_bulk as_root /mnt/vram
}

@test "mounting: the service is active once it works, logs to the journal and saves when stopped" {
  as_root "mkdir /etc/vramfs
    printf 'SIZE=32M\nOPTIONS=--image /data/image\n' >/etc/vramfs/srv-new.conf
    systemctl start vramfs@srv-new; test -f /srv/new/.vramfs/stats"
  prints $((32 << 20)) figure total_bytes /srv/new
  matches "$(guest journalctl -u vramfs@srv-new -p warning..warning -o cat)" 'host RAM'
  write_bulk as_root /srv/new
  as_root 'systemctl stop vramfs@srv-new; ln /data/image /data/at-return'
  image_has_bulk /data/at-return
  prints success guest systemctl show --value -p Result vramfs@srv-new
  exits 1 guest findmnt /srv/new
}

@test "mounting: a user mounts a volume that root cannot enter, and a line of fstab with 'user'" {
  as_ann 'vramfs vram 32M --image /data/image'
  write_bulk as_ann vram
  fails EACCES guest ls /home/ann/vram
  as_ann 'vramctl unmount vram'
  image_has_bulk /data/image

  add_to_fstab 'mine /home/ann/vram vramfs image=/data/image,user,noauto 0 0'
  as_ann 'mount vram'
  has_bulk as_ann vram
  as_ann 'echo more >vram/more; umount vram; ln /data/image /data/at-return'
  prints more as_root 'lz4 -dc /data/at-return | tar -xO --warning=no-unknown-keyword ./more'
}

@test "mounting: installing the package again leaves a volume running, and a purge leaves no file" {
  as_root 'mkdir /etc/vramfs
    echo SIZE=32M >/etc/vramfs/mnt-vram.conf; systemctl start vramfs@mnt-vram'
  write_bulk as_root /mnt/vram
  as_root 'dpkg --install /opt/payload/vramfs_*.deb'
  has_bulk as_root /mnt/vram
  as_root 'systemctl stop vramfs@mnt-vram; dpkg --purge vramfs'
  prints '' guest find /usr/{bin,sbin,lib/systemd} /etc/systemd -name '*vram*'
}
