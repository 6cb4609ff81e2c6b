#include "daemon/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/wire.h"
#include "util/sync.h"
#include "util/trace.h"

#define LARGE_FILE_BYTES (32 * MIB)

/* Once more than this has entered the page cache, the oldest ranges are dropped. */
#define BUDGET_BYTES (128 * MIB)
#define RESUME_BYTES (BUDGET_BYTES - BUDGET_BYTES / 16)
#define PAGE_BYTES (4 * KIB)
#define LOG_RANGES (2 * BUDGET_BYTES / PAGE_BYTES)
#define MAX_RANGE_BYTES (4 * MIB)
#define MERGE_DEPTH 16 /* how many streams at once still get long ranges */

#define OPEN_FOR_EXEC 040 /* the kernel's __FMODE_EXEC, which it passes on */

/* A file's cache state counts its handles that use the cache, and has this flag. */
#define STATE_STALE ((uint64_t)1 << 63) /* a direct write may have outdated cached pages */

struct range {
    uint64_t ino, offset, length;
};

struct waiting_write {
    struct waiting_write *next;
    struct range range;
    fuse_req_t req;
};

/*
 * Dropping pages waits for requests on them, so it is done by a thread of its own that holds no
 * lock meanwhile.
 */
struct cache {
    struct fuse_session *session;
    enum cache_mode mode;
    pthread_t thread;
    bool started;

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t work;
    bool stopped;
    struct waiting_write *writes;
    uint64_t first, end, bytes; /* of the log */
    struct range log[LOG_RANGES];
};

static bool passes_cache_by(const struct cache *cache, struct inode *inode, int flags)
{
    /* The kernel sends the pieces of an O_DIRECT call all at once, but only without direct_io. */
    if (flags & O_DIRECT || cache->mode == CACHE_FULL)
        return false;
    if (cache->mode == CACHE_NONE)
        return true;
    if ((flags & O_ACCMODE) == O_WRONLY) /* beside cached readers, writing through is cheaper */
        return !(*fs_cache_state(inode) & ~STATE_STALE);
    struct stat st;
    fs_stat(inode, &st);
    return wire_maps_direct_files() && !(flags & OPEN_FOR_EXEC) &&
           (uint64_t)st.st_size >= LARGE_FILE_BYTES;
}

static void start_using_cache(struct handle *handle)
{
    if (!handle->uses_cache && !atomic_exchange(&handle->uses_cache, true))
        ++*fs_cache_state(handle->inode);
}

void cache_open(struct cache *cache, struct handle *handle, struct fuse_file_info *info)
{
    bool write_only = (info->flags & O_ACCMODE) == O_WRONLY;
    handle->direct = passes_cache_by(cache, handle->inode, info->flags);
    if (handle->direct)
        wire_allow_parallel_writes();
    else
        start_using_cache(handle);
    bool wipe = *fs_cache_state(handle->inode) & STATE_STALE && !(handle->direct && write_only);
    handle->wiped_cache = wipe && !handle->direct;
    info->direct_io = handle->direct;
    info->keep_cache = !wipe;
}

void cache_close(struct handle *handle)
{
    /* Not at open, when another open could still get ahead of the kernel's wiping. */
    if (handle->wiped_cache)
        *fs_cache_state(handle->inode) &= ~STATE_STALE;
    if (handle->uses_cache)
        --*fs_cache_state(handle->inode);
}

static bool extend_recent(struct cache *cache, struct range range)
{
    for (uint64_t i = cache->end;
         i-- > max_u64(cache->first, sub_or_zero(cache->end, MERGE_DEPTH));) {
        struct range *recent = &cache->log[i % LOG_RANGES];
        uint64_t end = recent->offset + recent->length;
        if (recent->ino == range.ino && recent->offset <= range.offset && range.offset <= end &&
            recent->length < MAX_RANGE_BYTES) {
            uint64_t growth = sub_or_zero(range.offset + range.length, end);
            recent->length += growth;
            cache->bytes += growth;
            return true;
        }
    }
    return false;
}

