/*
 * The log of blobs: keeps their order, which is also their order within each page, and closes the
 * gaps between them.
 */
#include <stdlib.h>

#include "base/trace.h"
#include "store/reduction.h"

#define COPY_TRIES 3

/* Cheap compaction moves a stretch only if its gaps are at least 1/CHEAP_SHARE of its size. */
#define CHEAP_SHARE 16

static uint64_t end_of(const struct store *store, uint32_t handle)
{
    return handle ? blob_end(blob_of(store, handle)) : 0;
}

static void set_blob(struct store *store, uint32_t handle, struct device_blob blob)
{
    struct detail *detail = detail_of(store, handle);
    placement_set(placement_of(store, handle), STORE_LZ4,
                  (struct alloc_block){blob.head, blob_capacity(blob_bytes(blob))});
    detail->tail_chunk = (uint32_t)alloc_chunk_of(blob.tail);
    detail->compressed_bytes = (uint16_t)blob_bytes(blob);
}

static bool append(struct store *store, uint32_t handle, unsigned card, uint32_t bytes)
{
    struct list *log = &store->reduction->lists[card].log;
    struct device_blob blob;
    if (!alloc_append_blob(&store->allocs[card], end_of(store, log->last), bytes, &blob))
        return false;
    set_blob(store, handle, blob);
    detail_of(store, handle)->decompress_cache = 0;
    list_append(store, log, handle);
    return true;
}

bool blobs_append(struct store *store, uint32_t handle, uint32_t bytes)
{
    if (!append(store, handle, device_card_of(placement_of(store, handle)->address), bytes))
        return false;
    store->reduction->savings.compress += blob_saved_bytes(store, handle);
    return true;
}

bool blobs_return(struct store *store, uint32_t handle, unsigned card)
{
    return append(store, handle, card, detail_of(store, handle)->compressed_bytes);
}

void blobs_release(struct store *store, uint32_t handle)
{
    struct reduction *reduction = store->reduction;
    if (reduction->slide_next == handle)
        reduction->slide_next = detail_of(store, handle)->next;
    list_remove(store, &lists_of(store, handle)->log, handle);
    struct device_blob blob = blob_of(store, handle);
    alloc_give_blob(alloc_at(store, blob.head), blob);
    reduction->savings.compress -= blob_saved_bytes(store, handle);
}

/*
 * Scratch has the only copy, so a failure is retried. If the last try fails, reading the blobs
 * gives EIO.
 */
void blobs_copy_from_scratch(struct store *store, const struct pending_blob *pending_blobs,
                             size_t count)
{
    for (int tries = 0; tries < COPY_TRIES; tries++) {
        struct device_wait wait = {0};
        for (const struct pending_blob *pending_blob = pending_blobs;
             pending_blob < pending_blobs + count; pending_blob++) {
            struct device_blob blob = blob_of(store, pending_blob->handle);
            device_copy_tracked(store->device, blob.head, pending_blob->address, blob.head_bytes,
                                &wait);
            device_copy_tracked(store->device, blob.tail, pending_blob->address + blob.head_bytes,
                                blob.tail_bytes, &wait);
        }
        if (!device_wait(store->device, &wait))
            return;
    }
}

/*
 * Compaction. Blobs slide towards the start of the log, through scratch. A *stretch* is a run of
 * consecutive blobs that moves in one step.
 */

struct stretch {
    struct alloc *alloc;
    struct pending_blob pending_blobs[BATCH_CHUNKS];
    size_t count;
    uint64_t bytes, gaps;
};

static uint64_t gap_before(const struct store *store, uint32_t handle)
{
    uint64_t after = end_of(store, detail_of(store, handle)->previous);
    uint64_t head = placement_of(store, handle)->address;
    if (after % CHUNK_BYTES && after / CHUNK_BYTES == head / CHUNK_BYTES)
        return head - after;
    return -after % CHUNK_BYTES + head % CHUNK_BYTES;
}

/*
 * Collects the next stretch, without the blobs before its first gap. A poisoned blob must not move,
 * so it ends the stretch.
 */
