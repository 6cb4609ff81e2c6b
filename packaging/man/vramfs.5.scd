vramfs(5)

# NAME

vramfs - the control files of a vramfs volume

# DESCRIPTION

The root of every *vramfs*(1) volume has a directory _.vramfs_, which is left out
of listings. Its files report on the volume, and run the commands of *vramctl*(1).

*help*
	A summary of these files and of each command's options.

*stats*, *stats.json*
	The volume's figures; see *STATISTICS*. Each read from the start of the file
	takes them anew.

*trace*, *trace.json*
	The paths that reads and writes have taken; see *TRACE*.

*metrics*
	Both of those in Prometheus's text format; see *METRICS*.

*chunks/*_PATH_
	What *vramctl chunks* prints for that file, for those who may read the file.
	Symlinks do not appear here.

*grep*, *hash*, *encode*, *decode*, *archive*, *extract*
	See *COMMAND FILES*.

*jobs/*
	See *BACKGROUND JOBS*.

*ctl*
	The channel that *vramctl*(1) and *libvramfs*(3) use.

On a read-only mount, command files and background jobs fail with EROFS.
*vramctl*(1) still works there.

# COMMAND FILES

Write one line to a command file: the arguments of the *vramctl* command of that
name, quoted as in a shell. Nothing is expanded. All paths, including those that
options name, start at the root of the volume. They may not lead out of it, either
by ".." or by a symlink with an absolute target.

Read the answer from the same descriptor, whatever its offset. The answer holds
output and messages together, and the next line that you write replaces it. You may
seek back into the last read, so a shell's "while read" loop gets every line.

If the descriptor was write-only, the answer goes to the same user's next read-only
open of that file. Each user has one such answer for each file, and it is kept for
five minutes.

A bad line fails the write with EINVAL. If none of the paths can be read, the write
fails with the error of the first. In both cases the answer says why.

A line may arrive in several writes, and may have a byte order mark or end in CRLF.
A line with no newline is run at the next read. A command file does not see its
caller's environment, so give grep *--locale* if you want UTF-8.

# BACKGROUND JOBS

To start a job, write one JSON object to *jobs/pending/*_ID_*.json*. The _ID_ is any
file name of up to 250 bytes other than "pending". All users share the IDs, and one
that is in use gives EEXIST. The directory *pending* always looks empty.

The request may arrive in several writes or appends, and may have a byte order mark
or CRLF. The job exists before the write with the last brace returns. By then it has
its snapshot of the files, unless the volume has *--backing*.

A bad request fails the write, usually with EINVAL, or with EBUSY or E2BIG if it is
past a limit. The job's *status.json* then says why, and you may use the ID again at
once. Each user's last 16 refusals are kept.

## Keys of a request

*op*
	One of *search* (or *grep*), *hash*, *encode*, *decode*, *archive.compress*,
	*archive.extract*, *fetch* and *evict*.

*paths*
	For *search*, *hash*, *archive.compress*, *fetch* and *evict*: a path from the volume's root, or a
	list of them. Directories are searched and hashed recursively, unless *recursive*
	is false. A search with no *paths* covers the volume. If *check* is true, the
	paths are lists of digests.

*pattern*, *patterns*
	For *search*: a string, or a list of strings. The locale is C unless *locale*
	names another.

*codec*, *direction*, *input*, *output*
	For *encode* and *decode*. The codec is base64 or hex. The direction is encode,
	which is the default, or decode.

*output*, *format*
	For *archive.compress*. The format may be left out.

*archive*, *output_dir*, *members*
	For *archive.extract*. The directory defaults to the volume's root, and the list of members
	to all of them.

Any long option of the command is a key too, with an underscore or a hyphen between
its words. Give true for an option that takes no value. Otherwise give a string, a
whole number, or a list to repeat the option. With false or null it is left out.

The request must be UTF-8. Write any other byte XX of a name or a pattern as \\udcXX.

## Files of a job

*jobs/*_ID_*/status.json*
	The job's status. Each read from the start takes it anew.

*jobs/*_ID_*/result.json*
	What the command prints with *--json*. A read waits for the job to end. A job
	whose result exceeds 64 MiB fails and keeps nothing; *vramctl* has no such limit.

*jobs/*_ID_*/wait*
	A read waits for the job to end, and returns no bytes. A signal interrupts it.

*jobs/*_ID_*/cancel*
	A write stops the job. The result so far is kept.

*rmdir*(1) forgets a job, and cancels it if it is running. Otherwise the job is
forgotten 60 minutes after its end.

Only its own user can see a job and open its files. Root can also see it, wait for
it, cancel it and remove it, but cannot read its result.

## Keys of a status

*id*, *uid*
	The job and its user.

*state*
	First *queued*, then *running*, and at last *done*, *failed* or *cancelled*. A
	search that finds nothing is done. A job that could not read one of its files has
	failed, but its result still covers the others.

*error*
	Why the job failed. A refused request has only *id*, *state* and *error*.

*operation*, *source*
	The command's name, and how it was started: *json*, *vramctl*, or *file* for
	another control file.

*done_bytes*, *total_bytes*, *elapsed_ms*
	The job's progress through its files, and the time that it has taken.

*exit_status*
	The command's exit status, once the job has ended.

# STATISTICS

Exact counts would reveal the sizes of private writes. So users other than root and
the volume's owner see byte counts rounded down to a MiB, here and in *trace*,
*metrics* and *vramctl top*. For them, each file and each transfer also counts as a
whole number of KiB.

*version*, *pid*
	The daemon's version and process ID.

*device*, *device_type*
	The OpenCL device's name, and *gpu* or *cpu*. A volume on several devices has
	the type *gpu* only if all of them do.

