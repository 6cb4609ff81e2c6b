/* What the files of the daemon share. */
#pragma once

#define FUSE_USE_VERSION 312
#include <fuse_lowlevel.h>
#if FUSE_VERSION < FUSE_MAKE_VERSION(3, 14)
#error "vramfs needs libfuse 3.14 or later; PKG_CONFIG_PATH can name a newer one"
#endif

#include "control/control.h"
#include "daemon/options.h"
#include "daemon/watchdog.h"
#include "util/table.h"

struct daemon {
    const struct options *options;
    char *mountpoint; /* absolute */
    dev_t volume;     /* its device number, once the mount has answered */
    struct device *device;
    struct fs *fs;
    struct control *control;
    struct door *door;
    struct fuse_session *session;
    struct watchdog watchdog;
    struct cache *cache;
    struct workers *workers;
    struct saver *saver; /* NULL without --image */

    pthread_mutex_t handles_lock;
    struct handle *handles; /* open files, so that those still open at the end can be freed */
    _Atomic uint64_t handle_count, next_handles_warning;
};

/* An open regular file. */
struct handle {
    struct table_link link; /* for cache.c */
    struct handle *previous, *next;
    struct handle *older, *newer; /* for cache.c: a ring of the file's mappable handles */
    struct inode *inode;
    uint64_t ino;
    int flags;            /* of open */
    bool direct;          /* reads and writes pass the page cache by */
    uint64_t spared_end;  /* for cache.c: pages before this were not evicted because of it */
    bool pages_refused;   /* for cache.c: the page cache has stores that the file lacks */
    uint64_t events_seen; /* for cache.c: their count at its opening, or its last write */
    atomic_bool written;
    struct stream_reader reader;
};

/* Among those flags: the kernel's __FMODE_EXEC, which it passes on. */
#define OPEN_FOR_EXEC 040

/* Lets all the pieces of large O_DIRECT calls come at once. */
#define MAX_BACKGROUND 256

/* Only this daemon changes the filesystem, and it tells the kernel of its own changes. */
#define ATTR_TIMEOUT 86400.0

/* run.c */

/* Mounts, calls `ready`, serves until unmounted or told to stop, and cleans up. */
int daemon_run(const struct options *options, bool (*ready)(void), struct error *error);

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
 * them on no worker and with no lock. They fail, harmlessly, if the kernel has nothing to drop.
 */
void session_drop_pages(struct daemon *daemon, uint64_t ino, uint64_t offset, uint64_t length);
void session_drop_name(struct daemon *daemon, uint64_t directory, const char *name);

/* workers.c */

int workers_start(struct daemon *daemon, struct error *error);

/* Becomes readable once the filesystem is unmounted. */
int workers_end_fd(const struct workers *workers);
void workers_stop(struct workers *workers);

/* The buffer that this thread's request arrived in. WRITE's payload starts at its `data`. */
struct staging *workers_staging(void);
