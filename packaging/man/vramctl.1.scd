vramctl(1)

# NAME

vramctl - manage vramfs volumes, and search, hash and archive their files

# SYNOPSIS

*vramctl* _COMMAND_ [_ARGUMENT_]...++
*vramctl* *--help* | *--version*

# DESCRIPTION

*vramctl* asks the daemon of a *vramfs*(1) volume to work on files in GPU memory, so
that only the results are transferred to the host. Give it ordinary paths, and it
finds the volume from them. The paths may lie on several mounts, except with *--json*.

The daemon runs a command as a job, which has your rights. A job sees the files as they
were when it began, unless the volume has *--backing*. Ctrl-C cancels the job. If
standard error is a terminal, work that lasts over half a second shows a progress bar
there.

Where only one volume is mounted that you may enter, _MOUNT_ may be left out wherever it is in
brackets below. With none or several, the exit status is then 2.

A file that an option names, such as a list of patterns or digests, may lie anywhere,
or be - for standard input.

# OPTIONS

As in GNU programs, options may come in any order, short ones may be combined, and long
ones may be abbreviated. Every command takes these two:

*--json*
	Print one JSON document; see *JSON OUTPUT*.

*--help*
	Print the command's options.

# COMMANDS

## grep [OPTION]... PATTERN [PATH]...

Print the lines that match a pattern, as GNU *grep*(1) does. As in GNU grep,
the option -y means -i, -I skips binary files, and -NUM means -C NUM.

The whole command is passed to the *grep* in PATH if it reads standard input, a special
file or a path outside a volume, if it has an option that is not listed here, such as -T
or -V, or if the locale is neither C nor UTF-8. So *grep* may be an alias of this
command, or a link to *vramctl*. With *--json*, and in a command file, such a command is
refused.

*-G*, *--basic-regexp*
	Patterns are basic regular expressions. This is the default.

*-E*, *--extended-regexp*
	Patterns are extended regular expressions.

*-F*, *--fixed-strings*
	Patterns are plain strings.

*-P*, *--perl-regexp*
	Patterns are Perl-compatible regular expressions.

*-e*, *--regexp*=_PATTERN_
	Look for _PATTERN_. This may be repeated.

*-f*, *--file*=_FILE_
	Look for each line of _FILE_, which may lie anywhere. A byte order mark or
	a carriage return in it is part of a pattern, and gets a warning.

*-i*, *--ignore-case*, *--no-ignore-case*
	Let upper and lower case match each other, or not.

*-w*, *--word-regexp*
	Match only whole words.

*-x*, *--line-regexp*
	Match only whole lines.

*-v*, *--invert-match*
	Select the lines that do not match.

*-z*, *--null-data*
	Lines end in a NUL, not a newline.

*--locale*=_NAME_
	Use this locale instead of the environment's: C, POSIX, or any name that contains
	UTF-8 or utf8. A locale from the environment that is not installed means C.

*-c*, *--count*
	Print the number of selected lines of each file.

*-l*, *--files-with-matches*, *-L*, *--files-without-match*
	Print the names of the files with a selected line, or of the others.

*-q*, *--quiet*
	Print nothing, and stop at the first selected line.

*-m*, *--max-count*=_NUM_
	Stop reading a file after _NUM_ selected lines. A negative _NUM_ means no limit.

*-o*, *--only-matching*
	Print each match on a line of its own.

*-s*, *--no-messages*
	Do not report files that cannot be read.

*-n*, *--line-number*, *-b*, *--byte-offset*
	Start each line with its number, or its offset.

*-H*, *--with-filename*, *-h*, *--no-filename*
	Start each line with the file's name, or do not.

*-Z*, *--null*
	Print a NUL after each name.

*-A*, *--after-context*=_NUM_, *-B*, *--before-context*=_NUM_, *-C*, *--context*=_NUM_
	Print _NUM_ lines after each selected line, before it, or both.

*--group-separator*=_TEXT_, *--no-group-separator*
	Print _TEXT_, or nothing, between groups of lines.

*--color*[=_WHEN_]
	Mark matches: *always*, *never* or *auto*.

*--tty*
	Treat the output as a terminal for *--color*=auto. *vramctl* sets this itself on a
	terminal whose TERM is not dumb, so the option is mainly for command files.

*--palette*=_LIST_
	Use these colours instead of those in GREP_COLORS, which has the same syntax.

*-r*, *--recursive*
	Search all files under each directory. Symlinks there are skipped.

*-R*, *--dereference-recursive*
	As *-r*, but follow all symlinks; see *FOLLOWING SYMLINKS*. A device, FIFO or socket
	under a directory is then an error, unless you give *-D* skip.

*-d*, *--directories*=_ACTION_
	What to do with a directory: *read*, *recurse* or *skip*.

