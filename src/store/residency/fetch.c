/* Brings chunks in ahead of their use: whole files, or what is in the spill file. */
#include <errno.h>

#include "store/residency/internal.h"

/* A disk needs many reads at once to reach its speed, and a tmpfs needs many processors. */
#define MOST_THREADS (HOST_BUFFERS - 4)

#define STEP_CHUNKS 1024 /* the most spilled chunks to bring in between two reports of progress */

/* Backed files */

struct fetching {
    struct store *store;
    const struct store_progress *progress;
    uint64_t below, total;
    _Atomic uint64_t done;
    _Atomic int stopped;
    atomic_bool full;

    pthread_mutex_t lock; /* guards the rest */
    struct store_fetch *next, *end;
    uint64_t offset;
};

/* Returns the file of the next range to fetch, or NULL at the end. */
static struct store_fetch *take_range(struct fetching *fetching, struct byte_range *range)
{
    pthread_mutex_lock(&fetching->lock);
    for (; fetching->next < fetching->end; fetching->next++, fetching->offset = 0) {
        struct store_fetch *at = fetching->next;
        bool wanted =
            fetching->offset < at->file->size && !at->status && store_absent_bytes(at->file);
        if (wanted && !fetching->full)
            break;
        if (wanted)
            at->status = -ENOSPC;
        fetching->done += sub_or_zero(at->file->size, fetching->offset);
    }
    struct store_fetch *file = fetching->next < fetching->end ? fetching->next : NULL;
    if (file)
        *range = (struct byte_range){
            fetching->offset, min_u64(fetching->offset + HOST_BUFFER_BYTES, file->file->size)};
    fetching->offset += HOST_BUFFER_BYTES;
    pthread_mutex_unlock(&fetching->lock);
    return file;
}

static void *fetch_ranges(void *argument)
{
    struct fetching *fetching = argument;
    struct byte_range range;
    for (struct store_fetch *file; !fetching->stopped && (file = take_range(fetching, &range));) {
        int status = cache_fetch(fetching->store, file->file, range, fetching->below);
        if (status)
            file->status = status;
        if (status == -ENOSPC)
            fetching->full = true;
        fetching->done += range.end - range.start;
        status = progress_report(fetching->progress, fetching->done, fetching->total);
        if (status)
            fetching->stopped = status;
    }
    return NULL;
}

static int fetch_backed(struct fetching *fetching)
{
    uint64_t ranges = 0;
    for (const struct store_fetch *at = fetching->next; at < fetching->end; at++)
        ranges += min_u64(div_up(store_absent_bytes(at->file), HOST_BUFFER_BYTES), MOST_THREADS);
    pthread_t threads[MOST_THREADS - 1];
    size_t count = 0;
    pthread_mutex_init(&fetching->lock, NULL);
    while (count + 1 < min_u64(ranges, MOST_THREADS) &&
           !pthread_create(&threads[count], NULL, fetch_ranges, fetching))
        count++;
    fetch_ranges(fetching);
    while (count)
        pthread_join(threads[--count], NULL);
    pthread_mutex_destroy(&fetching->lock);
    return fetching->stopped;
}

/* Spilled chunks */

/* Brings the chunks in, at the cost of those whose use is below `below`. The caller holds
 * store->turn. */
static int bring_in(struct store *store, uint32_t *handles, size_t count, uint64_t below)
{
    uint64_t bytes = 0;
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < count; i++)
        bytes += placement_of(store, handles[i])->kind == STORE_SPILLED
                     ? placement_of(store, handles[i])->capacity
                     : 0;
    pthread_mutex_unlock(&store->lock);
    if (!bytes)
        return 0;
    if (below && store->residency.limited)
        evict(store, (struct eviction){round_up(bytes, CHUNK_BYTES), .below = below});
    return residency_room(store) && !device_lost(store->device) ? spill_in(store, handles, count)
                                                                : -ENOSPC;
}

/* Lists the file's next spilled chunks from `*index` on, and moves that past them. */
static size_t list_spilled(struct store *store, const struct store_file *file, uint64_t *index,
                           uint32_t *handles)
{
    struct map_cursor cursor = {.map = &file->map};
    struct slot slot;
    size_t count = 0;
    store_lock_layout_shared(store);
    for (; count < STEP_CHUNKS && (*index = map_next(&cursor, *index, &slot)) != MAP_END;
         ++*index) {
        handles[count] = placement_resolve(store, slot.placement);
        count += placement_of(store, handles[count])->kind == STORE_SPILLED;
    }
    store_unlock_layout(store);
    return count;
}

