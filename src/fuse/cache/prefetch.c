/*
 * Filling the page cache ahead of a program that reads a large file in order. With the kernel's
 * read-ahead the program allocates every page itself, which takes it as long as copying them out.
 *
 * The daemon hears nothing of reads that the page cache serves. So it leaves the first page of each
 * segment unfilled, and the READ for that page tells it how far the program has come.
 *
 * Like eviction from the log, prefetching happens only while a file has no writer, and an open of
 * the file waits for it.
 */
#include "base/clock.h"
#include "base/trace.h"
#include "fuse/cache/internal.h"

#define SEGMENT_BYTES (4 * MIB)
#define LEAST_RUN_BYTES (16 * MIB) /* read in order before anything is fetched ahead */
#define AHEAD_BYTES (16 * MIB)
#define IDLE_TIME (100 * MILLISECOND) /* after which another file may take a stream over */

/* Returns the handle's own stream, or else a free or idle one, or else NULL. */
static struct prefetch_stream *find_stream(struct cache *cache, const struct handle *handle,
                                           uint64_t now)
{
    struct prefetch_stream *idle = NULL;
    for (struct prefetch_stream *stream = cache->streams;
         stream < cache->streams + PREFETCH_STREAMS; stream++) {
        if (stream->handle == handle)
            return stream;
        if (!stream->handle || stream->used + IDLE_TIME < now)
            idle = stream;
    }
    return idle;
}

void cache_end_prefetch(struct cache *cache, const struct handle *handle)
{
    for (size_t i = 0; i < PREFETCH_STREAMS; i++)
        if (cache->streams[i].handle == handle)
            cache->streams[i] = (struct prefetch_stream){0};
}

void cache_follow_reader(struct cache *cache, struct handle *handle, struct byte_range read)
{
    /*
     * A read within a segment of the last one still counts as in order: workers take the kernel's
     * read-ahead a little out of order, and the kernel sends no READ for pages that are cached.
     */
    if (read.start + SEGMENT_BYTES < handle->read_end ||
        read.start > handle->read_end + SEGMENT_BYTES) {
        handle->read_end = handle->run_bytes = 0;
        cache_end_prefetch(cache, handle);
    }
    handle->read_end = max_u64(handle->read_end, read.end);
    handle->run_bytes += read.end - read.start;
    if (handle->run_bytes < LEAST_RUN_BYTES || handle->file->writers)
        return;

    uint64_t now = clock_now(), next_segment = round_up(handle->read_end, SEGMENT_BYTES);
    struct prefetch_stream *stream = find_stream(cache, handle, now);
    if (!stream)
        return;
    if (stream->handle != handle || stream->wanted.start < handle->read_end)
        stream->wanted.start = next_segment + SEGMENT_BYTES;
    stream->wanted.end = next_segment + AHEAD_BYTES;
    stream->handle = handle;
    stream->used = now;
    pthread_cond_signal(&cache->work);
}

/* Call without the cache's lock. Returns false at the end of the file, and after an error. */
static bool fill_pages(struct daemon *daemon, struct inode *inode, struct byte_range range,
                       char *buffer)
{
    struct device_wait wait = {0};
    uint64_t length = fs_read_to(daemon->fs, inode, range.start, (struct store_target){buffer, 0},
                                 range.end - range.start, false, &wait);
    if (device_wait(daemon->device, &wait) || !length)
        return false;
    trace_count(TRACE_CACHE_PREFETCH, length);
    return session_fill_pages(daemon, fs_ino(inode), range.start, buffer, length);
}

static bool has_work(const struct prefetch_stream *stream)
{
    return stream->handle && !stream->handle->file->writers &&
           stream->wanted.start < stream->wanted.end;
}

bool cache_prefetch(struct cache *cache, char *buffer)
{
    struct prefetch_stream *stream = cache->streams;
    while (stream < cache->streams + PREFETCH_STREAMS && !has_work(stream))
        stream++;
    if (stream == cache->streams + PREFETCH_STREAMS)
        return false;
    struct handle *handle = stream->handle;
    struct inode *inode = handle->inode;
    struct byte_range range = {stream->wanted.start, stream->wanted.start + PREFETCH_BYTES};
    range.start += range.start % SEGMENT_BYTES ? 0 : PAGE_BYTES;
    stream->wanted.start = range.end;
    if (has_work(stream))
        pthread_cond_signal(&cache->work);

    struct page_task task = {.ino = handle->ino, .is_prefetch = true};
    cache_note_fill(cache, handle->file, range, range.end);
    cache_begin_task(cache, &task);
    fs_hold(inode);
    pthread_mutex_unlock(&cache->lock);
    bool filled = fill_pages(cache->daemon, inode, range, buffer);
    fs_forget(cache->daemon->fs, inode, 1);
    pthread_mutex_lock(&cache->lock);
    if (!filled && stream->handle == handle)
        stream->wanted.end = 0;
    cache_end_task(cache, &task);
    return true;
}