*-D*, *--devices*=_ACTION_
	What to do with a device, FIFO or socket: *read* or *skip*.

*--include*=_GLOB_, *--exclude*=_GLOB_
	Search only files with such a name, or skip them.

*--exclude-from*=_FILE_
	As *--exclude*, for each line of _FILE_.

*--exclude-dir*=_GLOB_
	Skip directories with such a name.

*--binary-files*=_TYPE_
	Treat binary files as *binary*, *text* or *without-match*. A NUL or a hole anywhere
	makes a file binary, unless *-z* is given.

*-a*, *--text*
	Treat binary files as text.

*--decompress*
	Search the text inside gzip, zstd, lz4, xz and bzip2 files, which are known by their
	first bytes. Other files are searched as usual. A damaged file is an error, and the
	search goes on. Files that the GPU cannot take (see *decompress*) go to the program
	*vramfs-zgrep*, on all cores; a command file or a background job reports them as errors.
	It cannot be combined with *--json*. Without this option, if standard error is a terminal, a last
	line counts the files whose names say that they are compressed; *-s* and *-q* omit it.

## hash [-a ALGO] [-r | -R | -c] PATH...

Print the digest of each file, or check lists of digests, as *sha256sum*(1)
does. Its options -b, -t, -w and -z are not offered.

A backslash, newline or carriage return in a name is escaped, and the line then starts
with a backslash. With the xxHash algorithms a backslash alone causes no escapes,
because *xxhsum*(1) 0.8.1 reads none.

*-a*, *--algorithm*=_ALGO_
	Use *xxh3*, which is the default, *xxh128*, *blake3*, *crc32*, *crc32c*, *sha256*,
	*sha1*, *md5*, *fnv1a64*, *sha512*, *xxh64* or *xxh32*.

*-r*, *--recursive*
	Hash all regular files under each directory. Symlinks there are skipped, and a
	warning on standard error counts them. This is ignored with *-c*.

*-R*, *--dereference-recursive*
	As *-r*, but follow all symlinks; see *FOLLOWING SYMLINKS*.

*--tag*
	Print lines of the form ALGO (PATH) = DIGEST. This is the default for *xxh3*,
	so that *xxhsum*(1) can check them.

*--untagged*
	Print the digest, two spaces and the path. This is the default for the other
	algorithms. *xxhsum*(1) mistakes such an *xxh3* line for XXH64, and fails it.

*-c*, *--check*
	Read each _PATH_ as a list of digests, and check the files that it names. See
	*LISTS OF DIGESTS*.

*--quiet*
	With *-c*, leave out the files that are OK.

*--status*
	With *-c*, print no verdicts, but only why a file cannot be read.

*--strict*
	With *-c*, fail if a line is improperly formatted.

*--ignore-missing*
	With *-c*, skip files that do not exist, but fail if no file was verified.

*--run-on*=_PLACE_
	Choose where *sha256*, *sha1*, *md5* and *fnv1a64* run: *auto*, *device* or *host*.
	With *auto*, the device takes them only for 256 or more files of similar size.
	*sha512*, *xxh64* and *xxh32* run only on the host, and refuse *device*. The other
	algorithms always run on the device.

## encode [-w COLS] base64|hex IN OUT

Write the file _IN_ as text to _OUT_, as *base64*(1) and *basenc*(1) do. Hex is written
in capitals. _IN_ must be on a volume, and _OUT_ may be the same file.

*-w*, *--wrap*=_COLS_
	End a line after every _COLS_ characters, and after the last character. With the
	default, 0, the text has no newline at all.

## decode base64|hex IN OUT

Turn Base64 or hex text back into bytes. CR, LF and a leading UTF-8 byte order mark are
skipped. Hex may be in either letter case. Base64 must be padded with = to groups of
four, and more groups may follow a padded one.

Any other byte is an error, including a space and the characters of URL-safe Base64.
There is then no output file, and the message gives the offset of the first bad byte,
counted from 0. For truncated text, that offset is the file's size.

## archive [OPTION]... OUT [PATH]...

Write files and directory trees to the archive _OUT_. Its ending, in any letter case,
chooses the format: .zip, .tar, .tar.gz, .tgz, .tar.lz4, .tar.zst or .tzst.

Members are named as *tar*(1) names them: as typed, without a leading / or anything up
to a "..". A name that several paths lead to is stored once. Symlinks are not followed
without *-h*, and owners are stored as numbers.

A file that you cannot read is reported and left out, and the exit status is 1. If
nothing is left, or the device has lost a part of a file, no archive is written.
Sockets, special files in a zip, and the file that _OUT_ replaces are left out with a
message, and the exit status stays 0.

