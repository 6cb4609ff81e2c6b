#include "daemon/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/ops.h"
#include "daemon/wire.h"
#include "util/clock.h"
#include "util/sync.h"
#include "util/trace.h"

#define LARGE_FILE_BYTES (32 * MIB)

/* Once more than this has entered the page cache, the oldest ranges are evicted. */
#define BUDGET_BYTES (128 * MIB)
#define RESUME_BYTES (BUDGET_BYTES - BUDGET_BYTES / 16)
#define PAGE_BYTES (4 * KIB)
#define LOG_RANGES (2 * BUDGET_BYTES / PAGE_BYTES)
#define MAX_RANGE_BYTES (4 * MIB)
#define WAIT_TIME SECOND /* for the thread, which may in turn be waiting for a worker */
#define LOCKED_PAGE_TIME (10 * MILLISECOND)
#define MERGE_DEPTH 16 /* how many streams at once still get long ranges */

/*
 * Unanswered asynchronous writes use up the kernel's background requests. If they took all, a
 * read-ahead would wait for one while it holds the very pages that are to be dropped.
 */
#define MAX_UNANSWERED (MAX_BACKGROUND / 2)

/* Records of direct writes: one for each worker, and for all that may await an answer. */
#define STOCK_WRITES (STAGING_HOLDERS + MAX_BACKGROUND)

/* A file's cache state counts its handles, and has this flag. */
#define STATE_HAS_PAGES ((uint64_t)1 << 63)

struct range {
    uint64_t ino, offset, length;
};

struct direct_write {
    struct direct_write *next, **link; /* among the unsettled, or the refused */
    struct direct_write *next_drop;
    struct inode *inode;
    struct range range;
    bool awaited;               /* stays among those until its pages are dropped */
    struct cache_answer answer; /* to be given then, if it has a request */
    bool stocked;               /* or else from the heap */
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
    pthread_cond_t work, evicted;
    bool stopped;
    uint64_t rounds_begun, rounds_ended; /* of drops */
    struct direct_write *refused;        /* writes whose bytes may still be in the page cache */
    atomic_bool any_refused;             /* ever; read without the lock */
    struct direct_write *unsettled, *drops, *spare;
    unsigned unanswered;
    struct direct_write stock[STOCK_WRITES];

    /*
     * Handles that can be mapped for writing. Their files are spared eviction, which would also
     * take a page that some read is filling through the mapping, and so lose those bytes. The table
     * has one handle of each file, or its chains could be of any length.
     */
    struct table mappable;
    struct handle anchor; /* keeps the table from being empty, so that adding cannot fail */
    struct budget budget;
    uint64_t evicting;          /* an inode number, or 0 */
    uint64_t first, end, bytes; /* of the log */
    struct range log[LOG_RANGES];
};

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
        pthread_cond_signal(&cache->work);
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
           sync_cond_wait_until(&cache->evicted, &cache->lock, deadline))
        continue;
    pthread_mutex_unlock(&cache->lock);
}

static bool has_refused_bytes(struct cache *cache, uint64_t ino)
{
    if (!cache->any_refused)
        return false;
    pthread_mutex_lock(&cache->lock);
    const struct direct_write *write = cache->refused;
    while (write && write->range.ino != ino)
        write = write->next;
    pthread_mutex_unlock(&cache->lock);
    return write;
}

bool cache_wants_flush(const struct handle *handle)
{
    return is_mappable(handle) || ((handle->flags & O_ACCMODE) == O_WRONLY && !handle->direct);
}

void cache_open(struct cache *cache, struct handle *handle, struct fuse_file_info *info)
{
    _Atomic uint64_t *state = fs_cache_state(handle->inode);
    uint64_t others = (*state)++;
    handle->direct = passes_cache_by(cache, handle->inode, handle->flags, others > STATE_HAS_PAGES);
    if (handle->direct)
        wire_allow_parallel_writes();
    if (is_mappable(handle))
        add_mappable(cache, handle);

    /* Alone with the file, a direct handle has the kernel empty its cache, and is rid of it. */
    uint64_t alone = STATE_HAS_PAGES | 1;
    info->keep_cache = !(handle->direct && atomic_compare_exchange_strong(state, &alone, 1)) &&
                       !has_refused_bytes(cache, handle->ino);
    info->direct_io = handle->direct;
    info->noflush = !cache_wants_flush(handle);
}

