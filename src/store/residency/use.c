/*
 * Records how chunks are used, for eviction. The order is that of a segmented LRU: chunks that were
 * read in only one pass go first, so one pass over a large file replaces mostly its own chunks.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "store/residency/internal.h"

/* Only a backed volume needs the slots. */
static size_t page_bytes(const struct store *store)
{
    return store->residency.settings.backed ? sizeof(struct use_page)
                                            : offsetof(struct use_page, slots);
}

bool use_add_page(struct store *store, size_t page)
{
    struct use_page **pages = store->residency.pages;
    if (pages && !pages[page])
        pages[page] = budget_alloc_over_limit(store->budget, page_bytes(store));
    return !pages || pages[page];
}

void use_destroy(struct store *store)
{
    struct residency *residency = &store->residency;
    for (size_t i = 0; residency->pages && i < store->page_limit; i++)
        budget_free(store->budget, residency->pages[i], page_bytes(store));
    free(residency->pages);
    residency->pages = NULL;
}

bool use_start(struct store *store)
{
    if (store->residency.pages)
        return true;
    store_lock_moves(store);
    pthread_mutex_lock(&store->lock);
    store->residency.pages = calloc(store->page_limit, sizeof(struct use_page *));
    bool started = store->residency.pages;
    for (size_t i = 0; started && i < div_up(store->handle_count, PLACEMENT_PAGE); i++)
        started = use_add_page(store, i);
    if (!started)
        use_destroy(store);
    pthread_mutex_unlock(&store->lock);
    store_unlock_moves(store);
    return started;
}

void store_begin_pass(struct store_file *file)
{
    file->pass = (uint8_t)(file->pass % PASS_MASK + 1);
}

uint64_t use_now(const struct store *store, uint8_t pass)
{
    return (clock_now() - store->residency.started) / MICROSECOND << PASS_BITS | pass;
}

/*
 * The chunk competes with the time of its previous read, and not of this one. Otherwise reading
 * more than the card holds over and over would move every chunk in and out each time.
 */
void use_record_miss(struct store *store, uint32_t handle, uint64_t now)
{
    struct residency *residency = &store->residency;
    uint64_t before = use_record(store, handle, now), after = *use_of(store, handle);
    residency->misses++;
    if (before == after)
        return;
    pthread_mutex_lock(&store->lock);
    if (residency->limit && residency->wanted_count < WANTED_CHUNKS) {
        residency->wanted[residency->wanted_count++] =
            (struct wanted_chunk){handle, after & USE_HOT ? before | USE_HOT : 0};
        residency_poke(store);
    }
    pthread_mutex_unlock(&store->lock);
}

void use_promote(struct store *store, const struct store_file *file)
{
    struct store_cache *cache = file->cache;
    struct map_cursor cursor = {.map = cache ? &cache->chunks.map : &file->map};
    struct slot slot;
    store_lock_layout_shared(store);
    if (cache)
        pthread_rwlock_rdlock(&cache->lock);
    uint64_t use = use_now(store, file->pass) | USE_HOT;
    for (uint64_t i = 0; store->residency.pages && (i = map_next(&cursor, i, &slot)) != MAP_END;
         i++)
        atomic_store_explicit(use_of(store, use_handle(store, slot.placement)), use,
                              memory_order_relaxed);
    if (cache)
        pthread_rwlock_unlock(&cache->lock);
    store_unlock_layout(store);
}
