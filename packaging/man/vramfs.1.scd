vramfs(1)

# NAME

vramfs - mount a filesystem that keeps its files in a graphics card's memory

# SYNOPSIS

*vramfs* _MOUNTPOINT_ _SIZE_ [_options_]++
*vramfs* _MOUNTPOINT_ *--image* _FILE_ [_options_]++
*vramfs* *--list-devices* | *--check* | *--bench* | *--help* | *--version*

# DESCRIPTION

Any program uses a vramfs mount like tmpfs, without spending host RAM.
*vramctl*(1) searches, hashes and archives the files where they lie.

*vramfs* returns once the mount works, and needs no root. *umount*(8),
*fusermount3 -u* or SIGTERM ends it. The files are then gone, as they are after
a crash or a reset of the GPU, but for what was saved to an image.

_SIZE_ is bytes; a number with K, M, G, T or KiB, MiB, GiB, TiB (powers of 1024)
or KB, MB, GB, TB (powers of 1000), in any letter case and with decimals (1.5G);
or a share of the device (50%). It is rounded up to 64 KiB and is all usable for
data. A size above what is free is refused with the size that would fit.

A full volume keeps stores to a mapping, and writes into room that *fallocate*(2)
reserved, by going over its size: at most by _SIZE_ again, or by 32 MiB if that
is more. Other writes are refused until it is under its size.

Mounted by root, the volume is open to all users under normal permissions.
Mounted by a user, it is that user's. In the background it logs to syslog.

# OPTIONS

*-d*, *--device* _DEVICE_
	An index from *--list-devices*, part of a name, *gpu* or *cpu*. Several
	(0,1) are pooled as one volume, with no redundancy. The default is the
	discrete GPU with the most memory, or with no GPU a CPU device, with a
	warning that the files are in host RAM.

*--foreground*
	Stay attached, and log to standard error.

*--fit*
	Mount a smaller size, with a warning, if _SIZE_ cannot be had.

*-f*
	Both *--foreground* and *--fit*.

*--cache* _MODE_
	Use of the host's page cache. *auto*, the default, caches all but O_DIRECT,
	and evicts behind streams. *full* leaves eviction to the kernel. *none*
	caches nothing and refuses shared mappings; it streams the fastest.

*--compress*
	Pack chunks as LZ4, behind the writes.

*--dedup*
	Keep equal chunks of one owner's files once.

*--elastic*
	Take device memory as files need it, and give it back. _SIZE_ is then only a
	limit, of at most the device's memory, and a write gets ENOSPC if the device
	has no more to give.

*--image* _FILE_
	Load _FILE_ at mount if it exists, and save to it at unmount. With no _SIZE_,
	the volume gets the size and the packing options that _FILE_ records.

*--save-every* _TIME_
	With *--image*, also save this often, such as 30s or 10m, if anything
	changed.

*--pin*
	Lock the daemon's pages, mark it as an I/O flusher and shield it from the
	OOM killer, for use under swap. It fails if it lacks a right to do so.

*-o* _OPTION_[,_OPTION_...]
	See *MOUNT OPTIONS*.

These mount nothing:

*--list-devices*
	Print the index, type, memory and name of each OpenCL device, and its free
	memory where that can be known.

*--check*
	Test FUSE, the driver, the devices and a small round trip, and say how to
	mend what is wrong.

*--bench*
	Measure the link to the device.

*--bench-packing* _FILE_
	Measure the LZ4 kernels on the start of _FILE_.

*--help*
	Print a summary of the options.

*--version*
	Print the version.

# MOUNT OPTIONS

*size*=_SIZE_
	In place of the _SIZE_ argument.

*device*=_DEVICE_
	As *--device*, with colons between several (0:1).

*cache*=_MODE_, *image*=_FILE_, *save_every*=_TIME_, *fit*, *compress*, *dedup*, *elastic*, *pin*
	As the options of those names.

*mode*=_OCTAL_, *uid*=_NUMBER_, *gid*=_NUMBER_
	Of the root directory. The mode is 1777 if root mounts, else 755.

*nr_inodes*=_COUNT_
	The most files and directories. There is no limit by default.

*metadata_size*=_SIZE_
	The most host memory for inodes, names, extended attributes and maps; 1G by
	default. It also allows one open file for each 256 bytes, and at least 4,096.

*slab_size*=_SIZE_
	The largest piece of device memory addressed at once; 1G by default and at
	most. It is rounded down to a power of two, and raised if there would be over
	8,192 slabs.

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

# SYSTEMD

*vramfs@.service*
	Mounts the folder that its instance names: vramfs@mnt-vram mounts /mnt/vram.
	It reports readiness, logs to the journal and leaves 30 minutes for the save
	at shutdown.

*vramfs-sleep.service*
	Saves each volume that has an image before the machine sleeps, since a GPU
	may then lose its memory. It needs no enabling.

*vramfs-swap@.service*
	Swaps to a pinned volume whose size is the instance: vramfs-swap@4G. *Swap on
	vramfs has been tested only in a virtual machine, and never on a GPU.*
	The machine can still hang when
	memory runs out, and if the daemon dies or the GPU is reset, the programs
	that owned the swapped pages crash.

# FILES

_MOUNTPOINT_/.vramfs
	Figures, command files and background jobs. It is left out of listings; its
	file _help_ describes it.

/etc/OpenCL/vendors
	Names the OpenCL drivers. In a container NVIDIA's library is often present
	with no file here: put libnvidia-opencl.so.1 in _nvidia.icd_.

/etc/vramfs/_INSTANCE_.conf
	SIZE and OPTIONS for vramfs@_INSTANCE_.service.

# IF THE DAEMON DIES

The mount gives errors until it is unmounted. A daemon that cannot exit, because
it died while dropping cached pages, is freed by its child *fuse-watchdog*. If
that is not running, *umount -f* frees it.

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

*vramctl*(1), *mount.vramfs*(8), *fusermount3*(1), *tmpfs*(5)

The full manual is in:

```
@DOCDIR@
```