void cache_close(struct cache *cache, struct handle *handle)
{
    --*fs_cache_state(handle->inode);
    if (!is_mappable(handle))
        return;
    pthread_mutex_lock(&cache->lock);
    remove_mappable(cache, handle);
    if (handle->spared_end)
        log_range(cache, (struct range){handle->ino, 0, handle->spared_end});
    pthread_mutex_unlock(&cache->lock);
}

/* Direct writes */

/*
 * These two are called under the lock. A write to swap must not need memory, so the heap serves
 * only when drops of answered writes have piled up, which takes a file with cached pages.
 */
static struct direct_write *take_record(struct cache *cache)
{
    struct direct_write *write = cache->spare;
    if (!write)
        return calloc(1, sizeof *write);
    cache->spare = write->next;
    return write;
}

static void return_record(struct cache *cache, struct direct_write *write)
{
    if (!write->stocked) {
        free(write);
        return;
    }
    write->next = cache->spare;
    cache->spare = write;
}

/* Under the lock. A record that is first on `list`, or NULL. */
static struct direct_write *enlist(struct cache *cache, struct direct_write **list,
                                   struct inode *inode, uint64_t offset, uint64_t length)
{
    struct direct_write *write = take_record(cache);
    if (!write)
        return NULL;
    *write = (struct direct_write){.next = *list,
                                   .link = list,
                                   .inode = inode,
                                   .range = {fs_ino(inode), offset, length},
                                   .stocked = write->stocked};
    if (write->next)
        write->next->link = &write->next;
    return *list = write;
}

struct direct_write *cache_begin_write(struct cache *cache, struct handle *handle, uint64_t offset,
                                       uint64_t length)
{
    pthread_mutex_lock(&cache->lock);
    struct direct_write *write = enlist(cache, &cache->unsettled, handle->inode, offset, length);
    pthread_mutex_unlock(&cache->lock);
    return write;
}

/* Under the lock. */
static void settle(struct direct_write *write)
{
    *write->link = write->next;
    if (write->next)
        write->next->link = write->link;
}

/* Under the lock. The drops that are queued together are made last first. */
static void queue_drop(struct cache *cache, struct direct_write *write)
{
    cache->unanswered += write->answer.req != NULL;
    write->next_drop = cache->drops;
    cache->drops = write;
    pthread_cond_signal(&cache->work);
}

static bool has_pages(struct direct_write *write)
{
    return *fs_cache_state(write->inode) & STATE_HAS_PAGES;
}

static void reply_written(fuse_req_t req, ssize_t result)
{
    reply_count(req, result);
}

void cache_end_write(struct cache *cache, struct direct_write *write, fuse_req_t req,
                     ssize_t result)
{
    bool drop = result > 0 && has_pages(write);
    pthread_mutex_lock(&cache->lock);
    drop = drop && !cache->stopped;
    bool later = write->awaited = drop && cache->unanswered < MAX_UNANSWERED;
    if (later)
        write->answer = (struct cache_answer){req, result, reply_written};
    else
        settle(write);
    if (drop) {
        write->range.length = (uint64_t)result;
        queue_drop(cache, write);
    } else {
        return_record(cache, write);
    }
    pthread_mutex_unlock(&cache->lock);
    if (!later)
        reply_count(req, result);
}

void cache_end_writes(struct cache *cache, struct direct_write *const *writes, size_t count,
                      struct cache_answer answer)
{
    bool later = count && has_pages(writes[0]);
    pthread_mutex_lock(&cache->lock);
    later = later && !cache->stopped;
    if (later)
        writes[0]->answer = answer;
    for (size_t i = 0; i < count; i++) {
        writes[i]->awaited = later;
        if (later) {
            queue_drop(cache, writes[i]);
        } else {
            settle(writes[i]);
            return_record(cache, writes[i]);
        }
    }
    pthread_mutex_unlock(&cache->lock);
    if (!later)
        answer.reply(answer.req, answer.result);
}

/* Under the lock. */
static void drop_refused(struct cache *cache, struct inode *inode, uint64_t offset, uint64_t length,
                         uint64_t time)
{
    struct direct_write *write =
        cache->stopped || !length ? NULL : enlist(cache, &cache->refused, inode, offset, length);
    if (!write)
        return;
    write->awaited = true;
    cache->any_refused = true;
    queue_drop(cache, write);
    uint64_t round = cache->rounds_begun + 1, deadline = clock_now() + time;
    while (cache->rounds_ended < round &&
           sync_cond_wait_until(&cache->evicted, &cache->lock, deadline))
        continue;
}

