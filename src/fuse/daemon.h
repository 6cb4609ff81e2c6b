/* What the files of the daemon share. */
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
#include "fuse/watchdog.h"

struct daemon {
    atomic_bool stopping; /* no page is filled any more; see ops_write_back_mappings() */
    struct options *options;
    char *mountpoint; /* absolute */
    dev_t volume;     /* its device number, once the mount has answered */
    struct device *device;
    struct fs *fs;
    struct control *control;
    struct share_socket *share_socket;
    struct fuse_session *session;
    struct watchdog watchdog;
    struct cache *cache;
    struct workers *workers;
    struct saver *saver; /* NULL without --image */

    atomic_bool
        copies_write_backs; /* the kernel: a page then counts as written before it is sent */
    pthread_mutex_t handles_lock;
    struct handle *handles; /* open files, so that those still open at the end can be freed */
    _Atomic uint64_t handle_count, next_handles_warning;
};

/* An open regular file. */
struct handle {
    struct handle *previous, *next;
    struct inode *inode;
    uint64_t ino;
    int flags;   /* of open */
    bool direct; /* all its reads and writes bypass the page cache, and it has no shared mapping */
    atomic_bool written;
    struct stream_reader reader;
    struct cached_file *file;
    uint64_t read_end, run_bytes; /* of reads into the page cache that came in order; its lock */

    /* Of an open that waits for drops; see cache_finish_open(). */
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

/* The daemon never sees an mmap, so this is all that it knows. */
static inline bool handle_maps_for_writing(const struct handle *handle)
{
    return (handle->flags & O_ACCMODE) == O_RDWR && !handle->direct;
}

/* Lets all the pieces of large O_DIRECT calls come at once. */
#define MAX_BACKGROUND 256

/* Only this daemon changes the filesystem, and it tells the kernel of its own changes. */
#define ATTR_TIMEOUT 86400.0

/* session.c */

/* Whether /dev/fuse can be opened. */
int session_probe(struct error *error);

/* Checks what can be checked before the device's memory is taken, and sets `mountpoint`. */
int session_prepare(struct daemon *daemon, struct error *error);
int session_mount(struct daemon *daemon, struct error *error);

/* With the workers running: waits for the mount to answer, and tunes it. */
int session_confirm(struct daemon *daemon, struct error *error);
void session_end(struct daemon *daemon);

/*
 * Have the kernel drop a range of a file's pages, or a name. They may wait for requests, so call
 * them with no lock, and only while workers are left to answer those. They fail, harmlessly, if the
 * kernel has nothing to drop.
 */
void session_invalidate_pages(struct daemon *daemon, uint64_t ino, uint64_t offset,
                              uint64_t length);
void session_invalidate_name(struct daemon *daemon, uint64_t directory, const char *name);

/* Puts bytes into a file's pages, and may wait likewise. Returns whether it did. */
bool session_fill_pages(struct daemon *daemon, uint64_t ino, uint64_t offset, void *data,
                        size_t length);

/* workers.c */

int workers_start(struct daemon *daemon, struct error *error);

/* Becomes readable once the filesystem is unmounted. */
int workers_end_fd(const struct workers *workers);
bool workers_ended(const struct workers *workers);
void workers_stop(struct workers *workers);

/*
 * Workers receive requests in the kernel's order, but any may then fall behind. Where that matters
 * (see wire_request.ordered), the handler first records its request and then notes its arrival,
 * with no wait before that. The second function returns once all such requests that other workers
 * have received so far are noted. A worker notes its own before it calls that.
 */
void workers_mark_recorded(void);
void workers_await_recorded(struct workers *workers);

/* The same, after a moment at which the kernel had no request waiting. Not for a worker. */
void workers_await_backlog(struct workers *workers);

/* The buffer that this thread's request arrived in. WRITE's payload starts at its `data`. */
struct staging *workers_staging(void);
