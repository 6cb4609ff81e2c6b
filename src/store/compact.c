/*
 * Compaction frees whole chunks that are only partly used: it empties class pages, and closes the
 * gaps in the log of blobs.
 */
#include "base/trace.h"
#include "store/reduction.h"

/* The most cells to move in one step, since each is a command and I/O waits meanwhile. */
#define STEP_CELLS 1024

struct cell_move {
    uint32_t handle;
    struct alloc_block to;
};

static size_t plan_cell_moves(struct alloc *alloc, struct cell_move *moves, size_t most)
{
    size_t count = 0;
    for (const struct class_page *page = alloc->draining_pages; page; page = page->next) {
        for (uint64_t cells = page->taken; cells && count < most; cells &= cells - 1) {
            moves[count].handle = page->owners[__builtin_ctzll(cells)];
            count += alloc_take(alloc, page->cell_bytes, (struct alloc_hint){ALLOC_NONE, 1},
                                &moves[count].to);
        }
    }
    return count;
}

/* If any copy fails, all cells stay where they were. */
bool compact_cells(struct store *store, struct alloc *alloc)
{
    struct cell_move moves[STEP_CELLS + CHUNK_BYTES / ALLOC_SMALLEST];
    pthread_mutex_lock(&store->lock);
    size_t count =
        alloc_begin_drain(alloc, STEP_CELLS) ? plan_cell_moves(alloc, moves, ARRAY_LEN(moves)) : 0;
    pthread_mutex_unlock(&store->lock);

    struct device_wait wait = {0};
    for (size_t i = 0; i < count; i++) {
        struct alloc_block from = placement_block(placement_of(store, moves[i].handle));
        device_copy_tracked(store->device, moves[i].to.address, from.address, from.capacity, &wait);
        trace_count(TRACE_COMPACT, from.capacity);
    }
    bool copied = !device_wait(store->device, &wait);

    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < count; i++) {
        struct placement *placement = placement_of(store, moves[i].handle);
        alloc_give(alloc, copied ? placement_block(placement) : moves[i].to);
        if (copied) {
            placement_set(placement, STORE_RAW, moves[i].to);
            alloc_set_owner(alloc, moves[i].to.address, moves[i].handle);
        }
    }
    alloc_end_drain(alloc);
    pthread_mutex_unlock(&store->lock);
    return count && copied;
}

static void compact_card(struct store *store, unsigned card, enum effort effort)
{
    uint64_t reclaims = store->reclaims;
    for (bool reclaimed = true;
         reclaimed && (effort != EFFORT_ENOUGH || store->reclaims == reclaims);) {
        store_lock_moves(store);
        reclaimed = compact_cells(store, &store->allocs[card]);
        store_unlock_moves(store);
        store->reclaims += reclaimed;
    }
    if (store->reduction && (effort != EFFORT_ENOUGH || store->reclaims == reclaims))
        blobs_compact(store, card, effort);
}

void compact(struct store *store, enum effort effort)
{
    for (unsigned card = 0; card < store->cards; card++)
        compact_card(store, card, effort);
}