*--format*=_FORMAT_
	Write a *zip*, *tar*, *tar.gz*, *tar.lz4* or *tar.zst*, whatever the ending.

*-h*, *--dereference*
	Store the file or directory that each symlink names, under the symlink's name; see
	*FOLLOWING SYMLINKS*. A tar holds a file that several names lead to once, and the later
	names as hard links. A zip holds a full copy for each name.

*-C*, *--directory*=_DIR_
	Take the paths that follow, also those of *-T*, from _DIR_. Their members are named
	without it. A relative _DIR_ starts at the one before. _OUT_ and the files of *-T* and *-X*
	are not affected.

*-T*, *--files-from*=_FILE_
	Take more paths from _FILE_, one on each line, or from standard input if it is -. As in
	*tar*(1), backslash escapes are undone, and a line may be "-C _DIR_". Any other line that
	starts with a dash is an error. Empty lines, a byte order mark and a carriage return at
	the end of a line are ignored. It is an error if there is no path at all.

*--null*
	The paths of *-T* end in NULs, as from *find -print0*, and are taken as they are.

*--verbatim-files-from*
	The lines of *-T* have no escapes and no options.

*--exclude*=_GLOB_
	Leave out the files that match _GLOB_, and all that is under them. It is matched against
	the path as typed, and against each end of it that follows a slash. Wildcards match
	slashes too. Unlike in *tar*(1), it counts for the paths before it as well.

*-X*, *--exclude-from*=_FILE_
	As *--exclude* for each line of _FILE_. Spaces at the end of a line are ignored.

## extract [OPTION]... ARCHIVE [MEMBER]...

Extract a zip, tar or cpio archive, which may be compressed, or decompress a single
file. _ARCHIVE_ may be - for standard input. See *EXTRACTING*.

Each _MEMBER_ picks the member of that name, as *-t* prints it, and all that is under it. A
_MEMBER_ that matches nothing is reported, and the exit status is 1. So is a hard link whose
first name was neither extracted nor there before. The options work as those of GNU *tar*(1),
for every format, but each counts for the whole command wherever it stands.

The GPU extracts a plain tar, an archive that *archive* made, or a tar.zst of small frames
(see *decompress*) that are cut at multiples of 512 bytes, if it is on the same mount as
the target. Everything else is left to *vramfs-extract*, a program
that is installed beside *vramctl* and runs with your rights. Do not run it by hand.

*-C*, *--directory*=_DIR_
	Extract under _DIR_ instead of the current directory. If _DIR_ exists, it keeps its
	mode, owner and extended attributes. Otherwise it is made, and gets those of the
	member ./ if the archive has one.

*-t*, *--list*
	Print the members' names, and make nothing. Backslashes, control characters and bytes
	that are not UTF-8 are escaped as in C.

*--test*
	Decompress the archive and check its checksums, and make nothing.

*-v*, *--verbose*
	Print the name of each member. With *-t*, or given twice, print its type, mode, owner,
	size and time too. An owner that is not recorded, or is in a zip, is shown as -. If TZ is
	set, *vramfs-extract* reads the archive for such a listing.

*--wildcards*
	Each _MEMBER_ is a glob, which must match from the start of the name. Wildcards match
	slashes too.

*--exclude*=_GLOB_
	Leave out the members that match _GLOB_, as for *archive*.

*-X*, *--exclude-from*=_FILE_
	As *--exclude* for each line of _FILE_.

*--strip-components*=_N_
	Remove the first _N_ parts from each name, and from the target of each hard link. A member
	with no more parts is left out. Members are picked and listed by their whole names.

*-k*, *--keep-old-files*
	Replace no file. Each member whose name is taken is reported, and the exit status is 1.
	A directory that exists is no error, and keeps its attributes.

*--skip-old-files*
	As *-k*, but with no message and no error.

## compress [OPTION]... [FILE]...

Replace each _FILE_ by a compressed one, whose name gains the format's ending. It gets the
mode, owner and times of _FILE_. If _FILE_ changes meanwhile, both are kept and the exit
status is 1. With no _FILE_, or with -, standard input is written to standard output.

The GPU does the work if the file, or the file behind standard input, is on a volume.
Otherwise *zstd*(1), *gzip*(1) or *lz4*(1) is run.

*--format*=_FORMAT_
	Write *zst*, *gz* or *lz4*. The default is the format that _OUT_ ends in, or else zst.

*-k*, *--keep*
	Keep _FILE_.

*-f*, *--force*
	Replace an output that exists, compress a file that has one of those endings, and
	write to a terminal. A symlink or special file that has the output's name is not
	replaced, and is an error.

*-c*, *--stdout*
	Write to standard output, and keep _FILE_.

