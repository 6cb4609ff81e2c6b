/* Taking a batch from the backlog, and carrying out its verdicts. */
#define XXH_STATIC_LINKING_ONLY
#include <stdlib.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/trace.h"
#include "store/batch.h"

#define CPU_BATCH_BYTES (2 * MIB) /* a launch on a CPU device is slow, and I/O waits behind it */

struct batch *batch_create(struct device *device)
{
    struct tables *tables = device_pin(device, TABLES_BYTES);
    struct batch *batch = tables ? calloc(1, sizeof *batch) : NULL;
    if (batch) {
        batch->tables = tables;
        XXH3_generateSecret_fromSeed(tables->secret, 0);
    }
    return batch;
}

void batch_destroy(struct batch *batch)
{
    free(batch);
}

static bool add_candidate(struct store *store, struct batch *batch, uint32_t handle)
{
    uint64_t room = device_info(store->device)->gpu ? UINT64_MAX : CPU_BATCH_BYTES;
    uint32_t length = detail_of(store, handle)->length;
    if (batch->count == BATCH_CHUNKS ||
        batch->bytes + blob_capacity(length) > min_u64(room, store->reduction->work_bytes))
        return false;
    struct candidate *candidate = &batch->candidates[batch->count];
    *candidate = (struct candidate){handle, length, placement_of(store, handle)->address,
                                    .tile = {.stored = length, .length = length}};
    int slab =
        device_locate(store->device, &batch->slabs, candidate->address, &candidate->tile.offset);
    if (slab < 0)
        return false;
    candidate->tile.flags = (uint32_t)slab;
    batch->count++;
    batch->bytes += blob_capacity(length);
    return true;
}

static bool any_selected(struct store *store, struct selection selection)
{
    pthread_mutex_lock(&store->lock);
    bool any = backlog_next(store, selection, 0);
    pthread_mutex_unlock(&store->lock);
    return any;
}

/* Taking store->layout waits for a batch whose verdicts are being carried out. */
bool settle_pending(struct store *store, struct selection selection)
{
    const struct batch *batch = store->reduction->batch;
    store_lock_layout_shared(store);
    pthread_mutex_lock(&store->lock);
    bool pending = false;
    for (selection.card = 0; !pending && selection.card < store->cards; selection.card++)
        pending = backlog_next(store, selection, 0);
    for (uint32_t i = 0; !pending && i < batch->count; i++) {
        const struct detail *detail = detail_of(store, batch->candidates[i].handle);
        pending = detail->stage == STAGE_BATCHED && written_by(detail, selection.writer);
    }
    pthread_mutex_unlock(&store->lock);
    store_unlock_layout(store);
    return pending;
}

/*
 * Holds store->layout exclusively, so that every write to a prepared chunk is queued ahead of the
 * batch's kernels.
 */
static void take_batch(struct store *store, struct batch *batch, struct selection selection)
{
    pthread_rwlock_wrlock(&store->layout);
    pthread_mutex_lock(&store->lock);
    batch->slabs = (struct slab_set){.card = selection.card};
    batch->work = device_address_on(store->reduction->work, selection.card);
    batch->count = 0;
    batch->bytes = 0;
    uint32_t handle = backlog_next(store, selection, 0);
    while (handle && add_candidate(store, batch, handle)) {
        uint32_t next = backlog_next(store, selection, handle);
        backlog_set_stage(store, handle, STAGE_BATCHED);
        handle = next;
    }
    pthread_mutex_unlock(&store->lock);
    pthread_rwlock_unlock(&store->layout);
}

/* Carrying out the verdicts. The caller holds store->turn, store_lock_moves() and store->lock. */

static void make_zero(struct store *store, uint32_t handle)
{
    struct placement *placement = placement_of(store, handle);
    placement_give_block(store, handle);
    placement_set(placement, STORE_ZERO, (struct alloc_block){0});
    store->reduction->savings.zeros += detail_raw_bytes(detail_of(store, handle));
}

/* An original that has been written or freed since it was compared has left the index. */
static void make_duplicate(struct store *store, const struct candidate *candidate)
{
    uint32_t original = candidate->original;
    if (detail_of(store, original)->indexed &&
        placement_poisoned(store, original, candidate->length))
        duplicates_forget(store, original);
    if (detail_of(store, original)->indexed)
        duplicates_join(store, candidate->handle, original);
    else
        backlog_set_stage(store, candidate->handle, STAGE_FRESH);
}

/*
 * Settles every candidate that is still in the batch. Those to be compressed are only put in
 * batch->chosen, and their number is returned. `cooled` resets their counts of rewrites.
 */
