vramctl(1)

# NAME

vramctl - work on the files of a vramfs mount where they lie

# SYNOPSIS

*vramctl* _COMMAND_ [_ARGUMENT_]...++
*vramctl* *--help* | *--version*

# DESCRIPTION

*vramctl* has the daemon of a *vramfs*(1) mount work on files in device memory,
so that only the results cross the link. Paths are ordinary ones, and it finds
the mount from them. That may be a bind mount of one of the volume's folders.

A job has its caller's rights, and sees its files as they were when it began.
Long work shows a progress bar on a terminal, and Ctrl-C cancels it. An output
file gets its name only once it is whole; it may lie outside the mount, or be -
for standard output.

# OPTIONS

Options follow GNU's rules: clusters, any order, and long forms that may be
abbreviated. Every command takes these:

*--json*
	Print one JSON document.

*--help*
	Print the command's options.

# COMMANDS

## grep [OPTION]... PATTERN PATH...

Print the lines that match a pattern, as GNU *grep*(1) does. Standard input
cannot be searched, and GNU grep's -P, -R and -T are refused.

*-G*, *--basic-regexp*
	Patterns are basic regular expressions. This is the default.

*-E*, *--extended-regexp*
	Patterns are extended regular expressions.

*-F*, *--fixed-strings*
	Patterns are plain strings.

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
	C, POSIX or a UTF-8 locale, in place of the environment's.

*-c*, *--count*
	Print the number of selected lines of each file.

*-l*, *--files-with-matches*, *-L*, *--files-without-match*
	Print the names of the files with a selected line, or of the others.

*-q*, *--quiet*
	Print nothing, and stop at the first selected line.

*-m*, *--max-count*=_NUM_
	Leave a file after _NUM_ selected lines.

*-o*, *--only-matching*
	Print each match on a line of its own.

*-s*, *--no-messages*
	Say nothing of files that cannot be read.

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
	Take the output for a terminal, for *--color*=auto.

*--palette*=_LIST_
	The colours, in place of GREP_COLORS.

*-r*, *--recursive*
	Search all files under each directory.

*-d*, *--directories*=_ACTION_
	*read*, *recurse* or *skip*.

*-D*, *--devices*=_ACTION_
	*read* or *skip*.

*--include*=_GLOB_, *--exclude*=_GLOB_
	Search only files with such a name, or skip them.

*--exclude-from*=_FILE_
	As *--exclude*, for each line of _FILE_.

*--exclude-dir*=_GLOB_
	Skip directories with such a name.

*--binary-files*=_TYPE_
	*binary*, *text* or *without-match*. A NUL anywhere makes a file binary.

*-a*, *--text*
	Treat binary files as text.

## hash [-a ALGO] [-r | -c] PATH...

Print the digest of each file, or check lists of digests, as *sha256sum*(1)
does.

*-a*, *--algorithm*=_ALGO_
	*xxh3*, the default, *xxh128*, *blake3*, *crc32*, *crc32c*, *xxh64*, *xxh32*,
	*sha256*, *sha512*, *sha1*, *md5* or *fnv1a64*. The last seven are serial.
	Of those, *xxh64*, *xxh32* and *sha512* run only on the host, and the device
	takes the others only for hundreds of files at once.

*-r*, *--recursive*
	Hash all files under each directory.

*--tag*
	Print lines of the form ALGO (PATH) = DIGEST. This is the default for *xxh3*,
	so that *xxhsum*(1) can check them.

*--untagged*
	Print the digest, two spaces and the path. This is the default for the other
	algorithms.

*-c*, *--check*
	Each _PATH_ is a list of digests: check the files that it names. A line's
	algorithm is that of its tag, or else of *-a*, or else of the list's name, such
	as SHA256SUMS. Failing those, each with digests of that length is tried.

*--quiet*
	With *-c*, leave out the files that are OK.

*--status*
	With *-c*, let the exit status alone tell.

*--strict*
	With *-c*, fail if a line is improperly formatted.

*--ignore-missing*
	With *-c*, pass over files that do not exist.

*--run-on*=_PLACE_
	Where the serial algorithms run: *auto*, *device* or *host*.

## encode [-w COLS] base64|hex IN OUT

Write a file as text, as *base64*(1) and *basenc*(1) do.

*-w*, *--wrap*=_COLS_
	End a line after _COLS_ characters. The default, 0, makes no lines.

## decode base64|hex IN OUT

Turn such text, wrapped or not, back into bytes. Bad text leaves no output file,
and the message gives the offset of the first bad byte.

## archive [--format FORMAT] OUT PATH...

Pack files and trees into _OUT_, in the format that its ending names.

*--format*=_FORMAT_
	*zip*, *tar*, *tar.gz*, *tar.lz4* or *tar.zst*, whatever the ending.

## extract ARCHIVE [-C DIR]

Unpack a zip, a tar or a compressed tar. A compressed file that holds no tar
is decompressed. Nothing is written outside the
directory. Kernels unpack a plain tar, or a zip, tar.gz or tar.lz4 that
*archive* made, if it is on the same mount. The rest is left to
*vramfs-extract*, which is installed beside *vramctl* and is not run by hand.

*-C*, *--directory*=_DIR_
	Extract under _DIR_, which is made if it is missing. A directory that
	exists keeps its mode and owner.

## save MOUNT [FILE]

Save the volume to its image, or to _FILE_: an archive if it ends like a zip,
tar, tar.gz or tar.zst, else an image.

*--if-changed*
	Leave an image alone that is up to date.

## unmount MOUNT [--save FILE]

Save the volume to any image that it has, and unmount it only if that worked.
A warning names any other mount of the volume, since that keeps the daemon and its
memory. A mount whose daemon has ended is removed with *fusermount3 -u* instead.

*--save*=_FILE_
	First save to _FILE_ too, as *save* would.

## resize MOUNT SIZE

Change how much a mounted volume can hold. A size below what is in use is
refused. A volume that is not elastic gives back only arenas that are empty,
which is often nothing, and a warning then says how much it keeps.

## blockdev FILE [SIZE]

Reserve _SIZE_ for a file on the volume, put a direct-I/O loop device on it and
print the device's name. _SIZE_ may be left out if the file exists.
It needs root. Discard frees memory, and gives up the reservation.
*losetup -d* removes the device.

## top MOUNT

Show space and savings, a map of device memory, link traffic, operations and
running jobs, anew each second, until *q* is pressed. When not on a terminal it
prints one frame. The map is for root and the user who mounted the volume.

## stats MOUNT

Print the figures of a volume, as lines of a key and a value.

## chunks FILE

Print where a file lies on the device, as JSON.

## jobs MOUNT

List your running and kept jobs, with their progress.

## fsck MOUNT

Check maps, reference counts and the allocator against each other. It holds up
writers meanwhile, and changes nothing.

# PERMISSIONS

*save*, *unmount*, *resize* and *fsck* are for root and the user who mounted the
volume.

# ENVIRONMENT

LC_ALL, LC_CTYPE, LANG, GREP_COLORS, TERM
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

*vramfs*(1), *mount.vramfs*(8)

The full manual is in:

```
@DOCDIR@
```