*-o*, *--output*=_OUT_
	Write to _OUT_, and keep _FILE_.

## decompress [OPTION]... [FILE]...

Undo *compress*, also for files that other programs wrote as gzip, zstd, LZ4, xz or bzip2.
The name loses its ending, and .tgz or .tzst becomes .tar. A damaged file is kept, and
makes no output file.

The GPU takes a file on a volume that vramfs compressed. It also takes a zstd file of
several frames, if none holds over 1 MiB, and a seek table or the frames themselves state
their sizes. Any other file is handed to its format's own program.

*-k*, *--keep*, *-f*, *--force*, *-c*, *--stdout*, *-o*, *--output*=_OUT_
	As for *compress*.

## save [MOUNT [FILE]]

Save the volume to its image, or to _FILE_. _FILE_ becomes an archive of the kind that
its ending names, if that is .zip, .tar, .tar.gz, .tgz, .tar.zst or .tzst. Any other
_FILE_ becomes an image, as does - for standard output. _FILE_ gets mode 600. It may not
lie on the volume, nor be the image of any mounted volume.

*--if-changed*
	Do nothing if the volume's image is up to date.

## unmount [OPTION]... [MOUNT]

Save the volume to its image, if it has one, and unmount it only if the save worked.
A volume that has open or mapped files, or is a working directory, is refused, and each such
process is listed by name and PID. Only root sees the processes of other users. A loop
device that has a file open is named too. During
the save, changes fail with EROFS, so that no successful write is left out. If the save
fails, the volume is writable again at once.

Any other mount of the volume keeps the daemon and its memory. A warning names each
one, and the exit status is still 0. A mount that is only in another mount namespace
stays read-only for 10 seconds. A mount whose daemon has died is simply removed, even if
it is in use.

If standard input and standard error are terminals, *unmount* asks before it discards the files
of a volume that has no image and no backing folder, unless *--save* is given. With *--wait* it also
asks about an empty volume that programs still use.

*--save*=_FILE_
	Also save the volume to _FILE_, as *save* would.

*--wait*
	Wait until no process uses the volume. It stays usable meanwhile. Unless you are root, the
	working directory of another user's process cannot be seen, and still makes the unmount fail.

*-y*, *--yes*
	Do not ask.

## list [OPTION]...

List the volumes that you may enter, or for root all, with their state, size, use, last save
and device, and whether they are mounted at your login. A volume with several mounts is listed
once. The state is *ok*, *degraded* or *lost*, as in *stats*, or one of these:

- *saving*: the volume is unmounted, and its daemon is still saving it or trying to. Only
  root and the user who mounted it see this.
- *stopped*: the volume is enabled for your login, but is not mounted now.
- *dead*: the daemon has died, and left its mount behind.
- *unresponsive*: the daemon did not answer within a second.

## enable MOUNT [ARGUMENT]...

Mount a volume now and at each of your logins, with the *systemd*(1) user unit
_vramfs@.service_. The arguments after _MOUNT_ are those of *vramfs*(1). They are checked, and
recorded with absolute paths under _~/.config/vramfs_. The mount point is made if its parent
exists. The daemon has the environment of the user manager, and not that of your shell.

The command returns once the volume is mounted. If that fails, it prints the daemon's reason and
changes nothing. It warns if the volume hides files that were in its folder. With no _ARGUMENT_, a
volume that is enabled is mounted again as recorded. For a volume that the unit has mounted
already, the arguments apply from its next mount.

A daemon outlives its unmount while it saves, or while the volume has another mount. *enable* waits
10 seconds for such a daemon to end, and then fails and leaves it running.

When the user manager ends, after your last session or at a shutdown, the unit waits up to 20
seconds for the processes that use the volume. It then unmounts and saves it.

## disable MOUNT

Undo *enable*. The volume stays mounted, and is still saved at logout.

## resize [MOUNT] SIZE

Change how much a mounted volume can hold. _SIZE_ is written as for *vramfs*(1). A size
below what is in use, or above what the device has free, is refused.

A volume that is not elastic takes its memory in allocations of up to 1 GiB, and can give
back only those that are empty. Shrinking it may therefore free nothing. A warning
then says how much it keeps, and the exit status is still 0.

## fetch [OPTION]... PATH...

Bring files onto the card from the backing folder or the spill file. Directories are
fetched with all that is under them, and symlinks are followed. If the files do not all
fit, there is a warning, and the exit status is still 0.

*--keep*
	On a backed volume, hold the files on the card until they are evicted. Files that do
	not fit are refused. Kept files leave at a *release*, and return at a *reclaim*.

## evict PATH...

Take files of a backed volume off the card. A file that was fetched with *--keep* can be
evicted only by the user who did that, by root, and by the user who mounted the volume.

