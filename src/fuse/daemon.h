/* The state of a running daemon and of its open files, which all the FUSE code shares. */
#pragma once

#define FUSE_USE_VERSION 312
#include <fuse_lowlevel.h>
#if FUSE_VERSION < FUSE_MAKE_VERSION(3, 14)
#error "vramfs needs libfuse 3.14 or later; PKG_CONFIG_PATH can name a newer one"
#endif

#include <fcntl.h>

#include "base/table.h"
#include "config/options.h"
#include "control/control.h"
#include "fs/backing/folder.h"
#include "fuse/session.h"
#include "fuse/unmounter.h"
#include "fuse/watchdog.h"
#include "fuse/workers.h"

struct daemon {
    atomic_bool stopping; /* READs into the page cache are refused; see ops_write_back_mappings() */
    uint64_t started;     /* clock_now() before it mounted */
    struct options *options;
    char *mountpoint; /* absolute */
    dev_t volume;     /* the mount's device number, once the mount has answered a stat */
    struct device *device;
    struct fs *fs;
    struct control *control;
    struct share_socket *share_socket;
    char *spill_folders[4]; /* see store_residency.folders */
    struct fuse_session *session;
    struct watchdog watchdog;
    struct unmounter unmounter;
    struct cache *cache;
    struct workers *workers;
    struct saver *saver; /* NULL without --image */

    /*
     * The kernel is older than Linux 6.16. It writes a dirty page back from a copy, so the page
     * counts as written before the daemon has received the WRITE.
     */
    atomic_bool copies_write_backs;
    pthread_mutex_t handles_lock;
    struct handle *handles; /* open files, so that those still open at the end can be freed */
    _Atomic uint64_t handle_count, next_handles_warning;
};

/* An open regular file. */
struct handle {
    struct handle *previous, *next;
    struct inode *inode;
    uint64_t ino;
    int flags; /* as passed to open() */
    bool opened_in_folder;

    /* FUSE's direct_io: all I/O bypasses the page cache, and no shared mapping is possible. */
    bool direct;
    atomic_bool written;
    struct stream_reader reader;
    struct cached_file *file;

    /*
     * For prefetching, under the cache's lock: where the current run of in-order READs into the
     * page cache ends, and how many bytes it has had.
     */
    uint64_t read_end, run_bytes;

    /* The reply to OPEN, kept while it waits for the file's page tasks; see cache_finish_open(). */
    fuse_req_t req;
    struct fuse_file_info info;
    void (*opened)(struct handle *handle);
    uint64_t awaited_tasks;
    struct handle *next_waiting;
};

static inline bool handle_reads(const struct handle *handle)
{
    return (handle->flags & O_ACCMODE) == O_RDONLY || (handle->flags & O_ACCMODE) == O_RDWR;
}

static inline bool handle_writes(const struct handle *handle)
{
    return (handle->flags & O_ACCMODE) == O_WRONLY || (handle->flags & O_ACCMODE) == O_RDWR;
}

/* Whether the handle could have a writable shared mapping. The daemon never sees an mmap. */
static inline bool handle_maps_for_writing(const struct handle *handle)
{
    return (handle->flags & O_ACCMODE) == O_RDWR && !handle->direct;
}

/*
 * How many background requests the kernel may have outstanding. It is high enough for all the
 * pieces of large O_DIRECT calls to be sent at once.
 */
#define MAX_BACKGROUND 256

/*
 * How many seconds the kernel may cache names and attributes. A long time is safe, because only
 * this daemon changes the filesystem, and it tells the kernel of the changes that it makes itself.
 */
#define ATTR_TIMEOUT 86400.0

/* Others change a backing folder, so there the kernel must ask each time. */
static inline double attr_timeout(const struct inode *inode)
{
    return fs_is_backed(inode) ? 0 : ATTR_TIMEOUT;
}
