/* Wins whole chunks back from part-used ones: empties pages of cells, and has the log closed up. */
#include "base/trace.h"
#include "store/reduction.h"

#define STEP_CELLS 1024 /* each is a command, and I/O waits for the step */

struct removal {
    uint32_t handle;
    struct alloc_block to;
};

static size_t plan_removals(struct alloc *alloc, struct removal *removals, size_t most)
{
    size_t count = 0;
    for (const struct class_page *page = alloc->draining_pages; page; page = page->next) {
        for (uint64_t cells = page->taken; cells && count < most; cells &= cells - 1) {
            removals[count].handle = page->owners[__builtin_ctzll(cells)];
            count += alloc_take(alloc, page->cell_bytes, (struct alloc_hint){ALLOC_NONE, 1},
                                &removals[count].to);
        }
    }
    return count;
}

/* If a copy fails, all stay where they were. */
bool compact_cells(struct store *store, struct alloc *alloc)
{
    struct removal removals[STEP_CELLS + CHUNK_BYTES / ALLOC_SMALLEST];
    pthread_mutex_lock(&store->lock);
    size_t count = alloc_begin_drain(alloc, STEP_CELLS)
                       ? plan_removals(alloc, removals, ARRAY_LEN(removals))
                       : 0;
    pthread_mutex_unlock(&store->lock);

    struct device_wait wait = {0};
    for (size_t i = 0; i < count; i++) {
        struct alloc_block from = placement_block(placement_of(store, removals[i].handle));
        device_move(store->device, removals[i].to.address, from.address, from.capacity, &wait);
        trace_count(TRACE_COMPACT, from.capacity);
    }
    bool copied = !device_wait(store->device, &wait);

    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < count; i++) {
        struct placement *placement = placement_of(store, removals[i].handle);
        alloc_give(alloc, copied ? placement_block(placement) : removals[i].to);
        if (copied) {
            placement_set(placement, STORE_RAW, removals[i].to);
            alloc_set_owner(alloc, removals[i].to.address, removals[i].handle);
        }
    }
    alloc_end_drain(alloc);
    pthread_mutex_unlock(&store->lock);
    return count && copied;
}

static void compact_card(struct store *store, unsigned card, enum effort effort)
{
    uint64_t wins = store->wins;
    for (bool won = true; won && (effort != EFFORT_ENOUGH || store->wins == wins);) {
        store_lock_moves(store);
        won = compact_cells(store, &store->allocs[card]);
        store_unlock_moves(store);
        store->wins += won;
    }
    if (store->reduction && (effort != EFFORT_ENOUGH || store->wins == wins))
        blobs_compact(store, card, effort);
}

void compact(struct store *store, enum effort effort)
{
    for (unsigned card = 0; card < store->cards; card++)
        compact_card(store, card, effort);
}