void cache_note_fill(struct cache *cache, struct handle *handle, uint64_t offset, uint64_t length)
{
    start_using_cache(handle);
    if (cache->mode == CACHE_FULL || !length)
        return;
    uint64_t start = round_down(offset, PAGE_BYTES);
    struct range range = {fs_ino(handle->inode), start,
                          round_up(offset + length, PAGE_BYTES) - start};
    pthread_mutex_lock(&cache->lock);
    /* The log is full only if dropping is far behind; the kernel can still reclaim those pages. */
    if (!extend_recent(cache, range) && cache->end - cache->first < LOG_RANGES) {
        cache->log[cache->end++ % LOG_RANGES] = range;
        cache->bytes += range.length;
    }
    if (cache->bytes > BUDGET_BYTES)
        pthread_cond_signal(&cache->work);
    pthread_mutex_unlock(&cache->lock);
}

void cache_reply_direct_write(struct cache *cache, struct handle *handle, fuse_req_t req,
                              uint64_t offset, size_t length)
{
    /*
     * At best the kernel drops the pages before it sends the write, and a reader may fetch the old
     * bytes again in between.
     */
    if (!(atomic_fetch_or(fs_cache_state(handle->inode), STATE_STALE) & ~STATE_STALE) || !length) {
        fuse_reply_write(req, length);
        return;
    }
    struct waiting_write *write = malloc(sizeof *write);
    pthread_mutex_lock(&cache->lock);
    bool queued = write && !cache->stopped;
    if (queued) {
        *write =
            (struct waiting_write){cache->writes, {fs_ino(handle->inode), offset, length}, req};
        cache->writes = write;
        pthread_cond_signal(&cache->work);
    }
    pthread_mutex_unlock(&cache->lock);
    if (!queued) {
        fuse_reply_err(req, write ? ESHUTDOWN : ENOMEM);
        free(write);
    }
}

/* Fails, harmlessly, if the kernel has forgotten the file. */
static void drop_pages(struct cache *cache, struct range range)
{
    fuse_lowlevel_notify_inval_inode(cache->session, range.ino, (off_t)range.offset,
                                     (off_t)min_u64(range.length, INT64_MAX - range.offset));
}

static void answer_writes(struct cache *cache, struct waiting_write *write)
{
    for (struct waiting_write *next; write; write = next) {
        next = write->next;
        drop_pages(cache, write->range);
        fuse_reply_write(write->req, write->range.length);
        free(write);
    }
}

static void *keep_cache(void *argument)
{
    struct cache *cache = argument;
    uint64_t limit = BUDGET_BYTES;
    pthread_mutex_lock(&cache->lock);
    while (cache->writes || !cache->stopped) {
        struct waiting_write *writes = cache->writes;
        struct range oldest = {0};
        cache->writes = NULL;
        if (cache->bytes > limit) {
            oldest = cache->log[cache->first++ % LOG_RANGES];
            cache->bytes -= oldest.length;
        }
        limit = oldest.length ? RESUME_BYTES : BUDGET_BYTES;
        if (!writes && !oldest.length) {
            pthread_cond_wait(&cache->work, &cache->lock);
            continue;
        }
        pthread_mutex_unlock(&cache->lock);
        answer_writes(cache, writes);
        if (oldest.length) {
            drop_pages(cache, oldest);
            trace_count(TRACE_CACHE_DROP, oldest.length);
        }
        pthread_mutex_lock(&cache->lock);
    }
    pthread_mutex_unlock(&cache->lock);
    return NULL;
}

int cache_start(struct daemon *daemon, struct error *error)
{
    struct cache *cache = daemon->cache = calloc(1, sizeof *cache);
    if (!cache)
        return error_no_memory(error);
    cache->session = daemon->session;
    cache->mode = daemon->options->cache;
    sync_mutex_init_brief(&cache->lock);
    pthread_cond_init(&cache->work, NULL);
    int status = pthread_create(&cache->thread, NULL, keep_cache, cache);
    if (status)
        return error_set(error, -status, "cannot start a thread: %s; check 'ulimit -u'",
                         strerror(status));
    cache->started = true;
    return 0;
}

void cache_stop(struct cache *cache)
{
    if (!cache || !cache->started)
        return;
    pthread_mutex_lock(&cache->lock);
    cache->stopped = true;
    pthread_cond_signal(&cache->work);
    pthread_mutex_unlock(&cache->lock);
    pthread_join(cache->thread, NULL);
}

void cache_free(struct cache *cache)
{
    free(cache);
}
