#include "job/pipe.h"

#include <errno.h>
#include <string.h>

void pipe_init(struct pipe *pipe)
{
    *pipe = (struct pipe){0};
    pthread_mutex_init(&pipe->lock, NULL);
    sync_cond_init(&pipe->room);
}

void pipe_destroy(struct pipe *pipe)
{
    buf_free(&pipe->data);
    buf_free(&pipe->parked);
    pthread_cond_destroy(&pipe->room);
    pthread_mutex_destroy(&pipe->lock);
}

/* Helpers: the caller holds the lock */

static size_t unread(const struct pipe *pipe)
{
    return pipe->data.length - pipe->start;
}

static bool readable(const struct pipe *pipe)
{
    return pipe->finished || (unread(pipe) && !pipe->keeps_bytes);
}

static void answer(struct pipe *pipe, struct pipe_read read)
{
    size_t start = pipe->keeps_bytes ? min_u64(read.offset, pipe->data.length) : pipe->start;
    size_t length = min_u64(read.size, pipe->data.length - start);
    read.reply(read.request, buf_string(&pipe->data) + start,
               length ? (ssize_t)length : pipe->end_status);
    if (pipe->keeps_bytes || !length)
        return;
    pipe->start += length;
    pipe->last_offset = read.offset;
    pipe->last_length = length;
    if (unread(pipe) < PIPE_BYTES)
        pthread_cond_signal(&pipe->room);
}

/*
 * Lets a reader seek back into the last reply. A shell's `read` does that: it reads a block, and
 * then seeks to the end of the first line.
 */
static void take_back(struct pipe *pipe, uint64_t offset)
{
    if (offset <= pipe->last_offset || offset - pipe->last_offset >= pipe->last_length)
        return;
    size_t used = offset - pipe->last_offset;
    pipe->start -= pipe->last_length - used;
    pipe->last_length = used;
}

static struct pipe_read unpark(struct pipe *pipe, size_t index)
{
    struct pipe_read *reads = BUF_ITEMS(&pipe->parked, struct pipe_read), read = reads[index];
    size_t after = BUF_COUNT(&pipe->parked, struct pipe_read) - index - 1;
    memmove(reads + index, reads + index + 1, after * sizeof read);
    buf_truncate(&pipe->parked, pipe->parked.length - sizeof read);
    return read;
}

static void answer_parked(struct pipe *pipe)
{
    while (pipe->parked.length && readable(pipe))
        answer(pipe, unpark(pipe, 0));
}

static int append(struct pipe *pipe, const struct buf *first, const struct buf *second)
{
    size_t kept = pipe->last_length + unread(pipe), spent = pipe->start - pipe->last_length;
    if (spent && spent >= kept) {
        memmove(pipe->data.data, pipe->data.data + spent, kept);
        buf_truncate(&pipe->data, kept);
        pipe->start = pipe->last_length;
    }
    char *room = first->failed || second->failed
                     ? NULL
                     : buf_extend(&pipe->data, first->length + second->length);
    if (!room)
        return -ENOMEM;
    memcpy(room, buf_string(first), first->length);
    memcpy(room + first->length, buf_string(second), second->length);
    return 0;
}

static void set_stop(struct pipe *pipe, int reason)
{
    if (!pipe->stop)
        pipe->stop = reason;
    pthread_cond_signal(&pipe->room);
}

static int await_room(struct pipe *pipe)
{
    while (!pipe->stop && !pipe->keeps_bytes && unread(pipe) >= PIPE_BYTES) {
        if (!pipe->deadline)
            pthread_cond_wait(&pipe->room, &pipe->lock);
        else if (!sync_cond_wait_until(&pipe->room, &pipe->lock, pipe->deadline) && pipe->deadline)
            set_stop(pipe, -ETIMEDOUT);
    }
    return pipe->stop;
}

/* The writer's side */

int pipe_write(struct pipe *pipe, const struct buf *first, const struct buf *second)
{
    pthread_mutex_lock(&pipe->lock);
    int status = await_room(pipe);
    if (!status)
        status = append(pipe, first, second);
    answer_parked(pipe);
    pthread_mutex_unlock(&pipe->lock);
    return status;
}

void pipe_finish(struct pipe *pipe, const struct buf *bytes)
{
    pthread_mutex_lock(&pipe->lock);
    pipe->end_status = append(pipe, bytes, &(struct buf){0});
    pipe->finished = true;
    answer_parked(pipe);
    pthread_mutex_unlock(&pipe->lock);
}

void pipe_discard(struct pipe *pipe)
{
    pthread_mutex_lock(&pipe->lock);
    buf_free(&pipe->data);
    pthread_mutex_unlock(&pipe->lock);
}

/* The reader's side */

size_t pipe_kept_bytes(struct pipe *pipe)
{
    pthread_mutex_lock(&pipe->lock);
    size_t length = pipe->finished ? pipe->data.length : 0;
    pthread_mutex_unlock(&pipe->lock);
    return length;
}

void pipe_stop(struct pipe *pipe, int reason)
{
    pthread_mutex_lock(&pipe->lock);
    set_stop(pipe, reason);
    pthread_mutex_unlock(&pipe->lock);
}

void pipe_set_deadline(struct pipe *pipe, uint64_t deadline)
{
    pthread_mutex_lock(&pipe->lock);
    pipe->deadline = deadline;
    pthread_cond_signal(&pipe->room);
    pthread_mutex_unlock(&pipe->lock);
}

void pipe_read(struct pipe *pipe, struct pipe_read read)
{
    pthread_mutex_lock(&pipe->lock);
    take_back(pipe, read.offset);
    if (readable(pipe))
        answer(pipe, read);
    else if (read.interrupted && read.interrupted(read.request))
        read.reply(read.request, NULL, -EINTR);
    else if (!BUF_PUSH(&pipe->parked, read))
        read.reply(read.request, NULL, -ENOMEM);
    pthread_mutex_unlock(&pipe->lock);
}

void pipe_interrupt(struct pipe *pipe, void *request)
{
    pthread_mutex_lock(&pipe->lock);
    for (size_t i = BUF_COUNT(&pipe->parked, struct pipe_read); i-- > 0;)
        if (BUF_ITEMS(&pipe->parked, struct pipe_read)[i].request == request)
            unpark(pipe, i).reply(request, NULL, -EINTR);
    pthread_mutex_unlock(&pipe->lock);
}

void pipe_cancel(struct pipe *pipe)
{
    pthread_mutex_lock(&pipe->lock);
    set_stop(pipe, -ECANCELED);
    while (pipe->parked.length) {
        struct pipe_read read = unpark(pipe, 0);
        read.reply(read.request, NULL, -ECANCELED);
    }
    pthread_mutex_unlock(&pipe->lock);
}
