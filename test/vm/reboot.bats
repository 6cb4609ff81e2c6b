#!/usr/bin/env bats
# What a shutdown saves to a slow disk, and what the next boot brings back.

load helpers

@test "reboot: a line of fstab is saved and loaded, and one that fails with nofail stops no boot" {
  options=x-systemd.requires-mounts-for=/data,x-systemd.mount-timeout=30min
  add_to_fstab "vram /mnt/vram vramfs size=32M,image=/data/image,$options 0 0"
  add_to_fstab 'vram /mnt/absent vramfs size=32M,device=gpu,nofail 0 0'
  guest systemctl start mnt-vram.mount
  write_bulk as_root /mnt/vram
  reboot_guest
  has_bulk as_root /mnt/vram
  eventually guest systemctl --quiet is-failed mnt-absent.mount
  guest systemctl --quiet is-active multi-user.target
  shutdown_was_clean
}

@test "reboot: the service is saved and loaded, and swap that is in use ends and starts again" {
  as_root "mkdir /etc/vramfs
    printf 'SIZE=32M\nOPTIONS=--image /data/image\n' >/etc/vramfs/mnt-vram.conf
    systemctl enable --quiet --now vramfs@mnt-vram"
  start_swap 64M
  swap_out_file
  write_bulk as_root /mnt/vram
  reboot_guest
  has_bulk as_root /mnt/vram
  between "$(swap_used)" 0 1000
  prints running guest systemctl is-system-running
  shutdown_was_clean
}

@test "reboot: volumes that root and a user mounted from a login are saved" {
  guest su --login root -c 'vramfs /mnt/vram 32M --image /data/root'
  as_ann 'vramfs vram 32M --image /data/ann'
  write_bulk as_root /mnt/vram
  write_bulk as_ann vram
  reboot_guest
  image_has_bulk /data/root
  image_has_bulk /data/ann
  shutdown_was_clean
}