/*
 * The kernel may keep the last page locked until the reply, so the wait for that one has to be
 * brief. If a wait ends early, an open that comes before the drop has the kernel empty its cache.
 */
void cache_refuse_write(struct cache *cache, struct handle *handle, uint64_t offset,
                        uint64_t length)
{
    uint64_t last = round_down(offset + length - 1, PAGE_BYTES);
    pthread_mutex_lock(&cache->lock);
    drop_refused(cache, handle->inode, offset, sub_or_zero(last, offset), WAIT_TIME);
    drop_refused(cache, handle->inode, last, PAGE_BYTES, LOCKED_PAGE_TIME);
    pthread_mutex_unlock(&cache->lock);
}

void cache_flush_killed(struct cache *cache, struct handle *handle, fuse_req_t req)
{
    pthread_mutex_lock(&cache->lock);
    int status = cache->stopped ? 0 : -ENOMEM;
    struct direct_write *write =
        cache->stopped ? NULL : enlist(cache, &cache->refused, handle->inode, 0, UINT64_MAX);
    if (write) {
        write->awaited = true;
        write->answer = (struct cache_answer){req, 0, reply_status};
        queue_drop(cache, write);
    }
    pthread_mutex_unlock(&cache->lock);
    if (!write)
        reply_status(req, status);
}

uint64_t cache_next_writeback(struct cache *cache, struct handle *handle, uint64_t *offset,
                              uint64_t end)
{
    uint64_t stop = end;
    pthread_mutex_lock(&cache->lock);
    for (const struct direct_write *write = cache->unsettled; write;) {
        struct range range = write->range;
        write = write->next;
        if (range.ino != handle->ino || range.offset + range.length <= *offset)
            continue;
        if (range.offset > *offset) {
            stop = min_u64(stop, range.offset);
        } else {
            *offset = range.offset + range.length;
            stop = end;
            write = cache->unsettled;
        }
    }
    pthread_mutex_unlock(&cache->lock);
    return sub_or_zero(stop, *offset);
}

/* The thread. These are called with the lock, and let go of it while they wait. */

/* Fails, harmlessly, if the kernel has forgotten the file. */
static void drop_pages(struct cache *cache, struct range range)
{
    pthread_mutex_unlock(&cache->lock);
    fuse_lowlevel_notify_inval_inode(cache->session, range.ino, (off_t)range.offset,
                                     (off_t)min_u64(range.length, INT64_MAX - range.offset));
    pthread_mutex_lock(&cache->lock);
}

static void finish_writes(struct cache *cache)
{
    struct direct_write *write = cache->drops, *next;
    cache->rounds_begun++;
    for (cache->drops = NULL; write; write = next) {
        next = write->next_drop;
        drop_pages(cache, write->range);
        if (write->awaited)
            settle(write);
        if (write->answer.req) {
            cache->unanswered--;
            write->answer.reply(write->answer.req, write->answer.result);
        }
        return_record(cache, write);
    }
    cache->rounds_ended++;
    pthread_cond_broadcast(&cache->evicted);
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
    drop_pages(cache, range);
    cache->evicting = 0;
    pthread_cond_broadcast(&cache->evicted);
    trace_count(TRACE_CACHE_DROP, range.length);
}

static void *keep_cache(void *argument)
{
    struct cache *cache = argument;
    bool evicting = false;
    pthread_mutex_lock(&cache->lock);
    while (cache->drops || !cache->stopped) {
        evicting = cache->bytes > (evicting ? RESUME_BYTES : BUDGET_BYTES);
        if (!evicting && !cache->drops)
            pthread_cond_wait(&cache->work, &cache->lock);
        if (evicting)
            evict_oldest(cache);
        finish_writes(cache);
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
    cache->budget.limit = UINT64_MAX;
    for (size_t i = 0; i < STOCK_WRITES; i++) {
        cache->stock[i].stocked = true;
        return_record(cache, &cache->stock[i]);
    }
    sync_mutex_init_brief(&cache->lock);
    pthread_cond_init(&cache->work, NULL);
    sync_cond_init(&cache->evicted);
    if (table_insert(&cache->mappable, &cache->budget, &cache->anchor.link, hash_handle))
        return error_no_memory(error);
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
    if (cache)
        table_clear(&cache->mappable, &cache->budget);
    free(cache);
}