## release [OPTION]... [MOUNT] [SIZE]

Give back all of the volume's device memory, or _SIZE_ more of it. Its files stay usable.
A backed volume forgets its chunks, and any other moves them to a spill file. If the disk
lacks room, nothing changes. Memory that a program has mapped stays, and is named.
A single operand is taken as _SIZE_ if it reads as a size and no file has that name.

*--spill*=_DIR_
	Put the spill file in _DIR_, which must be an absolute path. The default is the
	volume's own *--spill*, or else the first usable one of the daemon's $XDG_CACHE_HOME,
	~/.cache and /var/tmp. Such a folder must exist at the time of mounting, and must not lie on
	the volume.

*--sleep*
	Prepare for a suspend: also copy the files that are mapped, and do not reclaim
	anything until *reclaim --sleep*.

## reclaim [OPTION]... [MOUNT]

Take the released memory again, and bring spilled and kept files back. If the card has too
little free, the volume takes what there is, and the exit status is 1.

*--sleep*
	Undo only *release --sleep*, and leave an earlier release in force.

## run [--report] [--share] -- COMMAND [ARGUMENT]... | --env

Execute a CUDA program so that its copies from mapped files of a volume to the GPU are
made inside the GPU. The command replaces *vramctl*, so its exit status, signals and
terminal are its own, and its children are affected too. Options end at _COMMAND_. The
status is 127 if _COMMAND_ is not found, 126 if it cannot be executed, and 125 if *run*
itself fails.

*run* adds a library to LD_PRELOAD, and the folder of a Python start-up hook to
PYTHONPATH. Under that library, advice to read ahead has no effect on mappings of a
volume's files. Nor has MAP_POPULATE, unless the mapping is private and writable.

*--report*
	When the command exits, print on standard error how many bytes stayed on the GPU,
	and why the others did not. Each child that has copied to a GPU prints its own
	report. A process that is killed, or that ends with *\_exit*(2), prints none. This
	sets VRAMFS_RUN_REPORT.

*--share*
	When PyTorch moves a tensor of a safetensors file to the GPU unchanged, give it the
	file's own device memory instead of a copy. Writing to such a tensor faults. For each
	file that cannot be shared, a line on standard error gives one of the reasons in
	*libvramfs*(3). This sets VRAMFS_RUN_SHARE, and keeps transformers and diffusers from
	reserving the model's size in advance.

*--env*
	Run nothing, and print the variables as NAME=VALUE lines, or with *--json* as an
	object. Their present values are not included.

The program's own call is made, with the same result, in these cases:

- The source is not within one mapping of a file on a volume.
- The file has been deleted or replaced, or the program may not open it by its path.
- The program has written to those pages of a private mapping, or /proc is missing.
- The copy goes past the end of the file.
- The program has pinned the mapping with cudaHostRegister.
- The target is managed memory, or is not on the current GPU, or that is not the volume's.
- The stream is being captured into a graph, or stays busy for longer than an ordinary
  copy would take.
- The GPU has no room for a staging buffer of 4 MiB.
- The daemon cannot be reached; see *libvramfs*(3).

## blockdev FILE [SIZE]

Reserve all space for a file on the volume, put a loop device on it and print the
device's name. The device has 512-byte sectors and uses direct I/O. This needs root and
Linux 5.8. *losetup -d* removes the device.

A new _FILE_ gets mode 600 and needs a _SIZE_, which is rounded up to 512 bytes. An
existing one keeps its contents and mode, and grows to _SIZE_ if that is given. A file
that is larger than _SIZE_, already has a device or does not fit is refused and left
unchanged. Discarding blocks frees their memory, and gives up their reservation.

## web [OPTION]...

Serve a page on 127.0.0.1 from which to create, watch, browse and search volumes. Print its
address, which contains a secret, and open it with *xdg-open*(1). Ctrl-C or SIGTERM ends the
server, and leaves the volumes mounted. The server is *vramfs-web*, a program that is installed
beside *vramctl* and runs with your rights.

*-p*, *--port*=_PORT_
	Listen on this port. The default is any free one.

*--no-browser*
	Only print the address.

*-q*, *--quiet*
	Do not print the address, as when the output goes to a log.

*--exit-after*=_TIME_
	End once no page has been open for _TIME_, which is in seconds or has the suffix ms, s,
	m, h or d.

## top [OPTION]... [MOUNT]

Show the volume's space, requests, transfers and memory map, and up to 64 mappings and
64 running jobs. Refresh them at each interval. Press *q* or Ctrl-C to quit, and Ctrl-L to redraw. If the
output is not a terminal, *top* watches for one interval and prints one frame. It does not
keep the volume mounted, and exits with status 1 after an unmount.

