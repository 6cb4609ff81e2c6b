vramfs(1)

# NAME

vramfs - mount a filesystem that keeps its files in a graphics card's memory

# SYNOPSIS

*vramfs* _MOUNTPOINT_ _SIZE_ [_options_]++
*vramfs* _MOUNTPOINT_ *--image* _FILE_ [_options_]++
*vramfs* *--list-devices* | *--check* | *--bench* | *--help* | *--version*

# DESCRIPTION

*vramfs* mounts a volume that keeps its files in GPU memory. Any program can use it
like tmpfs, without spending host RAM, and *vramctl*(1) searches, hashes and archives
the files on the GPU.

*vramfs* returns once the mount works, and needs no root. *umount*(8),
*fusermount3 -u* or SIGTERM unmounts the volume. An unmount, a crash of the daemon or
a reset of the GPU loses every file that has not been saved to an image, unless the
volume has *--backing*.

_SIZE_ is a number of bytes, or a share of the device's memory such as 50%. The
suffixes K, M, G, T and KiB, MiB, GiB, TiB are powers of 1024, and KB, MB, GB, TB are
powers of 1000. Letter case does not matter, and decimals such as 1.5G work. The size
is rounded up to 64 KiB, and all of it is usable for data. If the device has too
little free memory, the error message gives the size that would fit.

A full volume goes over its size to keep stores to a shared mapping, and writes into
space that *fallocate*(2) reserved. It takes at most _SIZE_ again, or 32 MiB if that
is more, and refuses other writes until it is under its size.

A volume that root mounts is open to all users under normal permissions. One that a
user mounts is open to that user alone. In the background the daemon logs to syslog.

# OPTIONS

*-d*, *--device* _DEVICE_
	Use this device: an index from *--list-devices*, a part of a name, *gpu* or *cpu*.
	Several devices, as in 0,1, are pooled as one volume with no redundancy.

	By default vramfs prefers a discrete GPU to an integrated one, and that to a CPU
	device. Within each kind it takes the device with the most memory, and one that
	has only OpenCL C 1.1 comes last. It warns if the files will be in host RAM.

*--foreground*
	Stay in the foreground, and log to standard error.

*--fit*
	If _SIZE_ does not fit on the device, mount a smaller size with a warning. The
	free memory comes from libnvidia-ml.so.1 or from AMD's driver. Without either it
	is found by trial, which on NVIDIA's driver takes about a second and a GiB of host
	RAM for each GiB.

*-f*
	Both *--foreground* and *--fit*.

*--cache* _MODE_
	Choose how the host's page cache is used.

	With *auto*, the default, every descriptor uses the cache unless it has O_DIRECT.
	Files that have no writer share 128 MiB of it, and their oldest pages are evicted.
	A file that is open only through write-only descriptors keeps about 4 MiB. Any
	other file keeps its pages until its last writer closes it, or until the kernel
	needs the memory.

	With *full*, the cache is used in the same way, but only the kernel evicts pages.

	With *none*, every read and write goes to the daemon, and a shared *mmap*(2) fails
	with ENODEV. This is the fastest mode for streaming large files.

*--compress*
	Compress each 64 KiB chunk with LZ4, shortly after it is written.

*--dedup*
	Store equal chunks only once, if their files have the same owner and writers.

*--elastic*
	Take device memory as files need it, in steps of 64 MiB, and give it back when
	they are deleted. _SIZE_ is then only a limit. It may exceed the device's free
	memory, but not its total. A write fails with ENOSPC if the device has no more
	memory to give.

*--image* _FILE_
	Load the volume from _FILE_ if that exists, and save it there at unmount. With no
	_SIZE_, the volume gets the size, *--compress*, *--dedup* and *--elastic* that
	_FILE_ records. See *IMAGES*.

*--save-every* _TIME_
	With *--image*, also save the volume when it has changed and _TIME_ has passed
	since the last save. _TIME_ is in seconds, or has the suffix ms, s, m, h or d.

*--backing* _DIR_
	Show the folder _DIR_, and keep up to _SIZE_ of what is read from it on the device.
	Every change goes to _DIR_ before the call returns, and changes that are made there
	directly are seen by the next open or listing. _DIR_ may be _MOUNTPOINT_ itself.

	It cannot be combined with *--image*, *--save-every*, *--spill*, *--resident*, *--pin*,
	*mode*, *uid*, *gid*, *nr_inodes* or *strictatime*. Only root may add *allow_other*.

