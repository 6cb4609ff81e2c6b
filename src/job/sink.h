/*
 * The file that a job makes: the request's `output`. On the volume it has no name until it is
 * committed. Anywhere else it streams to vramctl, which writes it as the user.
 *
 * A failure is explained in `job->failure`.
 */
#pragma once

#include <limits.h>

#include "base/newfile.h"
#include "job/job.h"

struct sink {
    struct job *job;
    uint64_t size; /* so far */

    /* Private. */
    struct inode *dir, *inode; /* NULL if it streams */
    char name[FS_NAME_MAX + 1];
    struct buf pending;
    uint64_t preallocated; /* the file may be this long */
    struct newfile *file;  /* takes the stream in place of vramctl */
};

/* The umask and the mode of a file that it will replace both narrow `mode`. Call sink_close()
 * whether or not this succeeds. */
int sink_open(struct sink *sink, struct job *job, mode_t mode);

/* In place of that: one that streams, to a file that the daemon has opened or else to vramctl. */
static inline struct sink sink_on_host(struct job *job, struct newfile *file)
{
    return (struct sink){.job = job, .file = file};
}

/*
 * These add bytes from the host and from the device, and may wait for room: a workspace may be
 * held, but only after workspace_allow_moves(). The device's bytes are taken in the queue's order,
 * so they may be overwritten by whatever is queued next.
 */
int sink_write(struct sink *sink, const void *data, size_t length);
int sink_copy(struct sink *sink, uint64_t address, uint64_t length);

/*
 * For a kernel that writes straight into the file. sink_preallocate(), like the two above, tries to
 * give the file room for that many more bytes. With a workspace, sink_extent() then says where up
 * to that many would go; they may be none. Add to `size` what the kernel makes.
 */
int sink_preallocate(struct sink *sink, uint64_t bytes);
struct device_range sink_extent(const struct sink *sink, uint64_t most);

/*
 * Call it after each round, with no workspace held: what streams piles up in host memory until
 * then, and this waits for the reader. Fails if the job is stopped.
 */
int sink_flush(struct sink *sink);

/* Puts the file under its name, in place of any other. No workspace may be held. */
int sink_commit(struct sink *sink);

/* What was not committed is gone. */
void sink_close(struct sink *sink);

/* Lets a job's change to a file be given up when the job is stopped. */
struct fs_cancel_check job_cancel_check(struct job *job);