In the map, each cell shows the most common kind of chunk there: blue or R for raw,
yellow or S for small files and the ends of files, green or P for compressed, and a dot
for free. A letter is a capital if the cell is at least half full. Only root and the
user who mounted the volume see the map. It leaves out the files that have moved into
memory of their own to be mapped.

The link lines compare the traffic to and from each device with its highest rate, which
the first *top* on a volume measures with a few 8 MiB transfers. A + after that rate
means that other work disturbed the measurement, so the true rate may be higher.

*-d*, *--interval*=_TIME_
	The time between samples, from 100ms to 1h, such as 2 or 0.5s. The default is a second.

## stats [OPTION]... [MOUNT]

Print the volume's figures, with a key and a value on each line. *vramfs*(5) explains
the keys.

*-h*, *--human-readable*
	Print sizes as in 1.5G, and the time of the last save as in 5m ago. Both are rounded down.

## chunks FILE

Print how and where each part of a file is stored on the device, as JSON.

## jobs [MOUNT]

List your running jobs and your kept background jobs, oldest first, with their progress.
Root sees the jobs of all users.

## mappings [MOUNT]

List your programs that have mapped a file's own device memory, oldest first, and the
memory that private copies would take. Root and the user who mounted the volume see those
of all users. A file is named as the program knew it when it mapped it. Its state is
*current*, or *changed* or *deleted* if the program sees contents that the file no longer
has. The PID is 0 for a program that is outside the daemon's PID namespace.

## fsck [MOUNT]

Check the volume's chunk maps, reference counts, link counts and allocator against each
other. Print each problem and exit with status 1, or print "the volume is clean".
Writers wait during the check, and nothing is changed.

# OUTPUT FILES

An output file gets its name only once it is whole, so an error or a cancel leaves the
old file. It is a new file of yours, made under your umask or the directory's default
ACL. Its mode gives the group and others no more than the old file did. Other hard
links keep the old contents.

*vramctl* follows a symlink to an existing file, while a command file or a background
job replaces the symlink.

With *vramctl*, the output may lie outside the volume. A pipe, a device, /dev/fd/N and -
for standard output are written as the job goes, so they may receive a part of the
output before an error.

# FOLLOWING SYMLINKS

With *grep -R*, *hash -R* and *archive -h*, a symlink stands for the file or directory
that it names. You need search permission for every directory on the way. The
setting fs.protected_symlinks and the mount option nosymfollow are not consulted.

A target must stay on the same mount, and inside the folder if that is a bind mount of
one. An absolute target is followed if it starts with the path of the mount point, as
*realpath*(1) prints it for you. Command files and background jobs follow only
relative targets, because the daemon does not know where you see the mount.

A symlink that dangles, leads out of the mount or is the 41st on the way is reported,
and the command fails after it has done the other files. *grep* cannot tell whether a
target outside the mount is a directory, so it leaves such a symlink out only if its
globs exclude the name both as a file and as a directory.

A directory that is reached from inside itself is not entered again. *grep* and *hash*
warn of a "recursive directory loop", which does not change the exit status. *archive*
reports it as an error, because the archive lacks that name.

# LISTS OF DIGESTS

*hash -c* prints the verdicts, warnings and exit status of *sha256sum -c*. Relative
names start at the current directory. One list may mix these forms of line:

```
DIGEST  NAME              also with " *" or one space between the two
SHA256 (NAME) = DIGEST    with any algorithm as the tag
XXH64_LE (NAME) = DIGEST  from xxhsum, with the bytes reversed
XXH3_DIGEST  NAME         from xxhsum
SHA2-256(NAME)= DIGEST    from openssl dgst; also SHA2-512
```

Digits may be in upper case, lines may end in CRLF, and the list may start with a UTF-8
byte order mark. Empty lines and those that start with # are skipped. A list is refused
if it is in UTF-16, ends its lines with CR alone, or has no usable line.

A line with no tag uses the algorithm of *-a*. Without *-a*, it uses one that the list's
file name contains, as SHA256SUMS and md5sum.txt do, if the first digest has the right
length. B3SUMS and the ending .b3 mean blake3. Otherwise the algorithms with that number
of digits are tried in this order, until one matches:

```
8   crc32, crc32c, xxh32      40   sha1
16  xxh3, xxh64, fnv1a64      64   blake3, sha256
32  xxh128, md5               128  sha512
```

A match as xxh128 where md5 may have been meant gets a warning, because xxHash does not
resist forgery. If no file matches, a warning names the algorithms that were tried.

Unlike *sha256sum*, *hash* checks none of several lists if one of them is unusable. A
list that spans several mounts gets its warnings for each run of files on one mount.

# EXTRACTING

