#include "store/stream.h"

#include <errno.h>
#include <lz4.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/trace.h"
#include "store/internal.h"

#define STREAM_COUNT 12
#define BLOCK_BYTES STAGING_BYTES /* so a read touches at most two */
#define STREAM_BLOCKS 3

/* Up to this size, fetching a blob and decompressing it on the host is quicker than a launch. */
#define LONE_READ_BYTES (16 * KIB)

#define STREAK_NEEDED 2
#define STREAK_PENALTY 64            /* reads without read-ahead, after failing to get a stream */
#define IDLE_TIME (50 * MILLISECOND) /* after which another descriptor may take a stream over */

struct block {
    char *data;
    uint64_t number; /* its index in the file plus one; 0 if the block holds nothing */
    struct device_wait wait;
};

struct stream {
    pthread_mutex_t lock; /* held from stream_begin() to stream_end(); guards all other fields */
    const struct stream_reader *reader;
    uint64_t version;
    _Atomic uint64_t last_used;
    struct block blocks[STREAM_BLOCKS];
};

struct streams {
    struct stream list[STREAM_COUNT];
};

struct streams *streams_create(struct device *device)
{
    char *memory = device_pin(device, BLOCK_BYTES * STREAM_COUNT * STREAM_BLOCKS);
    struct streams *streams = memory ? calloc(1, sizeof *streams) : NULL;
    for (size_t i = 0; streams && i < STREAM_COUNT; i++) {
        pthread_mutex_init(&streams->list[i].lock, NULL);
        for (size_t j = 0; j < STREAM_BLOCKS; j++, memory += BLOCK_BYTES)
            streams->list[i].blocks[j].data = memory;
    }
    return streams;
}

void streams_destroy(struct streams *streams)
{
    free(streams);
}

static void forget_blocks(struct stream *stream)
{
    for (size_t i = 0; i < STREAM_BLOCKS; i++)
        stream->blocks[i].number = 0;
}

static struct stream *adopt_idle_stream(struct streams *streams, struct stream_reader *reader,
                                        const struct store_file *file)
{
    uint64_t now = clock_now();
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        struct stream *stream = &streams->list[i];
        if (stream->last_used + IDLE_TIME > now || pthread_mutex_trylock(&stream->lock))
            continue;
        forget_blocks(stream);
        stream->reader = reader;
        stream->version = file->version;
        stream->last_used = now;
        reader->stream = stream;
        return stream;
    }
    return NULL;
}

/* The stream may have been taken over since the reader last used it. */
static void disown(struct stream *stream, struct stream_reader *reader)
{
    if (stream->reader == reader) {
        stream->reader = NULL;
        stream->last_used = 0;
    }
    reader->stream = NULL;
}

/*
 * Returns the reader's stream, locked, or NULL. The reader loses its stream if the file has
 * changed, since reading ahead in a file that keeps changing would waste bandwidth.
 */
static struct stream *take_stream(struct streams *streams, struct stream_reader *reader,
                                  const struct store_file *file)
{
    struct stream *stream = reader->stream;
    if (!stream)
        return adopt_idle_stream(streams, reader, file);
    pthread_mutex_lock(&stream->lock);
    if (stream->reader == reader && stream->version == file->version) {
        stream->last_used = clock_now();
        return stream;
    }
    disown(stream, reader);
    pthread_mutex_unlock(&stream->lock);
    return NULL;
}

/* Records the read, and returns whether it continues a long enough sequential run. */
static bool in_order(struct stream_reader *reader, uint64_t offset, uint64_t length)
{
    bool follows = atomic_exchange(&reader->expected, offset + length) == offset;
    int streak = reader->streak;
    if (streak < 0 || (follows && streak < STREAK_NEEDED))
        reader->streak = streak + 1;
    else if (!follows)
        reader->streak = 0;
    return follows && streak >= STREAK_NEEDED;
}