static void plan_stretch(struct store *store, struct stretch *stretch)
{
    struct reduction *reduction = store->reduction;
    stretch->count = stretch->bytes = stretch->gaps = 0;
    for (size_t seen = 0; seen < BATCH_CHUNKS && reduction->slide_next; seen++) {
        uint32_t handle = reduction->slide_next, capacity = placement_of(store, handle)->capacity;
        if (stretch->bytes + capacity > reduction->work_bytes)
            return;
        reduction->slide_next = detail_of(store, handle)->next;
        if (placement_poisoned(store, handle, 0))
            return;
        stretch->gaps += gap_before(store, handle);
        if (!stretch->gaps)
            continue;
        stretch->pending_blobs[stretch->count++] = (struct pending_blob){
            handle, device_address_on(reduction->work + stretch->bytes, stretch->alloc->card)};
        stretch->bytes += capacity;
    }
}

static void slide_stretch(struct store *store, const struct stretch *stretch)
{
    const struct pending_blob *end = stretch->pending_blobs + stretch->count;
    struct device_wait wait = {0};
    for (const struct pending_blob *pending_blob = stretch->pending_blobs; pending_blob < end;
         pending_blob++) {
        struct device_blob blob = blob_of(store, pending_blob->handle);
        device_copy_tracked(store->device, pending_blob->address, blob.head, blob.head_bytes,
                            &wait);
        device_copy_tracked(store->device, pending_blob->address + blob.head_bytes, blob.tail,
                            blob.tail_bytes, &wait);
    }
    if (device_wait(store->device, &wait))
        return;
    pthread_mutex_lock(&store->lock);
    uint64_t pages = stretch->alloc->blob_pages;
    for (const struct pending_blob *pending_blob = stretch->pending_blobs; pending_blob < end;
         pending_blob++) {
        uint64_t after = end_of(store, detail_of(store, pending_blob->handle)->previous);
        set_blob(store, pending_blob->handle,
                 alloc_slide_blob(stretch->alloc, after, blob_of(store, pending_blob->handle)));
    }
    store->reclaims += stretch->alloc->blob_pages < pages;
    pthread_mutex_unlock(&store->lock);
    blobs_copy_from_scratch(store, stretch->pending_blobs, stretch->count);
    trace_count(TRACE_COMPACT, stretch->bytes);
}

/*
 * Slides the next stretch; with `cheap`, only if that gains enough. Returns false at the end of the
 * log.
 */
static bool slide_step(struct store *store, struct stretch *stretch, bool cheap)
{
    store_lock_moves(store);
    plan_stretch(store, stretch);
    if (stretch->count &&
        (!cheap || stretch->gaps >= max_u64(CHUNK_BYTES, stretch->bytes / CHEAP_SHARE)))
        slide_stretch(store, stretch);
    bool more = store->reduction->slide_next;
    store_unlock_moves(store);
    return more;
}

/*
 * Restarts compaction at the start of the log. Returns false if even closing every gap would free
 * no page.
 */
static bool rewind_log(struct store *store, const struct alloc *alloc)
{
    pthread_mutex_lock(&store->lock);
    store->reduction->slide_next = store->reduction->lists[alloc->card].log.first;
    bool useful = alloc->blob_pages > div_up(alloc->all_blob_bytes, CHUNK_BYTES);
    pthread_mutex_unlock(&store->lock);
    return useful;
}

void blobs_compact(struct store *store, unsigned card, enum effort effort)
{
    struct stretch *stretch = malloc(sizeof *stretch);
    if (!stretch)
        return;
    stretch->alloc = &store->allocs[card];
    uint64_t reclaims = store->reclaims;
    if (effort != EFFORT_ALL && rewind_log(store, stretch->alloc))
        while (slide_step(store, stretch, true))
            continue;
    if (effort != EFFORT_CHEAP && store->reclaims == reclaims && rewind_log(store, stretch->alloc))
        while (slide_step(store, stretch, false))
            continue;
    free(stretch);
}