Nothing is written outside the target directory. A leading / is removed from names. A
member is refused if its name or its hard link contains ".." or leads through a symlink,
even one that was there before. Symlinks themselves may point anywhere.

A member is also refused if its name is empty or too long, if you lack permission, or if
it is a device and you are not root. The other members are extracted, and the exit
status is 1. Damage, truncation, encryption, a wrong checksum or a full volume stops the
extraction with status 1, and the files that were complete stay.

Modes are restored whatever the umask, and directories get their modes and times last.
Owners are restored from the numbers in a tar or cpio archive, but never from names or
from a zip. An owner, group or extended attribute that you may not set is silently left
out. The setuid and setgid bits are kept only with the archive's owner and group.

These cases give a warning, but every member is made and the exit status is 0:

- A tar's end marker is short or missing. Some programs write none, but a tar that was
  cut off between two members looks the same.
- Other bytes, such as a signature, follow a gzip, bzip2 or LZ4 stream. After a zstd or
  xz stream they are an error.
- An ACL cannot be set, or names someone who is unknown here. It is left out, and the
  group gets its own rights rather than those of the ACL's mask.
- Several zips were joined together. Only the last is extracted.

A compressed file that holds no archive is decompressed into the target directory, and
is not removed. The result has the same permissions and time, and the same name without
the ending. That ending must be .gz, .zst, .zstd, .xz, .lz4, .bz2, .lzma, .lz or .Z.
A pipe, or a file with a name like NAME.tar.gz, must hold an archive.

For a command file or a background job, the daemon starts *vramfs-extract*. Unless root
mounted the volume, it can do so only for the user who did.

# INOTIFY

FUSE lets the daemon raise no *inotify*(7) event for a new file. So once a job has ended,
*vramctl* raises IN_MODIFY and IN_CLOSE_WRITE for each file that the job made. That alters
only the file's status change time. There is no IN_CREATE or IN_MOVED_TO, and no
IN_CLOSE_WRITE for a file that you may not write to. A new directory or symlink raises only
IN_MODIFY, and what is inside a new directory raises nothing.

After the first 1,000 files of an extraction, *vramctl* goes on only if /proc shows it a
process that watches the volume. Unless you are root, that must be a process of your own.

*vramfs-extract* makes files through the mount, so they always raise events: IN_CREATE when they
get their names, or IN_MOVED_TO if they replace a file.

For a command file or a background job, a helper process of the daemon does what *vramctl*
would, with your rights, before the job counts as ended. It does not if the job is cancelled,
or if the daemon runs neither as you nor as root.

# BIND MOUNTS

Every command works in a bind mount of one of the volume's directories. Only the rights
from that directory down count, and no path leads out of it. Each bind mount counts as a
mount of its own. A file that is bind-mounted by itself is refused.

Commands that take a _MOUNT_ act on the whole volume. A save to a _FILE_ is therefore
refused unless the whole volume is also mounted within your reach. *unmount* removes only
the mount that you name.

# JSON OUTPUT

With *--json* the output is one document, which is complete even if the job fails. There
is none if the command line is bad or no path is on a volume. A byte that is not valid
UTF-8 is written as the code point U+DC00 plus the byte, as by Python's surrogateescape.

Every document has *operation*, *exit_status* and *ran_on*, and *error* if the job failed.
*ran_on* is *gpu* or *cpu* if kernels did the work on that kind of device, and *host*
otherwise. Each command adds its own keys:

*grep*
	*files* has an object for each file, with its *name* and either *error* or
	*matched*. *count* is the number of selected lines; it is absent with *-l*, *-L* and
	*-q*. If lines were asked for and the file is binary, *binary* is true instead.

	*lines* is absent with *-c*, *-l*, *-L* and *-q*. Each line has its number as
	*line*, its *offset* and its *text*. *context* is true for a line of context. With
	*-o* or *--color*=always, *matches* gives the *start* and *end* of each match, in
	bytes from the start of the line.

	*warnings* lists any warnings about the patterns, and any directory loops.

*hash*
	*algorithm*, except with *-c*, and *files*. Each file has its *name*, and either
	*error* or *size*, *digest* and its own *ran_on*. The document's *ran_on* is *host*
	only if that of every file is. *warnings* is there if symlinks were skipped, or
	directory loops found.

	With *-c*, each file also has *algorithm*, *expected* and *ok*. If several algorithms
	were tried, these describe the last. *--quiet* and *--status* omit the same files as
	in text, except those with an *error*.

*encode*, *decode*
	*codec*, *input* and *output*. Then *input_bytes* and *output_bytes*, or
	*error_offset* for invalid text.

*archive*
	*output*, *format*, *members*, *input_bytes*, *output_bytes* and *left_out*. That is a
	list of objects with a *path*, and an *error* or a *reason*.

