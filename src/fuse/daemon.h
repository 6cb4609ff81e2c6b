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
#include "fuse/watchdog.h"

struct daemon {
    atomic_bool stopping; /* READs into the page cache are refused; see ops_write_back_mappings() */
    struct options *options;
    char *mountpoint; /* absolute */
    dev_t volume;     /* the mount's device number, once the mount has answered a stat */
    struct device *device;
    struct fs *fs;
    struct control *control;
    struct share_socket *share_socket;
    struct fuse_session *session;
    struct watchdog watchdog;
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

/* session.c */

/* Returns 0 if /dev/fuse can be opened, and otherwise a negative errno. */
int session_probe(struct error *error);

/*
 * Checks the mount point and /dev/fuse, so that a mount that cannot succeed fails before the
 * device's memory is taken. Sets `daemon->mountpoint`.
 */
int session_prepare(struct daemon *daemon, struct error *error);
int session_mount(struct daemon *daemon, struct error *error);

/* Waits for the mount to answer a stat, and tunes its read-ahead. The workers must be running. */
int session_confirm(struct daemon *daemon, struct error *error);

/* Unmounts, unless the mount point now holds another mount, and destroys the session. */
void session_end(struct daemon *daemon);

/*
 * These make the kernel invalidate a range of a file's cached pages, or a cached name. The kernel
 * may first wait for the replies to other requests, so call them with no lock held, and only while
 * workers are free to serve those. They fail, harmlessly, if the kernel has nothing cached.
 */
void session_invalidate_pages(struct daemon *daemon, uint64_t ino, uint64_t offset,
                              uint64_t length);
void session_invalidate_name(struct daemon *daemon, uint64_t directory, const char *name);

/*
 * Stores bytes in a file's cached pages, and returns whether that succeeded. It may wait in the
 * same way as session_invalidate_pages().
 */
bool session_fill_pages(struct daemon *daemon, uint64_t ino, uint64_t offset, void *data,
                        size_t length);

/* workers.c */

int workers_start(struct daemon *daemon, struct error *error);

/* Returns a descriptor that becomes readable when the workers end, as they do after an unmount. */
int workers_end_fd(const struct workers *workers);
bool workers_ended(const struct workers *workers);
void workers_stop(struct workers *workers);

/*
 * Workers receive requests in the kernel's order, but any worker may then fall behind the others.
 * For the requests whose order matters (see `ordered` in struct wire_request), the handler first
 * records the request in the page cache's state and then calls workers_mark_recorded(). Until then
 * it must wait for nothing but the cache's lock. Other requests are marked when they are received.
 *
 * workers_await_recorded() returns once every request that a worker has received so far is marked.
 * A worker must mark its own request before it calls this, or it would wait for itself.
 */
void workers_mark_recorded(void);
void workers_await_recorded(struct workers *workers);

/*
 * Waits until the kernel has no request left to deliver, and then calls workers_await_recorded(). A
 * worker must not call this.
 */
void workers_await_backlog(struct workers *workers);

/* The buffer that this thread's request arrived in. WRITE's payload starts at its `data`. */
struct staging *workers_staging(void);
