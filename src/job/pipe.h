/*
 * The bounded queue of bytes between a job and whoever reads its answer. A read that finds nothing
 * is put aside, and answered by the thread that next writes. Safe from many threads.
 *
 * A pipe that keeps its bytes is a file instead: the writer never waits, and reads wait for the end
 * and then honour their offsets.
 */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/sync.h"

/* A writer waits while this much is unread. */
#define PIPE_BYTES MIB

struct pipe_read {
    void *request;
    size_t size;

    /* Called exactly once, under the pipe's lock, with bytes (none at the end) or an errno. */
    void (*reply)(void *request, const void *data, ssize_t length);

    /* Optional. Asked under the lock that pipe_interrupt() takes, before the read is put aside. */
    bool (*interrupted)(void *request);

    /* Unless the pipe keeps its bytes, this counts only if it points back inside the last reply. */
    uint64_t offset;
};

struct pipe {
    _Atomic int stop; /* why the writer should give up: a negative errno, or 0 */
    bool keeps_bytes; /* set before the first use */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t room;
    struct buf data;
    size_t start;         /* of the unread part */
    uint64_t last_offset; /* the offset of the last read that got bytes */
    size_t last_length;   /* how many it got; they stay before `start` */
    struct buf parked;    /* of struct pipe_read, oldest first */
    uint64_t deadline;
    bool finished;
    int end_status; /* what reads give after the last byte */
};

void pipe_init(struct pipe *pipe);
void pipe_destroy(struct pipe *pipe);

/* Waits for room and then adds all of `bytes`. Adds none if it fails, with `stop` or -ENOMEM. */
int pipe_write(struct pipe *pipe, const struct buf *bytes);

/* Adds the last bytes without waiting. If they are incomplete, the answer ends in -ENOMEM. */
void pipe_finish(struct pipe *pipe, const struct buf *bytes);

/* Sets `stop`, unless it is set, and wakes the writer. */
void pipe_stop(struct pipe *pipe, int reason);

/* Stops the writer with -ETIMEDOUT if it is waiting at that clock_now(); 0 for never. */
void pipe_set_deadline(struct pipe *pipe, uint64_t deadline);

/* For a pipe that keeps its bytes: drops all so far, and tells how many a finished one has. */
void pipe_discard(struct pipe *pipe);
size_t pipe_kept_bytes(struct pipe *pipe);

void pipe_read(struct pipe *pipe, struct pipe_read read);

/* Answers that read with -EINTR if it is waiting here. */
void pipe_interrupt(struct pipe *pipe, void *request);

/* Stops the writer, and answers all waiting reads, with -ECANCELED. */
void pipe_cancel(struct pipe *pipe);
