/*
 * Moves an export's chunks back to the arenas, from its last piece to its first. Only placements
 * change, so this takes no file's lock, and views follow at once.
 */
#include <stdlib.h>

#include "base/trace.h"
#include "store/export/internal.h"
#include "store/reduction.h"

/* The chunks that lie in an export's last piece, even if only in part. */
struct departure {
    struct store_export *export;
    uint64_t first, count; /* indexes in the file */
    uint64_t found;
    struct departing_chunk {
        uint32_t handle; /* 0 for a chunk that is not in the export */
        struct alloc_block to;
    } chunks[];
};

static uint64_t offset_in_file(const struct store_export *export, uint64_t address)
{
    return address - export->memory.address - export->request.shift;
}

static void find_chunks(struct store *store, struct departure *departure)
{
    pthread_mutex_lock(&store->lock);
    for (uint32_t handle = 1; handle < store->handle_count; handle++) {
        const struct placement *placement = placement_of(store, handle);
        uint64_t at =
            offset_in_file(departure->export, placement->address) / CHUNK_BYTES - departure->first;
        if (placement->kind == STORE_EXPORTED && at < departure->count) {
            departure->chunks[at].handle = handle;
            departure->found++;
        }
    }
    pthread_mutex_unlock(&store->lock);
}

/* The volume's size does not apply, since the piece is about to be freed. */
static bool take_blocks(struct store *store, struct alloc *alloc, struct departure *departure)
{
    struct alloc_hint hint = {ALLOC_NONE, departure->found};
    bool taken = true;
    pthread_mutex_lock(&store->lock);
    store->limit.most = UINT64_MAX;
    for (uint64_t i = 0; taken && i < departure->count; i++) {
        struct departing_chunk *chunk = &departure->chunks[i];
        if (!chunk->handle)
            continue;
        taken = alloc_take(alloc, placement_of(store, chunk->handle)->capacity, hint, &chunk->to);
        hint.after = chunk->to.capacity == CHUNK_BYTES ? chunk->to.address : hint.after;
        hint.span--;
    }
    store_update_limit(store);
    pthread_mutex_unlock(&store->lock);
    return taken;
}

static bool copy_chunks(struct store *store, const struct departure *departure)
{
    struct device_wait wait = {0};
    for (uint64_t i = 0; i < departure->count; i++) {
        const struct departing_chunk *chunk = &departure->chunks[i];
        if (!chunk->handle)
            continue;
        const struct placement *placement = placement_of(store, chunk->handle);
        uint64_t rest =
            departure->export->size - offset_in_file(departure->export, placement->address);
        device_copy_tracked(store->device, chunk->to.address, placement->address,
                            min_u64(placement->capacity, rest), &wait);
    }
    trace_count(TRACE_COMPACT, departure->found * CHUNK_BYTES);
    return !device_wait(store->device, &wait);
}

/* The caller holds store->lock. */
static void arrive(struct store *store, struct store_export *export, struct departing_chunk chunk)
{
    placement_set(placement_of(store, chunk.handle), STORE_RAW, chunk.to);
    alloc_set_owner(alloc_at(store, chunk.to.address), chunk.to.address, chunk.handle);
    export->placements--;
    if (!store->reduction || detail_of(store, chunk.handle)->reserved)
        return;
    /* Whoever had the export mapped may have written to it. */
    detail_of(store, chunk.handle)->other_writers |= export->other_writers;
    backlog_set_stage(store, chunk.handle, STAGE_FRESH);
}

static void conclude(struct store *store, struct alloc *alloc, struct departure *departure,
                     bool copied)
{
    pthread_mutex_lock(&store->lock);
    for (uint64_t i = 0; i < departure->count; i++) {
        struct departing_chunk *chunk = &departure->chunks[i];
        if (chunk->to.capacity && copied)
            arrive(store, departure->export, *chunk);
        else if (chunk->to.capacity)
            alloc_give(alloc, chunk->to);
        chunk->to.capacity = 0;
    }
    pthread_mutex_unlock(&store->lock);
}

static bool move_chunks(struct store *store, struct departure *departure)
{
    find_chunks(store, departure);
    bool copied = !departure->found;
    for (unsigned i = 0; !copied && i < store->cards; i++) {
        struct alloc *alloc = &store->allocs[(departure->export->request.card + i) % store->cards];
        copied = balance_provide(store, alloc->card, departure->found) &&
                 take_blocks(store, alloc, departure) && copy_chunks(store, departure);
        conclude(store, alloc, departure, copied);
    }
    return copied;
}

static bool empty_last_piece(struct store *store, struct store_export *export)
{
    pthread_mutex_lock(&store->lock);
    bool empty = !export->placements;
    pthread_mutex_unlock(&store->lock);
    if (empty)
        return true;
    uint64_t shift = export->request.shift;
    uint64_t first = sub_or_zero(device_export_last_piece(&export->memory), shift) / CHUNK_BYTES;
    uint64_t count = div_up(export->memory.held_bytes - shift, CHUNK_BYTES) - first;
    struct departure *departure = calloc(1, sizeof *departure + count * sizeof *departure->chunks);
    if (!departure)
        return false;
    *departure = (struct departure){export, first, count, .found = 0};
    store_lock_moves(store);
    empty = move_chunks(store, departure);
    store_unlock_moves(store);
    free(departure);
    return empty;
}

bool export_move_out(struct store *store, struct store_export *export)
{
    struct device_export *memory = &export->memory;
    for (bool emptied = true; emptied && memory->held_bytes;) {
        uint64_t before = memory->held_bytes;
        emptied = empty_last_piece(store, export);
        if (emptied) {
            pthread_mutex_lock(&store->lock);
            export->whole = false;
            pthread_mutex_unlock(&store->lock);
            device_export_shrink(store->device, memory);
            exports_charge(store, export->request.card, -(int64_t)(before - memory->held_bytes));
        }
        balance_exactly(store, export->request.card);
    }
    return !memory->held_bytes;
}