*state*
	Normally *ok*. If a device has lost its memory or stopped answering, it is *lost*, or
	*degraded* if all that it held is also on a disk, from which the volume then works.

*total_bytes*, *used_bytes*, *free_bytes*
	Device memory for file data. More than the total is used while the volume is over
	its size.

*logical_bytes*
	The sum of all file sizes, up to 2^63 - 1.

*resident_bytes*, *resident_limit_bytes*
	The part of the files that is on the device, and how much may be there now. A release
	lowers that limit.

*spilled_bytes*, *kept_bytes*
	What lies in the spill file, and what *vramctl fetch --keep* holds on the device.

*cache_hits*, *cache_misses*
	Chunks that were read from the device, and from the backing folder or the spill file.

*stranded_bytes*
	Free space inside partly used chunks, which compaction can recover.

*compress*, *dedup*, *elastic*, *pin*
	Each is *on* or *off*.

*compress_saved_bytes*, *dedup_saved_bytes*, *zero_saved_bytes*
	What compression, deduplication and freeing chunks of zeros are saving now.

*unsettled_bytes*
	Bytes that were written and have not yet been examined for those savings.

*inodes*, *max_inodes*
	The number of files of all types, and its limit. Without *nr_inodes*, the limit is
	a low estimate of how many files *metadata_size* holds.

*metadata_bytes*, *max_metadata_bytes*
	Host memory for names, attributes and chunk maps, and its limit.

*reserved_bytes*
	All device memory that the daemon holds, less a guard of 4 KiB for each slab.

*arenas*, *slabs*
	The number of OpenCL allocations, and of the sub-buffers that they are cut into.

*bytes_to_device*, *bytes_from_device*, *kernel_launches*, *device_errors*
	Counts since mounting.

*lost_bytes*
	Bytes of shared mappings that could not be stored, since mounting.

*run_bytes_on_device*, *run_bytes_from_host*
	What programs under *vramctl run* have copied to a GPU from mappings of the volume's
	files, since mounting: inside the GPU, and the ordinary way. The programs report
	these themselves.

*gpu_mappings*, *gpu_mapped_files*, *gpu_mapped_bytes*
	How many mappings of files' own device memory there are, one for each file and
	program; and the number and the total size of those files.

*gpu_mapping_saved_bytes*
	What a private copy of the whole file would take, for each of those mappings.

*exported_bytes*
	The part of *used_bytes* that programs can map, whether or not any does now.

*read_requests*, *write_requests*, *other_requests*
	Requests that reached the daemon, apart from those for the control files.

*devices*
	The number of devices. The figures above cover them all. Each device N, counted
	from 0, also has *device_N_name*, *device_N_type*, *device_N_used_bytes*,
	*device_N_reserved_bytes*, *device_N_bytes_to_device*,
	*device_N_bytes_from_device*, *device_N_kernel_launches* and *device_N_errors*.

With *--backing*, the key *backing* gives the folder's real path.

These keys are present only with *--image*:

*image*, *image_saves*
	The image's real path, and the number of saves to it since mounting.

*image_saved_at*
	When the image was written, in seconds since 1970, or 0 if it does not exist yet.

*image_error*, *image_save_failed*
	The kind of error of the last save and 1, or *none* and 0 if that save worked.

# TRACE

Each row is a path that I/O can take. It gives the count and the bytes since
mounting, and the count by size. For requests and launches it also gives the 50th,
99th and 99.9th percentile of the time in the daemon, at most a quarter too high.

*read_direct*, *write_direct*
	Calls that bypassed the page cache.

*read_cached*, *write_cached*, *write_mapped*
	Reads that filled the page cache, writes through it, and pages that were written
	back from mappings.

*fetch_ahead*, *read_ahead_hit*
	Blocks fetched ahead of a sequential reader, and reads answered from them.

*read_to_gpu*, *write_from_gpu*, *read_to_shared*, *write_from_shared*
	Transfers of *libvramfs*(3).

*cache_drop*, *cache_prefetch*
	Ranges evicted from the page cache, and ranges put into it ahead of a reader.

*copy_shared*
	Chunks that a copy shared with its source.

*device_read*, *device_write*, *device_write_merged*
	Transfers from and to the device, and those that carried several adjacent writes.

*device_gather*, *device_scatter*
	Transfers that carried scattered small reads or writes, with a kernel's help.

*device_crossing*
	Copies from one device of the volume to another, through the host.

*device_copy*, *device_zero*
	Copies and fills inside a device.

*pack*
	Rounds in which written chunks were examined for compression and deduplication.

*device_unpack*, *read_unpacked_on_host*
	Chunks decompressed by a kernel, and on the host for a single small read.

*compact*
	Chunks that were moved to free whole chunks or allocations.

*job_launch*
	Rounds of jobs, with the bytes that they covered.

# METRICS

Every series has the label *mount*, which is the mount point that the daemon was given.

*vramfs_KEY*
	Each number of *stats*. One that only grows is a counter, *vramfs_KEY_total*.

*vramfs_info*
	The words of *stats* as labels, such as *state* and *image_error*. A byte that is
	not UTF-8 becomes U+FFFD.

*vramfs_per_device_KEY*, *vramfs_per_device_info*
	The same for each device, with the label *device*.

*vramfs_path_size_bytes*
	A histogram for each row of *trace*, with the label *path*.

*vramfs_path_latency_seconds*
	That row's percentiles, with the labels *path* and *percentile* (50, 99 or 99.9).

# SEE ALSO

*vramfs*(1), *vramctl*(1)

Examples, and the limits on requests and jobs, are in:

```
@DOCDIR@/docs/scripting.md
@DOCDIR@/docs/limits.md
```
