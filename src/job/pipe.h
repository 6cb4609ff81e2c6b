/*
 * The bounded queue of bytes between a job and whoever reads its answer. A read that finds no bytes
 * does not block: it is parked, and the thread that next writes answers it. Thread-safe.
 *
 * With `keeps_bytes`, as for a background job, the pipe acts as a file instead: the writer never
 * waits, and reads are parked until the pipe is finished and then honour their offsets.
 */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/sync.h"

/* A writer waits while this much is unread. */
#define PIPE_BYTES MIB

struct pipe_read {
    /* Identifies the read, to the callbacks below and to pipe_interrupt(). */
    void *request;
    size_t size;

    /* Called exactly once, under the pipe's lock. `length` is 0 at the end, or a negative errno. */
    void (*reply)(void *request, const void *data, ssize_t length);

    /*
     * Optional: whether the read has been interrupted already. It is asked just before parking,
     * under the lock that pipe_interrupt() takes, so that no interrupt is missed.
     */
    bool (*interrupted)(void *request);

    /*
     * Without `keeps_bytes` the offset is ignored, unless it points back into the last reply: the
     * bytes from there on are then given again.
     */
    uint64_t offset;
};

struct pipe {
    _Atomic int stop; /* why the writer should give up: a negative errno, or 0 */
    bool keeps_bytes; /* set before the first use */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t room;
    struct buf data;
    size_t start;         /* where the unread part of `data` starts */
    uint64_t last_offset; /* the offset of the last read that got bytes */
    size_t last_length; /* how many bytes that read got; they stay in `data`, just before `start` */
    struct buf parked;  /* of struct pipe_read, oldest first */
    uint64_t deadline;
    bool finished;
    int end_status; /* what reads give after the last byte */
};

void pipe_init(struct pipe *pipe);
void pipe_destroy(struct pipe *pipe);

/*
 * Waits for room and then adds all of `first` and `second`. Fails with `stop` or -ENOMEM, having
 * added nothing.
 */
int pipe_write(struct pipe *pipe, const struct buf *first, const struct buf *second);

/* Adds the last bytes without waiting. If `bytes->failed`, the answer ends in -ENOMEM. */
void pipe_finish(struct pipe *pipe, const struct buf *bytes);

/* Sets `stop`, unless it is set already, and wakes the writer. */
void pipe_stop(struct pipe *pipe, int reason);

/* A writer that waits for room past `deadline`, a clock_now(), gets -ETIMEDOUT. 0 means never. */
void pipe_set_deadline(struct pipe *pipe, uint64_t deadline);

/* Only with `keeps_bytes`: frees all that has been written so far. */
void pipe_discard(struct pipe *pipe);
/* Only with `keeps_bytes`: the size of the answer, or 0 until the pipe is finished. */
size_t pipe_kept_bytes(struct pipe *pipe);

/* Answers the read at once if it can, and otherwise parks it. */
void pipe_read(struct pipe *pipe, struct pipe_read read);

/* Answers the read with -EINTR if it is parked in this pipe. */
void pipe_interrupt(struct pipe *pipe, void *request);

/* Stops the writer and answers all parked reads, both with -ECANCELED. */
void pipe_cancel(struct pipe *pipe);
