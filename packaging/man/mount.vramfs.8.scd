mount.vramfs(8)

# NAME

mount.vramfs - mount a vramfs volume for mount and fstab

# SYNOPSIS

*mount -t vramfs -o size=*_SIZE_[,_OPTION_...] _NAME_ _DIRECTORY_++
*mount.vramfs* _NAME_ _DIRECTORY_ [*-sfnv*] *-o* _OPTION_[,_OPTION_...]

# DESCRIPTION

*mount*(8) runs this for the type *vramfs*. It starts the daemon of *vramfs*(1),
and returns once the mount works. _NAME_ is what *df*(1) and *findmnt*(8) call
the volume.

# OPTIONS

*-o* _OPTION_[,_OPTION_...]
	The mount options of *vramfs*(1), of which *size* is required unless
	*image* names an image that records one. Those meant for mount and systemd, such as *user*, *noauto*, *nofail* and *x-systemd.\**,
	are accepted.

	With *remount*, it resizes the volume if there is a size, and sets the
	mount's flags.

*-s*
	Warn of an unknown mount option, and go on.

*-f*
	Check the options, and mount nothing.

*-n*, *-v*, *-t* _TYPE_
	Accepted, with no effect.

*--help*
	Print a summary of the options.

# SYSTEMD

The helper *umount.fuse.vramfs* has *umount*(8) wait for the save of an image,
and gives status 32 if that fails. It does not wait with *-l* or *-f*, nor for
another user's volume. For a volume with an image give fstab
*x-systemd.requires-mounts-for* with the image's directory, and a long
*x-systemd.mount-timeout*. Or use
*vramfs@*_DIRECTORY_*.service*, with the path escaped as in *systemd.unit*(5).
It takes *SIZE* and *OPTIONS*, the arguments of *vramfs*(1), from the file of
that name in _/etc/vramfs_: _mnt-vram.conf_ for _/mnt/vram_.

Before a suspend, *vramfs-sleep.service* saves each volume that has an image. It
needs no enabling. If it is masked a hook does so, but from systemd 256 on that
cannot save a volume which was mounted from a login.

# EXIT STATUS

As for *mount*(8): 0 on success, 1 for a bad command line and 32 if the mount
failed.

# EXAMPLES

```
mount -t vramfs -o size=4G,compress vram /mnt/vram
```

In _/etc/fstab_:

```
vram  /mnt/vram  vramfs  size=50%,noatime,nofail  0 0
```

# SEE ALSO

*vramfs*(1), *vramctl*(1), *fstab*(5), *systemd.mount*(5)
