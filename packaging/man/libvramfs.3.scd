libvramfs(3)

# NAME

libvramfs - move a vramfs file's bytes straight to a program's GPU or host memory

# SYNOPSIS

```
#include <vramfs/vramfs.h>

cc program.c $(pkg-config --cflags --libs vramfs)
```

# DESCRIPTION

Functions return a count or 0, or a negative errno. All are safe from many
threads. CUDA is loaded at run time, and only by the calls that name it.

const char \**vramfs_error*(void)
	Returns the message for this thread's last failed call.

const char \**vramfs_version*(void)
	Returns the library's version.

# MEMORY

int *vramfs_alloc_host*(size_t _bytes_, struct vramfs_memory \*\*_memory_)
	Allocates zeroed host memory that is shared with the daemon, so that the device
	can read and fill it directly.

int *vramfs_wrap_host*(void \*_address_, size_t _bytes_, struct vramfs_memory \*\*_memory_)
	Wraps host memory of your own, which must outlive the result. The bytes pass through
	a shared staging buffer of up to 32 MiB, and several threads copy them. For memory
	that is filled only once, this is much faster than *vramfs_alloc_host*().

int *vramfs_alloc_cuda*(int _device_, size_t _bytes_, struct vramfs_memory \*\*_memory_)
	Allocates memory on that CUDA device, for use in its primary context. The context
	is then kept until the program ends. Kernels on other GPUs cannot reach the
	memory. Fails with ENODEV if CUDA or that device is missing.

int *vramfs_wrap_cuda*(int _device_, void \*_address_, size_t _bytes_, int _exported_, struct vramfs_memory \*\*_memory_)
	Wraps CUDA memory of your own, which must outlive the result. _exported_ is a
	descriptor from cuMemExportToShareableHandle, for an allocation of exactly _bytes_
	that is mapped at _address_. You remain responsible for closing it. If it is -1,
	as for memory from cudaMalloc, or if the allocation is over a quarter of the GPU, the
	bytes pass through a staging buffer of up to 256 MiB on that GPU.

void \**vramfs_memory_address*(const struct vramfs_memory \*_memory_)++
size_t *vramfs_memory_size*(const struct vramfs_memory \*_memory_)
	Return the memory's host or device pointer, and its size.

void *vramfs_memory_unregister*(struct vramfs_memory \*_memory_)
	The first transfer registers the memory with the file's volume. This call ends the
	registration, frees any staging buffer, and keeps the memory's contents.

void *vramfs_memory_detach*(struct vramfs_memory \*_memory_)
	Ends the registration for good, so that later transfers are copies. It also closes
	the descriptor that host memory or a wrapped export holds.

void *vramfs_memory_free*(struct vramfs_memory \*_memory_)
	Frees the memory. No transfer may be using it.

# TRANSFERS

```
struct vramfs_range { uint64_t file_offset, memory_offset, length; };
```

int64_t *vramfs_read*(int _fd_, struct vramfs_memory \*_memory_, const struct vramfs_range \*_ranges_, size_t _count_)
	Reads the ranges, and returns the number of bytes read. Where a range goes past the
	end of the file, the memory is left as it was. Where ranges overlap in the memory,
	it is unspecified which of them supplies the bytes.

int64_t *vramfs_write*(int _fd_, struct vramfs_memory \*_memory_, const struct vramfs_range \*_ranges_, size_t _count_)
	Writes the ranges in order, and returns the sum of their lengths. If it fails,
	as with ENOSPC, it may have written some. O_APPEND gives EINVAL, and so may
	O_DIRECT on another filesystem, for a range that is not of whole blocks.

Both take any open regular file, leave its offset alone, and return once the
bytes have arrived. Your own GPU work on the ranges must be finished first. A
range outside the memory gives ERANGE, and nothing is moved.

The descriptor's access mode decides whether you may read or write. A write updates
the file's size and times, and ordinary readers see it at once. A read sees stores to
a shared mapping once *msync*(2) or the kernel has written them back.

enum vramfs_path *vramfs_last_path*(void)
	Returns how this thread's last transfer went: *VRAMFS_PATH_DEVICE*, inside the GPU;
	*VRAMFS_PATH_SHARED*, between the device and shared host memory;
	*VRAMFS_PATH_COPY*, all or some by pread or pwrite; or *VRAMFS_PATH_NONE*,
	with no byte asked for.

const char \**vramfs_last_path_reason*(void)
	Returns why that transfer was a copy, or an empty string if it was not.

A transfer is a copy in these cases:

- The file is not on vramfs, or the daemon speaks another version of the protocol.
- It writes to a file that is also open elsewhere, and that may have cached pages at
  or after the first range.