*--trust-times*
	With *--backing* on a FUSE filesystem that keeps times in whole seconds, such as
	MooseFS or sshfs, keep a file cached between opens while its size and times stay the
	same. By default it is read again at every open, because such a filesystem may show a
	write's time late. Give this only if the files never change, or if the filesystem
	caches no attributes and every program writes through a volume.

*--spill* _DIR_
	Move chunks that do not fit on the device to a private, unlinked file in _DIR_.
	_SIZE_ may then exceed the device's memory. *vramctl release* uses _DIR_ too.

*--resident* _SIZE_
	With *--spill*, use at most this much of the device's memory for files.

*--keep-free* _SIZE_
	Release device memory whenever less than _SIZE_ of a card is free, and reclaim it
	when there has been room for 5 seconds. The driver must report its free memory.

*--pin*
	Make the daemon safe to swap to. This locks its memory, which needs CAP_IPC_LOCK
	or an unlimited "ulimit -l". It marks the daemon as an I/O flusher, which needs
	CAP_SYS_RESOURCE and Linux 5.6. It also exempts the daemon from the OOM killer,
	which needs root. If a right is missing, the mount fails and names it. It cannot
	be combined with *--spill* or *--keep-free*, and the volume cannot be released.

	The helper processes of grep and extract get none of this. The watchdog inherits
	only the exemption. A program that the driver or libfuse starts inherits the mark
	and the exemption.

*-o* _OPTION_[,_OPTION_...]
	See *MOUNT OPTIONS*.

The following options do something else instead of mounting a volume:

*--list-devices*
	Print the index, type, memory and name of each OpenCL device, and its free
	memory where that can be known.

*--check*
	Test FUSE, the driver, the device, its kernels and a small volume in $TMPDIR. Each
	result starts with ok, warning or FAILED, and says how to fix what is wrong. The
	exit status is 1 if a test failed.

*--bench*
	Measure the speed of transfers to and from the device.

*--bench-packing* _FILE_
	Measure the LZ4 kernels on the start of _FILE_.

*--help*
	Print a summary of the options.

*--version*
	Print the version.

# MOUNT OPTIONS

*size*=_SIZE_
	The volume's size, in place of the _SIZE_ argument.

*device*=_DEVICE_
	The same as *--device*, but several devices are separated by colons, as in 0:1.

*cache*=_MODE_, *image*=_FILE_, *save_every*=_TIME_, *backing*=_DIR_, *spill*=_DIR_, *resident*=_SIZE_, *keep_free*=_SIZE_, *fit*, *compress*, *dedup*, *elastic*, *pin*, *trust_times*
	The same as the long options of those names.

*mode*=_OCTAL_, *uid*=_USER_, *gid*=_GROUP_
	The mode, owner and group of the root directory, even if an image records others.
	The default mode is 1777 if root mounts the volume, and 755 otherwise.
	_USER_ and _GROUP_ are names or numbers. _USER_ may also save, resize, release, reclaim
	and unmount the volume; see *PERMISSIONS* in *vramctl*(1).

*nr_inodes*=_COUNT_
	Limit the number of files and directories. There is no limit by default.

*metadata_size*=_SIZE_
	Limit the host memory for inodes, names, extended attributes and chunk maps. The
	default is 1G. The volume allows one open file for each 256 bytes of it, and at
	least 4,096.

*slab_size*=_SIZE_
	Limit the pieces, called slabs, in which device memory is addressed. The size is
	rounded down to a power of two from 64K to 1G, which is the default. It is raised
	if there would be over 8,192 slabs.

*fsname*=_NAME_
	What *df*(1) and *findmnt*(8) call the volume.

*async_dio*
	Serve the pieces of a large O_DIRECT call, and asynchronous O_DIRECT calls, in
	parallel. No program may then make a plain write to a page while an
	asynchronous O_DIRECT write to that page is under way.

*basic_fuse*
	Use none of the FUSE features of Linux 5.11 to 6.6.

