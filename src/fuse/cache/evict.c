/* Bounding the page cache. Left alone, it would hold a second copy of every file in host RAM. */
#include "base/trace.h"
#include "fuse/cache/internal.h"

/* Once eviction has begun, it goes on until the log is down to this size. */
#define RESUME_BYTES (BUDGET_BYTES - BUDGET_BYTES / 16)
#define STEP_BYTES (4 * MIB) /* evicted at a time; an open may have to wait for one step */

/*
 * A fill may merge with this many of the newest log entries, so that as many interleaved readers
 * still get long ranges.
 */
#define MERGE_DEPTH 16

/* How much of a file may stay cached while all its descriptors are write-only. */
#define WRITTEN_BYTES (4 * MIB)
#define LARGEST_FOLIO (2 * MIB)

static void add_fill(struct fill *sum, struct fill more)
{
    sum->range.start = sum->bytes ? min_u64(sum->range.start, more.range.start) : more.range.start;
    sum->range.end = max_u64(sum->range.end, more.range.end);
    sum->bytes = clamp_u64(sum->range.end - sum->range.start, sum->bytes, sum->bytes + more.bytes);
}

/*
 * Merges the fill into a recent log entry that it touches. Returns the number of bytes by which the
 * log grew, or -1 if there is no such entry.
 */
static int64_t extend_recent(struct cache *cache, uint64_t ino, struct fill fill)
{
    uint64_t oldest = max_u64(cache->first, sub_or_zero(cache->end, MERGE_DEPTH));
    for (uint64_t i = cache->end; i-- > oldest;) {
        struct logged_fill *recent = &cache->log[i % LOG_RANGES];
        uint64_t before = recent->fill.bytes;
        if (recent->ino == ino && before < STEP_BYTES &&
            recent->fill.range.start <= fill.range.end &&
            fill.range.start <= recent->fill.range.end) {
            add_fill(&recent->fill, fill);
            return (int64_t)(recent->fill.bytes - before);
        }
    }
    return -1;
}

/* If the file has writers, adds the fill to its deferred pages and returns true. */
static bool defer_eviction(struct cache *cache, uint64_t ino, struct fill fill)
{
    struct cached_file *file = cache_find_file(cache, ino);
    if (file && file->writers)
        add_fill(&file->deferred, fill);
    return file && file->writers;
}

void cache_log_fill(struct cache *cache, uint64_t ino, struct fill fill)
{
    if (cache->mode == CACHE_FULL || !fill.bytes || defer_eviction(cache, ino, fill))
        return;
    /* A fill that finds the log full is left to the kernel's own reclaim. */
    int64_t growth = extend_recent(cache, ino, fill);
    if (growth >= 0) {
        cache->bytes += (uint64_t)growth;
    } else if (cache->end - cache->first < LOG_RANGES) {
        cache->log[cache->end++ % LOG_RANGES] = (struct logged_fill){ino, fill};
        cache->bytes += fill.bytes;
    }
    if (cache->bytes > BUDGET_BYTES)
        pthread_cond_signal(&cache->work);
}

/* Takes about STEP_BYTES off the log, as if its pages were spread evenly over their range. */
static struct logged_fill take_oldest(struct cache *cache)
{
    struct logged_fill *oldest = &cache->log[cache->first % LOG_RANGES], step = *oldest;
    uint64_t steps = step.fill.bytes / STEP_BYTES;
    if (steps > 1) {
        struct byte_range *range = &step.fill.range;
        range->end = range->start + round_down((range->end - range->start) / steps, PAGE_BYTES);
        step.fill.bytes = STEP_BYTES;
        oldest->fill.range.start = range->end;
        oldest->fill.bytes -= STEP_BYTES;
    } else {
        cache->first++;
    }
    cache->bytes -= step.fill.bytes;
    return step;
}

bool cache_evict_oldest(struct cache *cache)
{
    cache->evicting = cache->bytes > (cache->evicting ? RESUME_BYTES : BUDGET_BYTES);
    if (!cache->evicting)
        return false;
    struct logged_fill step = take_oldest(cache);
    if (cache->bytes > BUDGET_BYTES)
        pthread_cond_signal(&cache->work);
    if (!defer_eviction(cache, step.ino, step.fill) &&
        cache_invalidate_now(cache, step.ino, step.fill.range))
        trace_count(TRACE_CACHE_EVICT, step.fill.bytes);
    return true;
}

/*
 * The kernel may keep the folio in which the write ends locked until the reply, and invalidating
 * that folio would deadlock. So only the ranges before and after it are evicted.
 */
void cache_evict_written(struct cache *cache, struct cached_file *file, struct byte_range write)
{
    struct fill fill = file->deferred;
    if (fill.bytes < WRITTEN_BYTES || !cache_worker_may_invalidate(cache, file))
        return;
    uint64_t folio = round_down(write.end - 1, LARGEST_FOLIO);
    struct byte_range before = {fill.range.start, min_u64(fill.range.end, folio)};
    struct byte_range after = {max_u64(fill.range.start, folio + LARGEST_FOLIO), fill.range.end};
    struct byte_range kept = {max_u64(fill.range.start, folio),
                              min_u64(fill.range.end, after.start)};
    file->deferred =
        kept.start < kept.end ? (struct fill){kept, kept.end - kept.start} : (struct fill){0};
    trace_count(TRACE_CACHE_EVICT, fill.bytes - file->deferred.bytes);
    cache_invalidate_on_worker(cache, file, before);
    /* The lock was released meanwhile, so a reader may have opened the file. */
    if (cache_worker_may_invalidate(cache, file))
        cache_invalidate_on_worker(cache, file, after);
    else
        add_fill(&file->deferred, fill);
}