static size_t apply_verdicts(struct store *store, struct batch *batch, bool cooled)
{
    size_t chosen = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        struct candidate *candidate = &batch->candidates[i];
        struct detail *detail = detail_of(store, candidate->handle);
        if (detail->stage != STAGE_BATCHED)
            continue;
        backlog_set_stage(store, candidate->handle, STAGE_SETTLED);
        detail->rewrites = cooled ? 0 : detail->rewrites;
        if (placement_poisoned(store, candidate->handle, candidate->length))
            continue;
        if (candidate->verdict == VERDICT_ZERO)
            make_zero(store, candidate->handle);
        else if (candidate->verdict == VERDICT_DUPLICATE)
            make_duplicate(store, candidate);
        else if (candidate->verdict == VERDICT_COMPRESSED)
            batch->chosen[chosen++] = candidate;
    }
    return chosen;
}

static int by_address(const void *a, const void *b)
{
    return compare_u64(&(*(struct candidate *const *)a)->address,
                       &(*(struct candidate *const *)b)->address);
}

/*
 * Places the blobs of chunks all of whose blocks are being compressed. Freeing such a chunk first
 * makes room enough for its blobs, so even a full volume can compress.
 */
static void place_whole_chunks(struct store *store, struct candidate **chosen, size_t count)
{
    qsort(chosen, count, sizeof(struct candidate *), by_address);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count &&
               chosen[end]->address / CHUNK_BYTES == chosen[first]->address / CHUNK_BYTES)
            end++;
        if (end - first <
            alloc_neighbours(alloc_at(store, chosen[first]->address), chosen[first]->address))
            continue;
        for (size_t i = first; i < end; i++)
            placement_give_block(store, chosen[i]->handle);
        for (size_t i = first; i < end; i++)
            blobs_append(store, chosen[i]->handle, chosen[i]->compressed_bytes);
    }
}

/*
 * Compacts the gaps that compressed cells have left among the others, and returns whether that
 * freed a chunk. It releases store->lock meanwhile.
 */
static bool reclaim_chunk(struct store *store, struct alloc *alloc)
{
    pthread_mutex_unlock(&store->lock);
    bool reclaimed = compact_cells(store, alloc);
    pthread_mutex_lock(&store->lock);
    store->reclaims += reclaimed;
    return reclaimed;
}

static bool place_cell(struct store *store, const struct candidate *candidate)
{
    struct alloc_block cell = placement_block(placement_of(store, candidate->handle));
    if (!blobs_append(store, candidate->handle, candidate->compressed_bytes))
        return false;
    alloc_give(alloc_at(store, cell.address), cell);
    return true;
}

/*
 * Allocates the blobs of the chosen candidates, and returns how many it put in
 * batch->pending_blobs. A cell stays raw if there is no room for its blob.
 */
static size_t place_blobs(struct store *store, struct batch *batch, size_t count)
{
    struct alloc *alloc = &store->allocs[batch->slabs.card];
    place_whole_chunks(store, batch->chosen, count);
    size_t pending_blobs = 0;
    for (size_t i = 0; i < count; i++) {
        const struct candidate *candidate = batch->chosen[i];
        const struct placement *placement = placement_of(store, candidate->handle);
        if (placement->kind == STORE_RAW && !place_cell(store, candidate) &&
            reclaim_chunk(store, alloc))
            place_cell(store, candidate);
        if (placement->kind == STORE_LZ4)
            batch->pending_blobs[pending_blobs++] =
                (struct pending_blob){candidate->handle, candidate->compressed_at};
    }
    /* Free a chunk for the next batch now, before writers fill the gaps. */
    if (pending_blobs && !alloc_room(alloc))
        reclaim_chunk(store, alloc);
    return pending_blobs;
}

bool settle_batch(struct store *store, struct selection selection)
{
    struct batch *batch = store->reduction->batch;
    if (!any_selected(store, selection))
        return false;
    uint64_t started = clock_now();
    take_batch(store, batch, selection);
    if (!batch->count)
        return false;
    analyze_batch(store, batch);

    store_lock_moves(store);
    pthread_mutex_lock(&store->lock);
    uint64_t used = store_used_bytes(store);
    size_t chosen = apply_verdicts(store, batch, selection.stage == STAGE_HOT);
    size_t pending_blobs = place_blobs(store, batch, chosen);
    store->reclaims += store_used_bytes(store) < used;
    pthread_mutex_unlock(&store->lock);
    blobs_copy_from_scratch(store, batch->pending_blobs, pending_blobs);
    store_unlock_moves(store);
    trace_timed(TRACE_COMPRESS, batch->bytes, started);
    return true;
}
