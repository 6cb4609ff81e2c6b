/*
 * A sink is the output file of a job: the request's `output`. If that is on this volume, the sink
 * writes to a file that has no name until sink_commit(). Otherwise the sink streams: it sends the
 * bytes to vramctl, which writes the file as the user.
 *
 * Failures are negative errnos, explained in `job->failure`.
 */
#pragma once

#include <limits.h>

#include "job/job.h"
#include "os/newfile.h"

struct sink {
    struct job *job;
    uint64_t size; /* bytes written so far */

    /* Private. */
    struct inode *dir, *inode; /* NULL if the sink streams */
    char name[FS_NAME_MAX + 1];
    struct buf pending;    /* streamed bytes that wait for sink_flush() */
    uint64_t preallocated; /* the file has been extended to at most this size */
    struct newfile *file;  /* if set, the stream goes to this host file and not to vramctl */
};

/*
 * The new file gets `mode`, narrowed by the umask and by the mode of any file that it will replace.
 * Call sink_close() whether or not this succeeds.
 */
int sink_open(struct sink *sink, struct job *job, mode_t mode);

/*
 * An alternative to sink_open(): a sink that always streams, to a host file that the daemon has
 * opened or, if `file` is NULL, to vramctl.
 */
static inline struct sink sink_on_host(struct job *job, struct newfile *file)
{
    return (struct sink){.job = job, .file = file};
}

/*
 * Append bytes from host memory or from a device address. Both may wait for space on the volume, so
 * a caller that holds a workspace must call workspace_allow_moves() first. Device bytes are read in
 * queue order, so whatever is queued afterwards may overwrite them.
 */
int sink_write(struct sink *sink, const void *data, size_t length);
int sink_copy(struct sink *sink, uint64_t address, uint64_t length);

/*
 * For a kernel that writes straight into the file. sink_preallocate() tries to give the file space
 * for `bytes` more, and may wait as sink_write() does. With a workspace held, sink_extent() then
 * returns the device range for the next bytes: at most `most` of them, and possibly none. The
 * caller adds to `size` what the kernel wrote.
 */
int sink_preallocate(struct sink *sink, uint64_t bytes);
struct device_range sink_extent(const struct sink *sink, uint64_t most);

/*
 * Sends what has been streamed so far, which piles up in host memory until then. Call it after each
 * round, with no workspace held, since it waits for the reader. Fails if the job is stopped.
 */
int sink_flush(struct sink *sink);

/* Gives the file its name, replacing any other of that name. No workspace may be held. */
int sink_commit(struct sink *sink);

/* Frees the sink, and discards a file that was not committed. */
void sink_close(struct sink *sink);

/* A cancel check that makes a call into fs/ give up once the job is stopped. */
struct fs_cancel_check job_cancel_check(struct job *job);