*extract*
	The number of *members* that were made, listed or tested, the *bytes* of their files, and
	any *warning*.

	With *-t* or *-v*, *files* has an object for each member: its *name*, *type*, *size*, *mtime*
	in seconds, *mode* in octal, and *uid*, *gid*, *user*, *group* and *link* if it has them.
	The type is file, directory, symlink, hardlink, fifo, socket, character or block. *files*
	also has a *name* and an *error* for each file that *-k* kept, and for each _MEMBER_ that
	matched nothing.

*compress*, *decompress*
	*input*, *output*, *input_bytes* and *output_bytes*, unless another program did the work.

*save*, *unmount*
	*image* if the volume's image was kept up to date, and *output* and *format* for a
	_FILE_.

*resize*
	*total_bytes*, and *freed_bytes* for the device memory that was given back at once.

*fetch*, *evict*
	*errors*, a list of objects with a *name* and an *error*. Then *total_bytes* and
	*resident_bytes*, or *evicted_bytes*.

*release*, *reclaim*
	*freed_bytes* or *taken_bytes*, and from *stats* *reserved_bytes*,
	*resident_limit_bytes* and *spilled_bytes*. *release* also has *mapped*, a list of
	objects with *path*, *bytes*, *pid* and *program*.

*web*
	*address*. The document is printed once the server is ready.

*blockdev*
	*device* and *bytes*.

*top*
	*mount*, *interval_ms*, *reads_per_second*, *writes_per_second*, *others_per_second*,
	*running_jobs*, *devices*, *mappings* and *jobs*. From *stats* it has *state*,
	*total_bytes*, *used_bytes*, *logical_bytes*, *inodes*, the counts of saved bytes, the
	keys that start with *run* or *gpu*, and for an image *image_saved_at* and
	*image_error*.

	Each device has *name*, *type*, *used_bytes*, *to_device* and *from_device*. Both
	directions have *bytes_per_second*, and once they are measured *limit* and
	*limit_disturbed*. Root and the volume's owner also get *map_bytes* and *map*. The
	map has up to 256 parts, and each part lists its free, raw, small and compressed
	chunks as four counts.

	Each job has *operation*, *uid*, *done_bytes*, *total_bytes* and *elapsed_ms*, and a
	background job has an *id*. Each mapping has *pid*, *uid*, *program*, *bytes* and the
	last 255 bytes of its *path*.

*stats*
	The statistics that *vramfs*(5) lists.

*chunks*
	*size*, *chunk_bytes*, *resident_bytes* and *extents*, and on a backed volume *kept*.
	Each extent has *offset*, *length* and *kind*, which is *raw*, *lz4*, *exported*,
	*spilled*, *backed*, *zero* or *hole*. An exported extent lies in memory that programs
	can map, and a backed one only in the folder. The first three kinds also have *device*,
	*shared* and *reserved*, and the first two have *address*. An lz4 extent has
	*packed_bytes*.

*jobs*
	*jobs*, a list of the statuses that *vramfs*(5) describes.

*mappings*
	*saved_bytes* and *mappings*. Each mapping has *pid*, *uid*, *program*, *path*,
	*inode*, *bytes* and *state*.

*fsck*
	*clean* and *problems*.

*list*
	*volumes*. Each has *mount*, *state* and *at_login*, and where they apply *pid*, *device*,
	*total_bytes*, *used_bytes*, *image*, *image_saved_at*, *image_error* and *backing*.

*enable*, *disable*
	*mount*, and the name of the *unit*.

# PERMISSIONS

*save*, *unmount*, *resize*, *release*, *reclaim* and *fsck* are for root and the user who mounted the
volume. The user that *uid=* names may run all of them but *fsck*, with these limits:

- A save to a _FILE_ fails if the volume has a file that this user may not read. A save to
  the volume's image holds all files.
- *release* takes no *--spill*.
- The daemon unmounts for this user, and removes only the mount that it made itself. A mount
  whose daemon has died needs root.

# ENVIRONMENT

LC_ALL, LC_CTYPE, LANG, GREP_COLORS, GREP_COLOR, TERM
	As for *grep*(1).

NO_COLOR
	If it is not empty, *top* uses no colour.

# EXIT STATUS

0 on success, 1 after a failure and 2 for a bad command line. *grep* gives 0 if
a line was selected, 1 if none was, and 2 after an error.

# EXAMPLES

```
vramctl grep -rc timeout /mnt/vram/logs
vramctl hash -r -a blake3 /mnt/vram/data >SUMS
vramctl archive ~/logs.tar.zst /mnt/vram/logs
```

# SEE ALSO

*vramfs*(1), *vramfs*(5), *mount.vramfs*(8)

The full manual is in:

```
@DOCDIR@
```
