#include "preload/source.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/connection.h"
#include "lib/file.h"
#include "preload/export.h"
#include "preload/pages.h"
#include "preload/vma.h"

/* This asks no filesystem anything, so it is quick on NFS and on other FUSE mounts too. */
static bool stat_cached(int fd, struct statx *file)
{
    return !statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, file);
}

static bool may_be_on_volume(const struct statx *file)
{
    return S_ISREG(file->stx_mode) && !file->stx_dev_major &&
           file->stx_blksize == SHARE_FILE_BLKSIZE;
}

bool source_is_on_volume(int fd)
{
    struct statx file;
    return stat_cached(fd, &file) && may_be_on_volume(&file) &&
           connection_find_address(fd, &(struct share_address){0}, &(struct error){0});
}

/* For the Python start-up hook, which calls this through ctypes. */
EXPORT int vramfs_run_is_on_volume(const char *path);
EXPORT int vramfs_run_is_on_volume(const char *path)
{
    /* Opening a FIFO, even briefly, would end the wait of its writer. */
    struct statx file;
    if (statx(AT_FDCWD, path, 0, STATX_TYPE, &file) || !may_be_on_volume(&file))
        return false;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    bool on_volume = fd >= 0 && source_is_on_volume(fd);
    if (fd >= 0)
        close(fd);
    return on_volume;
}

static bool is_file_of(int fd, struct vma mapping)
{
    struct statx file;
    return fd >= 0 && stat_cached(fd, &file) && file.stx_ino == mapping.inode &&
           makedev(file.stx_dev_major, file.stx_dev_minor) == mapping.device &&
           may_be_on_volume(&file);
}

/* O_PATH opens nothing, so whatever has taken the file's name is left alone. */
static int reopen(const char *path, struct vma mapping)
{
    int place = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC), fd = -1;
    if (is_file_of(place, mapping)) {
        char link[40];
        snprintf(link, sizeof link, "/proc/self/fd/%d", place);
        fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    }
    if (place >= 0)
        close(place);
    return fd;
}

/*
 * Closing any descriptor of a file releases all POSIX record locks that the process has on it. So
 * the descriptor of a file that has any lock stays open for good, and serves later copies too.
 */
static _Atomic int kept_fds[64]; /* each plus 1 */
static _Atomic size_t kept_count;

static int find_kept(struct vma mapping)
{
    for (size_t i = 0; i < min_u64(kept_count, ARRAY_LEN(kept_fds)); i++)
        if (is_file_of(kept_fds[i] - 1, mapping))
            return kept_fds[i] - 1;
    return -1;
}

static void close_or_keep(int fd)
{
    if (!file_is_locked(fd)) {
        close(fd);
        return;
    }
    size_t place = kept_count++;
    if (place < ARRAY_LEN(kept_fds))
        kept_fds[place] = fd + 1;
}

enum outcome source_open(struct source *source, struct byte_range addresses)
{
    char path[PATH_MAX];
    struct vma mapping;
    *source = (struct source){.fd = -1};
    if (!vma_find(addresses, &mapping) || !vma_path(&mapping, path))
        return NOT_MAPPED;
    *source = (struct source){find_kept(mapping), .contents = {mapping.device, mapping.inode, {0}},
                              .offset = mapping.offset + (addresses.start - mapping.start)};
    source->kept = source->fd >= 0;
    if (!source->kept && kept_count < ARRAY_LEN(kept_fds))
        source->fd = reopen(path, mapping);
    return source->fd < 0 ? FILE_GONE : ON_DEVICE;
}

enum outcome source_prepare(struct source *source, struct byte_range addresses)
{
    struct error error;
    return file_write_back(source->fd, &source->contents.state, &error) ? report_failure(&error)
                                                                        : pages_check(addresses);
}

void source_close(struct source *source, enum outcome outcome, uint64_t bytes)
{
    if (source->fd < 0)
        return;
    struct share_copy_count count = {0};
    *(outcome == ON_DEVICE ? &count.on_device : &count.from_host) = bytes;
    if (bytes)
        ioctl(source->fd, SHARE_COUNT_COPY, &count); /* a figure that is lost harms nothing */
    if (!source->kept)
        close_or_keep(source->fd);
    source->fd = -1;
}
