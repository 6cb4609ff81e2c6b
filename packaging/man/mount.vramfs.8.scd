mount.vramfs(8)

# NAME

mount.vramfs - mount a vramfs volume for mount and fstab

# SYNOPSIS

*mount -t vramfs -o size=*_SIZE_[,_OPTION_...] _NAME_ _DIRECTORY_++
*mount.vramfs* _NAME_ _DIRECTORY_ [*-sfnv*] *-o* _OPTION_[,_OPTION_...]

# DESCRIPTION

*mount*(8) runs this program for the type *vramfs*. It starts the daemon of *vramfs*(1),
and returns once the mount works. _NAME_ is what *df*(1) and *findmnt*(8) call
the volume. They show its type as *fuse.vramfs*.

# OPTIONS

*-o* _OPTION_[,_OPTION_...]
	The mount options of *vramfs*(1). *size* is required, unless *image* names an image
	that records a size.

	Options for mount and systemd are accepted and left to them: auto, noauto, nofail,
	\_netdev, user, users, owner, group, comment=, and any that starts with x- or X-.
	The options iversion, mand, lazytime, nodiratime and silent, and their opposites,
	have no effect. Any other option is refused, including nosymfollow and context=.

*-s*
	Ignore an unknown mount option with a warning, instead of refusing it.

*-f*
	Check the options, and mount nothing.

*-n*, *-v*, *-t* _TYPE_
	Accepted, with no effect.

*--help*
	Print a summary of the options.

# MOUNTS BY USERS

With *user* in fstab, the daemon runs as the user who mounts the volume, who must be
able to write to the mount point. *mount*(8) then implies *noexec*, unless *exec*
follows.

With the type *vramfs*, a volume is always nosuid,nodev, because mount does not pass
*suid* and *dev* on. If you need them, use the type *fuse.vramfs*, where they are the
default.

# REMOUNTING

With *mount -o remount*, root can change *size*, *ro*, *noexec*, *nosuid*, *nodev*,
*sync* and *noatime*. Adding *compress*, *dedup*, *elastic*, *image* or *backing* is
refused. All other options keep the values that they were mounted with.

As with tmpfs, each remount applies the size in fstab again. A remount does not resize
a user's volume; that user can run *vramctl resize*.

For a volume that is not in fstab, mount looks for *vramfs* in the system's usual
directories. If it is installed elsewhere, *mount -i -o remount* can still change the
flags. If that fails with "No changes allowed in reconfigure", as on Debian 13, put
*LIBMOUNT_FORCE_MOUNT2=always* in its environment.

# UNMOUNTING

When a volume has an image, the helper *umount.fuse.vramfs* makes *umount*(8) wait for
the save. The exit status is 32 if the save fails or the daemon dies first.

In the following cases the unmount returns before the save has finished. Use
*vramctl unmount* instead, which always waits.

- You use *umount -l*, *umount -f* or *fusermount3 -u*.
- The helper is not in /sbin, or the daemon could not record it in /run/mount. The
  mount warns of this.
- The caller may not look into the volume, as root may not into a user's. A shutdown
  can therefore cut off the save of a user's volume, and such a mount warns of it.
- The mount is a bind mount of one of the volume's directories.
- The volume is mounted elsewhere too, or its image's lock is not found. The helper
  warns of this.

In fstab, give a volume that has an image *x-systemd.requires-mounts-for* with the
image's directory, and a long *x-systemd.mount-timeout*. *vramfs*(1) describes the
systemd units.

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
