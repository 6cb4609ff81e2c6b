#include "image/lz4_reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <xxhash.h>

#include "base/sync.h"
#include "image/lz4_frame.h"

#define MAX_THREADS 4
#define BATCHES (MAX_THREADS + 2)

struct batch {
    bool ready; /* under the lock; until it is set, the other fields belong to the filling thread */
    bool last;
    int result; /* the bytes in `plain`, or a negative errno */
    struct error error;
    char plain[LZ4_SPAN_BYTES], compressed[LZ4_SPAN_COMPRESSED_BYTES];
};

struct lz4_reader {
    XXH32_state_t *sum;
    pthread_t threads[MAX_THREADS];
    size_t thread_count;
    struct batch *lent; /* the batch whose bytes the caller is using */

    pthread_mutex_t lock;
    pthread_cond_t moved;
    struct lz4_frame frame;
    /* How many batches the threads have begun, and the caller has finished with. */
    uint64_t begun, used;
    bool ended; /* no more are to be begun */
    struct batch batches[BATCHES];
};

/* The caller holds the lock, which is released during the decompression. */
static void fill_batch(struct lz4_reader *reader)
{
    struct batch *batch = &reader->batches[reader->begun++ % BATCHES];
    struct lz4_span span;
    batch->result = lz4_frame_advance(&reader->frame, &span, &batch->error);
    batch->last = reader->ended = batch->result || span.last;
    pthread_mutex_unlock(&reader->lock);
    if (!batch->result)
        batch->result = lz4_frame_decompress(&reader->frame, span, batch->compressed, batch->plain,
                                             &batch->error);
    pthread_mutex_lock(&reader->lock);
    batch->ready = true;
    pthread_cond_broadcast(&reader->moved);
}

static void *work(void *argument)
{
    struct lz4_reader *reader = argument;
    pthread_mutex_lock(&reader->lock);
    while (!reader->ended) {
        if (reader->begun - reader->used < BATCHES)
            fill_batch(reader);
        else
            pthread_cond_wait(&reader->moved, &reader->lock);
    }
    pthread_mutex_unlock(&reader->lock);
    return NULL;
}

int lz4_reader_open(int fd, uint64_t size, struct lz4_reader **out, struct error *error)
{
    /* Not malloc(), which might keep these 48 MiB for as long as the mount lasts. */
    struct lz4_reader *reader =
        mmap(NULL, sizeof *reader, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *out = reader == MAP_FAILED ? NULL : reader;
    if (reader == MAP_FAILED)
        return error_no_memory(error);
    pthread_mutex_init(&reader->lock, NULL);
    pthread_cond_init(&reader->moved, NULL);
    reader->sum = XXH32_createState();
    if (!reader->sum)
        return error_no_memory(error);
    XXH32_reset(reader->sum, 0);
    int status = lz4_frame_open(&reader->frame, fd, size, error);
    while (!status && reader->thread_count < clamp_u64(sync_cpu_count(), 1, MAX_THREADS)) {
        int code = pthread_create(&reader->threads[reader->thread_count], NULL, work, reader);
        if (code)
            return error_set(error, -code, "cannot start a thread: %s", strerror(code));
        reader->thread_count++;
    }
    return status;
}

static void borrow_next(struct lz4_reader *reader)
{
    pthread_mutex_lock(&reader->lock);
    if (reader->lent) {
        reader->lent->ready = false;
        reader->used++;
        pthread_cond_broadcast(&reader->moved);
    }
    reader->lent = &reader->batches[reader->used % BATCHES];
    while (!reader->lent->ready)
        pthread_cond_wait(&reader->moved, &reader->lock);
    pthread_mutex_unlock(&reader->lock);
}

ssize_t lz4_reader_next(struct lz4_reader *reader, const char **data, struct error *error)
{
    const struct lz4_frame *frame = &reader->frame;
    while (!reader->lent || !reader->lent->last) {
        borrow_next(reader);
        const struct batch *batch = reader->lent;
        *data = batch->plain;
        if (batch->result < 0)
            *error = batch->error;
        else if (frame->content_sum)
            XXH32_update(reader->sum, batch->plain, (size_t)batch->result);
        if (batch->result)
            return batch->result;
    }
    if (frame->content_sum && XXH32_digest(reader->sum) != frame->stated_sum)
        return error_set(error, -EBADMSG, "its contents have a wrong checksum");
    if (!frame->content_sum && frame->order_sum != frame->stated_sum)
        return error_set(error, -EBADMSG, "some block is out of place, or from another file");
    return 0;
}

void lz4_reader_close(struct lz4_reader *reader)
{
    if (!reader)
        return;
    pthread_mutex_lock(&reader->lock);
    reader->ended = true;
    pthread_cond_broadcast(&reader->moved);
    pthread_mutex_unlock(&reader->lock);
    for (size_t i = 0; i < reader->thread_count; i++)
        pthread_join(reader->threads[i], NULL);
    lz4_frame_close(&reader->frame);
    XXH32_freeState(reader->sum);
    pthread_cond_destroy(&reader->moved);
    pthread_mutex_destroy(&reader->lock);
    munmap(reader, sizeof *reader);
}