uint64_t store_spilled_bytes(struct store *store, const struct store_file *file)
{
    struct store_iter iter;
    struct store_chunk chunk;
    uint64_t bytes = 0;
    store_forbid_moves(store);
    store_iter_init(&iter, store, file, 0);
    iter.skips_backed = true;
    while (store_iter_next(&iter, &chunk))
        if (chunk.kind == STORE_SPILLED)
            bytes += min_u64(sub_or_zero(file->size, chunk.index * CHUNK_BYTES), CHUNK_BYTES);
    store_allow_moves(store);
    return bytes;
}

static int fetch_from_spill(struct fetching *fetching)
{
    struct store *store = fetching->store;
    uint32_t handles[STEP_CHUNKS];
    int stopped = 0;
    for (struct store_fetch *at = fetching->next; !stopped && at < fetching->end; at++) {
        size_t count;
        for (uint64_t index = 0;
             !stopped && !at->status && (count = list_spilled(store, at->file, &index, handles));) {
            store_lock_reclaim(store);
            at->status = bring_in(store, handles, count, fetching->below);
            store_unlock_reclaim(store);
            uint64_t done =
                index < at->file->size / CHUNK_BYTES ? index * CHUNK_BYTES : at->file->size;
            stopped = progress_report(fetching->progress, fetching->done + done, fetching->total);
        }
        fetching->done += at->file->size;
    }
    return stopped;
}

int store_fetch(struct store *store, struct store_fetch *files, size_t count,
                const struct store_progress *progress)
{
    struct fetching fetching = {store, progress, use_now(store, 0) | USE_HOT, .next = files,
                                .end = files + count};
    for (size_t i = 0; i < count; i++) {
        fetching.total = min_u64(fetching.total + files[i].file->size, INT64_MAX);
        use_promote(store, files[i].file);
    }
    return store->residency.settings.backed ? fetch_backed(&fetching) : fetch_from_spill(&fetching);
}

static uint64_t spilled_bytes(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    uint64_t bytes = store->residency.spill.bytes;
    pthread_mutex_unlock(&store->lock);
    return bytes;
}

/* Lists the next spilled placements from `*handle` on that are hot, or that are not. */
static size_t list_by_heat(struct store *store, uint32_t *handle, bool hot, uint32_t *handles)
{
    size_t count = 0;
    pthread_mutex_lock(&store->lock);
    for (; count < STEP_CHUNKS && *handle < store->handle_count; ++*handle)
        if (placement_of(store, *handle)->kind == STORE_SPILLED &&
            (*use_of(store, *handle) >= USE_HOT) == hot)
            handles[count++] = *handle;
    pthread_mutex_unlock(&store->lock);
    return count;
}

int fetch_spilled(struct store *store, const struct store_progress *progress)
{
    uint64_t before = spilled_bytes(store), total = min_u64(before, residency_room(store));
    uint32_t handles[STEP_CHUNKS];
    int status = 0;
    /* Readers may make chunks hot meanwhile, so the hot ones are tried again at the end. */
    for (int round = 0; round < 3; round++) {
        size_t count;
        for (uint32_t handle = 1;
             !status && (count = list_by_heat(store, &handle, round != 1, handles));) {
            status = bring_in(store, handles, count, 0);
            if (!status)
                status =
                    progress_report(progress, sub_or_zero(before, spilled_bytes(store)), total);
        }
    }
    return status == -ENOSPC ? 0 : status;
}

void fetch_wanted(struct store *store)
{
    struct residency *residency = &store->residency;
    uint32_t hot[WANTED_CHUNKS], others[WANTED_CHUNKS];
    size_t hot_count = 0, other_count = 0;
    uint64_t below = UINT64_MAX;
    pthread_mutex_lock(&store->lock);
    for (const struct wanted_chunk *at = residency->wanted;
         at < residency->wanted + residency->wanted_count; at++) {
        *(at->use ? &hot[hot_count++] : &others[other_count++]) = at->handle;
        below = at->use ? min_u64(below, at->use) : below;
    }
    residency->wanted_count = 0;
    pthread_mutex_unlock(&store->lock);
    bring_in(store, hot, hot_count, below);
    bring_in(store, others, other_count, 0);
}