*allow_other*, *allow_root*, *auto_unmount*
	As in *fuse*(8).

*ro*, *noexec*, *suid*, *dev*, *sync*, *dirsync*, *noatime*, *strictatime*, *relatime*
	These and their opposites are as in *mount*(8). The default is
	nosuid,nodev,relatime.

# IMAGES

An image is a tar archive in an LZ4 frame, with mode 600, whatever its name ends in.
The daemon saves it at unmount, and on SIGTERM, SIGINT and SIGHUP. That save includes
every write that has returned, and the dirty pages of mappings.

The save is skipped if only access times have changed, or if the mount has always been
read-only. A new size, or a change of the recorded options, counts as a change.

If a save fails, the old image stays, and the daemon tries again at intervals of a
second or more. After an unmount it keeps the files until a save works, and only
SIGKILL stops it.

A mount holds a lock on _FILE_.lock. Another mount of the same image waits while the
first is loading or saving. It is refused if the first one's save has failed, or if
that volume is still mounted 2 seconds later. A read-only mount that may not write to
the directory takes no lock, and then never saves, even after a remount.

The image's path may come to lead to another directory, for example because a disk is
mounted there later. A save then renames any file that it finds at the path to
_FILE_.keptXXXXXX, and logs that.

# SYSTEMD

*vramfs@.service*
	Mounts the directory that its instance names, and makes it if necessary:
	vramfs@mnt-vram mounts /mnt/vram. The service is active once the mount works.
	Loading and saving get 30 minutes each, which TimeoutStartSec and TimeoutStopSec
	change. After a crash, remove the dead mount with *umount -f* before you start the
	service again.

	There is a user unit of the same name; see *enable* in *vramctl*(1).

*vramfs-sleep.service*
	Before the machine sleeps, saves each changed volume that has an image and releases
	every volume, since a GPU may then lose its memory. On waking it reclaims them. It
	runs without being enabled, and has 30 minutes. If a volume cannot be released, or
	its daemon does not answer, that is logged and the machine stays awake. A volume that
	has *--pin*, or has lost its device, does not stop the sleep.

	If the service is masked, a sleep hook tries the same, but it cannot stop the sleep.
	systemd gives a hook 90 seconds, and runs it after NVIDIA's driver is suspended.
	From version 256 on it also freezes logins first, so a volume that was mounted
	from a login cannot be saved.

*vramfs-swap@.service*
	Swaps to a volume whose size is the instance, as in vramfs-swap@4G. *Swap on
	vramfs has been tested only in a virtual machine, and never on a GPU.*
	The machine can still hang when
	memory runs out, and if the daemon dies or the GPU is reset, the programs
	that owned the swapped pages crash.

# FILES

_MOUNTPOINT_/.vramfs
	Statistics, command files and background jobs; see *vramfs*(5).

/etc/OpenCL/vendors
	Names the OpenCL drivers. In a container NVIDIA's library is often present
	with no file here: put libnvidia-opencl.so.1 in _nvidia.icd_.

/etc/vramfs/_INSTANCE_.conf
	Sets SIZE, which is 1G by default, and OPTIONS for vramfs@_INSTANCE_.service.

~/.config/vramfs/_INSTANCE_.args
	The arguments that *vramctl enable* recorded for the user unit.

# IF THE DAEMON DIES

The mount gives errors until it is unmounted, unless it has *auto_unmount*.

A daemon that dies while it fills or invalidates the kernel's caches may be unable to
exit. Its child process *fuse-watchdog* then frees it and its clients. The watchdog
runs for root outside a user namespace. For other users it runs only where
/sys/fs/fuse/connections is mounted, and it keeps that mount busy. If there is no
watchdog, or a SIGKILL took it too, *umount -f* frees the daemon.

# EXIT STATUS

0 on success, 1 after a failure and 2 for a bad command line. A failure to start
mounts nothing.

# EXAMPLES

```
vramfs /mnt/vram 4G
vramfs ~/scratch 50% --compress --image ~/scratch.tar.lz4
fusermount3 -u ~/scratch
```

# SEE ALSO

*vramctl*(1), *vramfs*(5), *mount.vramfs*(8), *fusermount3*(1), *tmpfs*(5)

The full manual is in:

```
@DOCDIR@
```
