#include "daemon/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/cache_internal.h"
#include "daemon/ops.h"
#include "daemon/wire.h"
#include "util/clock.h"
#include "util/sync.h"
#include "util/trace.h"

#define LARGE_FILE_BYTES (32 * MIB)

#define RESUME_BYTES (BUDGET_BYTES - BUDGET_BYTES / 16)
#define MAX_RANGE_BYTES (4 * MIB)
#define MERGE_DEPTH 16 /* how many streams at once still get long ranges */

/* The log of what has entered the page cache; under the lock */

static bool extend_recent(struct cache *cache, struct range range)
{
    uint64_t oldest = max_u64(cache->first, sub_or_zero(cache->end, MERGE_DEPTH));
    for (uint64_t i = cache->end; i-- > oldest;) {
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

static void log_range(struct cache *cache, struct range range)
{
    /* The log is full only if eviction is far behind; the kernel can still reclaim those pages. */
    if (!extend_recent(cache, range) && cache->end - cache->first < LOG_RANGES) {
        cache->log[cache->end++ % LOG_RANGES] = range;
        cache->bytes += range.length;
    }
    if (cache->bytes > BUDGET_BYTES)
        pthread_cond_signal(&cache->keeper.work);
}

void cache_note_fill(struct cache *cache, struct handle *handle, uint64_t offset, uint64_t length)
{
    *fs_cache_state(handle->inode) |= STATE_HAS_PAGES;
    if (cache->mode == CACHE_FULL || !length)
        return;
    uint64_t start = round_down(offset, PAGE_BYTES), end = round_up(offset + length, PAGE_BYTES);
    pthread_mutex_lock(&cache->lock);
    log_range(cache, (struct range){fs_ino(handle->inode), start, end - start});
    pthread_mutex_unlock(&cache->lock);
}

/* Opening and closing */

static bool passes_cache_by(const struct cache *cache, struct inode *inode, int flags, bool in_use)
{
    /* The kernel sends the pieces of an O_DIRECT call all at once, but only without direct_io. */
    if (flags & O_DIRECT || cache->mode == CACHE_FULL)
        return false;
    if (cache->mode == CACHE_NONE)
        return true;
    if ((flags & O_ACCMODE) == O_WRONLY) /* beside cached readers, writing through is cheaper */
        return !in_use;
    if (!wire_maps_direct_files() || flags & OPEN_FOR_EXEC)
        return false;
    struct stat st;
    fs_stat(inode, &st);
    bool may_grow_large = (flags & O_ACCMODE) == O_RDWR && !st.st_size && !in_use;
    return may_grow_large || (uint64_t)st.st_size >= LARGE_FILE_BYTES;
}

static uint64_t hash_handle(const struct table_link *link)
{
    return ((const struct handle *)link)->ino;
}

static bool is_mappable(const struct handle *handle)
{
    return (handle->flags & O_ACCMODE) == O_RDWR;
}

/* These two are called under the lock. */
static struct handle *find_mappable(const struct cache *cache, uint64_t ino)
{
    struct table_link *link = table_chain(&cache->mappable, ino);
    while (link && hash_handle(link) != ino)
        link = link->next;
    return (struct handle *)link;
}

static void remove_mappable(struct cache *cache, struct handle *handle)
{
    handle->older->newer = handle->newer;
    handle->newer->older = handle->older;
    if (find_mappable(cache, handle->ino) != handle)
        return;
    table_remove(&cache->mappable, &cache->budget, &handle->link, hash_handle);
    if (handle->newer != handle)
        table_insert(&cache->mappable, &cache->budget, &handle->newer->link, hash_handle);
}

static void add_mappable(struct cache *cache, struct handle *handle)
{
    uint64_t deadline = clock_now() + WAIT_TIME;
    pthread_mutex_lock(&cache->lock);
    struct handle *oldest = find_mappable(cache, handle->ino);
    handle->newer = oldest ? oldest : handle;
    handle->older = oldest ? oldest->older : handle;
    handle->newer->older = handle->older->newer = handle;
    if (!oldest)
        table_insert(&cache->mappable, &cache->budget, &handle->link, hash_handle);
    while (cache->evicting == handle->ino &&
           sync_cond_wait_until(&cache->progress, &cache->lock, deadline))
        continue;
    pthread_mutex_unlock(&cache->lock);
}

bool cache_wants_flush(const struct handle *handle)
{
    return is_mappable(handle) || ((handle->flags & O_ACCMODE) == O_WRONLY && !handle->direct);
}

void cache_open(struct cache *cache, struct handle *handle, struct fuse_file_info *info)
{
    _Atomic uint64_t *state = fs_cache_state(handle->inode);
    uint64_t others = (*state)++;
    bool in_use = others & STATE_HAS_PAGES && others & STATE_HANDLES;
    handle->direct = passes_cache_by(cache, handle->inode, handle->flags, in_use);
    handle->events_seen = cache->event_count;
    if (handle->direct)
        wire_allow_parallel_writes();
    if (is_mappable(handle))
        add_mappable(cache, handle);

    /* Alone with the file, a direct handle has the kernel empty its cache, and is rid of it. */
    uint64_t alone = STATE_HAS_PAGES | (others & STATE_FETCHED) | 1;
    bool direct =
        handle->direct || (handle->flags & O_DIRECT && (handle->flags & O_ACCMODE) != O_RDONLY);
    info->keep_cache = !(direct && atomic_compare_exchange_strong(state, &alone, 1)) &&
                       !cache_has_refused_bytes(cache, handle->ino);
    info->direct_io = handle->direct;
    info->noflush = !cache_wants_flush(handle);
}

/* Under the lock. */
static void drop_refused_pages(struct cache *cache, struct inode *inode)
{
    struct cache_write *drop = cache_record_drop(cache, inode, 0, UINT64_MAX, true);
    if (drop)
        cache_queue(&cache->keeper, drop);
}

void cache_close(struct cache *cache, struct handle *handle)
{
    --*fs_cache_state(handle->inode);
    if (!is_mappable(handle))
        return;
    pthread_mutex_lock(&cache->lock);
    remove_mappable(cache, handle);
    if (handle->pages_refused && handle->newer != handle)
        handle->newer->pages_refused = true;
    else if (handle->pages_refused)
        drop_refused_pages(cache, handle->inode);
    if (handle->spared_end)
        log_range(cache, (struct range){handle->ino, 0, handle->spared_end});
    pthread_mutex_unlock(&cache->lock);
}

/* The threads. These are called with the lock, and let go of it while they wait. */

static void drop_pages(struct dropper *dropper, const struct cache_write *drop)
{
    struct cache *cache = dropper->cache;
    struct range range = drop->range;
    dropper->dropping = drop;
    uint64_t begun = cache->event_count;
    pthread_mutex_unlock(&cache->lock);
    session_drop_pages(cache->daemon, range.ino, range.offset, range.length);
    pthread_mutex_lock(&cache->lock);
    dropper->dropping = NULL;
    if (!drop->awaited) /* by a write through the cache, which keeps all others off the file */
        cache_log_drop(cache, range, begun);
}

static void serve_queue(struct dropper *dropper)
{
    struct cache *cache = dropper->cache;
    struct cache_write *write = dropper->drops, *next;
    for (dropper->drops = NULL; write; write = next) {
        next = write->next_drop;
        dropper->serve(dropper, write);
        cache->unanswered -= dropper == &cache->keeper && write->answer.req;
        cache_retire(cache, write);
    }
}

static void evict_oldest(struct cache *cache)
{
    struct range range = cache->log[cache->first++ % LOG_RANGES];
    cache->bytes -= range.length;
    struct handle *handle = find_mappable(cache, range.ino);
    if (handle) {
        handle->spared_end = max_u64(handle->spared_end, range.offset + range.length);
        return;
    }
    cache->evicting = range.ino;
    drop_pages(&cache->keeper, &(struct cache_write){.range = range});
    cache->evicting = 0;
    pthread_cond_broadcast(&cache->progress);
    trace_count(TRACE_CACHE_DROP, range.length);
}

static void *run_dropper(void *argument)
{
    struct dropper *dropper = argument;
    struct cache *cache = dropper->cache;
    bool evicting = false;
    pthread_mutex_lock(&cache->lock);
    while (dropper->drops || !cache->stopped) {
        evicting =
            dropper == &cache->keeper && cache->bytes > (evicting ? RESUME_BYTES : BUDGET_BYTES);
        if (!evicting && !dropper->drops)
            pthread_cond_wait(&dropper->work, &cache->lock);
        if (evicting)
            evict_oldest(cache);
        serve_queue(dropper);
    }
    pthread_mutex_unlock(&cache->lock);
    return NULL;
}

static int start_dropper(struct cache *cache, struct dropper *dropper, struct error *error)
{
    dropper->cache = cache;
    dropper->serve = dropper == &cache->attendant ? cache_attend : drop_pages;
    pthread_cond_init(&dropper->work, NULL);
    int status = pthread_create(&dropper->thread, NULL, run_dropper, dropper);
    if (status)
        return error_set(error, -status, "cannot start a thread: %s; check 'ulimit -u'",
                         strerror(status));
    dropper->started = true;
    return 0;
}

int cache_start(struct daemon *daemon, struct error *error)
{
    struct cache *cache = daemon->cache = calloc(1, sizeof *cache);
    if (!cache)
        return error_no_memory(error);
    cache->daemon = daemon;
    cache->mode = daemon->options->cache;
    cache->budget.limit = UINT64_MAX;
    cache_stock_records(cache);
    sync_mutex_init_brief(&cache->lock);
    sync_cond_init(&cache->progress);
    if (table_insert(&cache->mappable, &cache->budget, &cache->anchor.link, hash_handle))
        return error_no_memory(error);
    int status = start_dropper(cache, &cache->keeper, error);
    status = status ? status : start_dropper(cache, &cache->mender, error);
    return status ? status : start_dropper(cache, &cache->attendant, error);
}

static void stop_dropper(struct cache *cache, struct dropper *dropper)
{
    if (!dropper->started)
        return;
    pthread_mutex_lock(&cache->lock);
    cache->stopped = true;
    pthread_cond_signal(&dropper->work);
    pthread_mutex_unlock(&cache->lock);
    pthread_join(dropper->thread, NULL);
}

void cache_stop(struct cache *cache)
{
    if (!cache)
        return;
    stop_dropper(cache, &cache->attendant);
    stop_dropper(cache, &cache->keeper);
    stop_dropper(cache, &cache->mender);
}

void cache_free(struct cache *cache)
{
    if (cache)
        table_clear(&cache->mappable, &cache->budget);
    free(cache);
}