static struct block *fetch_block(struct store *store, const struct store_file *file,
                                 struct stream *stream, uint64_t number)
{
    struct block *block = &stream->blocks[number % STREAM_BLOCKS];
    if (block->number == number + 1)
        return block;
    /*
     * An unused fetch may still be writing to the block, and the CPU is about to zero holes in it.
     */
    device_wait(store->device, &block->wait);
    uint64_t length = min_u64(BLOCK_BYTES, file->size - number * BLOCK_BYTES);
    block->wait = (struct device_wait){0};
    block->number = number + 1;
    store_read(store, file, number * BLOCK_BYTES, block->data, length, &block->wait);
    trace_count(TRACE_FETCH_AHEAD, length);
    return block;
}

static void read_from_stream(struct store *store, const struct store_file *file,
                             struct stream_read *read, uint64_t length)
{
    uint64_t first = read->offset / BLOCK_BYTES, end = read->offset + length;
    for (uint64_t number = first;
         number < first + STREAM_BLOCKS && number * BLOCK_BYTES < file->size; number++) {
        struct block *block = fetch_block(store, file, read->stream, number);
        uint64_t start = number * BLOCK_BYTES;
        uint64_t from = max_u64(start, read->offset), to = min_u64(start + BLOCK_BYTES, end);
        if (from < to) {
            read->waits[read->part_count] = &block->wait;
            read->parts[read->part_count++] =
                (struct iovec){block->data + (from - start), to - from};
        }
    }
    trace_count(TRACE_READ_AHEAD_HIT, length);
}

void stream_begin(struct store *store, const struct store_file *file, struct stream_read *read)
{
    uint64_t length = min_u64(read->length, sub_or_zero(file->size, read->offset));
    if (!length)
        return;
    /*
     * A block fails as a whole, so once anything is poisoned, each read fetches only its own bytes.
     */
    if (read->reader && !device_poison_epoch(store->device) &&
        in_order(read->reader, read->offset, length)) {
        read->stream = take_stream(store->streams, read->reader, file);
        if (read->stream) {
            read_from_stream(store, file, read, length);
            return;
        }
        read->reader->streak = -STREAK_PENALTY;
    }
    char *bytes = read->buffer;
    if (store->reduction && read->full_size_buffer && length <= LONE_READ_BYTES)
        read->blob_bytes = store_read_blob(store, file, read->offset, length, bytes + CHUNK_BYTES,
                                           &read->own_wait);
    if (read->blob_bytes)
        bytes += read->offset % CHUNK_BYTES;
    else
        store_read(store, file, read->offset, bytes, length, &read->own_wait);
    read->waits[0] = &read->own_wait;
    read->parts[read->part_count++] = (struct iovec){bytes, length};
}

static int decompress_here(const struct stream_read *read)
{
    char *chunk = read->buffer;
    int wanted = (int)(read->offset % CHUNK_BYTES + read->parts[0].iov_len);
    trace_count(TRACE_READ_DECOMPRESSED_ON_HOST, read->parts[0].iov_len);
    int got = LZ4_decompress_safe_partial(chunk + CHUNK_BYTES, chunk, (int)read->blob_bytes, wanted,
                                          CHUNK_BYTES);
    return got < wanted ? -EIO : 0;
}

ssize_t stream_wait(struct store *store, struct stream_read *read)
{
    size_t length = 0;
    int status = 0;
    for (int i = 0; i < read->part_count; i++) {
        status = device_wait(store->device, read->waits[i]) ? -EIO : status;
        length += read->parts[i].iov_len;
    }
    if (!status && read->blob_bytes)
        status = decompress_here(read);
    if (status && read->stream)
        forget_blocks(read->stream);
    return status ? status : (ssize_t)length;
}

void stream_end(struct stream_read *read)
{
    if (read->stream)
        pthread_mutex_unlock(&read->stream->lock);
}

void stream_reader_close(struct stream_reader *reader)
{
    struct stream *stream = reader->stream;
    if (!stream)
        return;
    pthread_mutex_lock(&stream->lock);
    disown(stream, reader);
    pthread_mutex_unlock(&stream->lock);
}