- The driver lacks cl_khr_external_memory_opaque_fd.
- The allocation is on another GPU than the volume.
- There is no room for a staging buffer.
- The program is in another network or user namespace, as in a container, and the daemon
  cannot take a descriptor from it with *pidfd_getfd*(2). That needs Linux 5.6, the right
  to trace the program, and a daemon in whose PID namespace the program is visible.
- The user has reached a limit on registered memory.

# MAPPINGS

```
struct vramfs_extent { uint64_t offset, length; };
```

int *vramfs_map_cuda*(int _fd_, int _device_, const struct vramfs_extent \*_extents_, size_t _count_, unsigned _flags_, struct vramfs_mapping \*\*_mapping_)
	Makes the whole file readable in the primary context of that CUDA device. If it can,
	it maps the file's own device memory, which all programs share. Otherwise it makes a
	private copy or, with the flag *VRAMFS_MAP_NO_COPY*, fails with ENOTSUP.

	The file is placed so that as many bytes as possible lie in _extents_ that start at
	a multiple of 16, and then of 256. A _count_ of 0 stands for the whole file. If
	another program has the file mapped already, only the multiples of 16 are certain.

	The bytes are a snapshot, which outlasts any change to the file, an unmount and a
	crash of the daemon. Writing to them faults. A shared mapping holds one descriptor,
	which the program must leave open.

const void \**vramfs_mapping_address*(const struct vramfs_mapping \*_mapping_)++
size_t *vramfs_mapping_size*(const struct vramfs_mapping \*_mapping_)
	Return the device pointer of the file's first byte, and the file's size.

const char \**vramfs_mapping_copy_reason*(const struct vramfs_mapping \*_mapping_)
	Returns why the mapping is a private copy, or NULL if it is shared.

void *vramfs_unmap*(struct vramfs_mapping \*_mapping_)
	Waits for the program's GPU work, and ends the mapping.

A mapping is a copy in these cases:

- The file is empty, is not on a volume on that GPU, or the daemon cannot be reached.
- The driver lacks cl_khr_external_memory_opaque_fd.
- _fd_ is not open for writing, and the file cannot be opened again for writing, or has
  a POSIX lock. A program can make its mapping writable, so it must be allowed to change
  the file anyway. Opening the file again shows in *inotify*(7) as IN_CLOSE_WRITE.
- The volume has no room for the file's whole size, or the card none for the move.
- Another program has it mapped with another alignment, or on another GPU.
- A limit on mappings is reached.

# SEARCHING AND HASHING

The files must be on vramfs, or in a bind mount of one of its folders. A
callback's strings last until it returns. If it
returns anything but 0, the call stops with ECANCELED. A file that cannot be
read gives its error, such as ENOENT or EACCES, after the results of other
files. A bad pattern or algorithm gives EINVAL, a pattern past a limit E2BIG, and
too many jobs at once EBUSY. EIO means that the device or the daemon has failed.

```
struct vramfs_match {
	const char *path;
	uint64_t number, offset;
	const char *line;
	size_t length;
};
```

int64_t *vramfs_grep*(const char \*_pattern_, unsigned _flags_, const char \*const \*_paths_, size_t _count_, int (\*_found_)(const struct vramfs_match \*, void \*), void \*_context_)
	Calls _found_ for each selected line, without its newline, and returns the number
	of lines. Binary files are searched as text. The flags are those of *grep*(1):
	*VRAMFS_RECURSIVE*, *VRAMFS_EXTENDED*, *VRAMFS_FIXED*, *VRAMFS_PERL*,
	*VRAMFS_IGNORE_CASE*, *VRAMFS_INVERT*, *VRAMFS_WORDS* and *VRAMFS_WHOLE_LINES*. The locale is C
	unless there is *VRAMFS_UTF8*. With *VRAMFS_COUNT* there is one result for each
	file, whose _number_ is its count. *VRAMFS_FOLLOW* is grep's -R: it implies
	*VRAMFS_RECURSIVE*, and follows symlinks as *vramctl*(1) describes.

int64_t *vramfs_hash*(const char \*_algorithm_, unsigned _flags_, const char \*const \*_paths_, size_t _count_, int (\*_hashed_)(const char \*_path_, const char \*_digest_, void \*), void \*_context_)
	Calls _hashed_ with each file's digest in hex, and returns the number of files.
	_algorithm_ is one of
	those of *vramctl*(1), or NULL for xxh3. The only flags are *VRAMFS_RECURSIVE* and
	*VRAMFS_FOLLOW*.

# SEE ALSO

*vramfs*(1), *vramctl*(1)

```
@DOCDIR@/docs/library.md
@DOCDIR@/examples
```
