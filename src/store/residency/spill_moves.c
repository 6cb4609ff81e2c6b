/*
 * Moves chunks between the card and the spill file. Only placements change, so this takes no file's
 * lock, and shared chunks and views follow at once. A blob stays compressed. All reads and writes
 * wait during each step, and the old copy is freed only once the new one is known to be good.
 */
#include <errno.h>
#include <stdlib.h>

#include "store/residency/internal.h"

#define STEP_CHUNKS 1024

struct step {
    struct store *store;
    char *buffer;
    size_t count;
    uint64_t bytes;
    struct move {
        uint32_t handle, bytes; /* it takes `bytes` of the buffer, and of the file */
        uint64_t at;            /* in the file */
        char *data;
        struct alloc_block to; /* on the card, for a raw chunk that comes back */
    } moves[STEP_CHUNKS];
};

/* Equal sizes are grouped, so that their cells lie end to end in the file. */
static int compare_places(const void *a, const void *b, void *store)
{
    const struct placement *x = placement_of(store, *(const uint32_t *)a),
                           *y = placement_of(store, *(const uint32_t *)b);
    uint64_t x_bytes = spill_block_bytes(x->capacity), y_bytes = spill_block_bytes(y->capacity);
    return x_bytes != y_bytes ? compare_u64(&x_bytes, &y_bytes)
                              : compare_u64(&x->address, &y->address);
}

static bool has_room(const struct step *step)
{
    return step->count < STEP_CHUNKS && step->bytes + CHUNK_BYTES <= MOVE_BUFFER_BYTES;
}

static struct move *add_move(struct step *step, uint32_t handle, uint64_t at)
{
    struct move *move = &step->moves[step->count++];
    *move = (struct move){handle, spill_block_bytes(placement_of(step->store, handle)->capacity),
                          at, .data = step->buffer + step->bytes};
    step->bytes += move->bytes;
    return move;
}

/* Reads or writes all of the step's chunks, with one call for each run. */
static int transfer(const struct step *step, bool writes)
{
    int status = 0;
    for (size_t first = 0, end; !status && first < step->count; first = end) {
        const struct move *move = &step->moves[first];
        uint64_t bytes = move->bytes;
        for (end = first + 1; end < step->count && step->moves[end].at == move->at + bytes; end++)
            bytes += step->moves[end].bytes;
        status = spill_transfer(step->store, writes, move->at, move->data, bytes);
    }
    return status;
}

/* Out */

/* The bytes to copy: an exported chunk's capacity may reach past the end of its export. */
static uint32_t card_bytes(const struct store *store, const struct placement *placement)
{
    return placement->kind == STORE_EXPORTED
               ? (uint32_t)min_u64(placement->capacity, exports_rest(store, placement->address))
               : placement->capacity;
}

static int plan_out(struct step *step, uint32_t handle, struct device_wait *wait)
{
    struct store *store = step->store;
    const struct placement *placement = placement_of(store, handle);
    uint64_t at;
    if ((!placement_is_plain(placement) && placement->kind != STORE_LZ4) ||
        placement_poisoned(store, handle, placement->capacity))
        return 0;
    int status = spill_take(store, placement->capacity, false, &at);
    if (status)
        return status;
    char *data = add_move(step, handle, at)->data;
    if (placement->kind == STORE_LZ4)
        blob_read(store, handle, data, wait);
    else
        device_read(store->device, placement->address, data, card_bytes(store, placement), wait);
    return 0;
}

/* The caller holds store->lock. */
static void depart(struct store *store, struct move move)
{
    struct placement *placement = placement_of(store, move.handle);
    if (store->reduction) {
        backlog_set_stage(store, move.handle, STAGE_SETTLED);
        duplicates_forget(store, move.handle);
    }
    if (placement->kind == STORE_LZ4) {
        blobs_release(store, move.handle);
        store->reduction->savings.compress += blob_saved_bytes(store, move.handle);
    } else if (placement->kind == STORE_EXPORTED) {
        exports_let_go(store, move.handle);
    } else {
        placement_give_block(store, move.handle);
    }
    placement_set(placement, STORE_SPILLED, (struct alloc_block){move.at, placement->capacity});
    store->residency.spill.bytes += placement->capacity;
}

/* Takes handles from the front of the list. */
static int step_out(struct step *step, const uint32_t **next, const uint32_t *end)
{
    struct store *store = step->store;
    struct device_wait wait = {0};
    int planned = 0;
    while (!planned && *next < end && has_room(step))
        planned = plan_out(step, *(*next)++, &wait);
    int status = device_wait(store->device, &wait);
    if (!status)
        status = transfer(step, true);
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < step->count; i++) {
        if (status)
            spill_give(store, step->moves[i].at);
        else
            depart(store, step->moves[i]);
    }
    pthread_mutex_unlock(&store->lock);
    return status ? status : planned;
}

/* In */

/* Returns a card with a free chunk, after adding an arena if need be, or NULL. */
static struct alloc *find_room(struct store *store, unsigned first, uint32_t capacity)
{
    for (unsigned i = 0; i < store->cards; i++) {
        struct alloc *alloc = &store->allocs[(first + i) % store->cards];
        pthread_mutex_lock(&store->lock);
        /* The chunk counts towards the size already, so only the limit on the card applies. */
        store->residency.spill.bytes -= capacity;
        store_update_limit(store);
        bool has = alloc_room(alloc);
        pthread_mutex_unlock(&store->lock);
        has = has || arenas_grow(store, alloc->card);
        pthread_mutex_lock(&store->lock);
        store->residency.spill.bytes += capacity;
        pthread_mutex_unlock(&store->lock);
        if (has)
            return alloc;
    }
    return NULL;
}

/* The caller holds store->lock. */
static void reindex(struct store *store, uint32_t handle)
{
    struct detail *detail = detail_of(store, handle);
    if (placement_of(store, handle)->kind == STORE_RAW && !detail->duplicates && !detail->reserved)
        backlog_set_stage(store, handle, STAGE_FRESH);
    else if (store->reduction->features.dedup && !detail->reserved)
        duplicates_restore(store, handle);
}

/* Gives the chunk its place on the card, and queues its bytes. Returns false if there is no room.
 */
static bool arrive(struct store *store, struct move *move, struct alloc_hint *hint,
                   struct device_wait *wait)
{
    struct placement *placement = placement_of(store, move->handle);
    uint32_t capacity = placement->capacity, blob_bytes = spilled_blob_bytes(store, move->handle);
    struct alloc *alloc =
        find_room(store, hint->after == ALLOC_NONE ? 0 : device_card_of(hint->after), capacity);
    if (!alloc)
        return false;
    if (hint->after != ALLOC_NONE && device_card_of(hint->after) != alloc->card)
        hint->after = ALLOC_NONE;
    pthread_mutex_lock(&store->lock);
    store->limit.most = store->limit.taken + 1;
    bool placed = blob_bytes ? blobs_return(store, move->handle, alloc->card)
                             : alloc_take(alloc, capacity, *hint, &move->to);
    if (placed && !blob_bytes) {
        placement_set(placement, STORE_RAW, move->to);
        alloc_set_owner(alloc, move->to.address, move->handle);
        hint->after = capacity == CHUNK_BYTES ? move->to.address : hint->after;
    }
    store->residency.spill.bytes -= placed ? capacity : 0;
    store_update_limit(store);
    pthread_mutex_unlock(&store->lock);
    if (!placed)
        return false;
    struct device_blob blob = blob_bytes
                                  ? blob_of(store, move->handle)
                                  : (struct device_blob){move->to.address, .head_bytes = capacity};
    device_upload(store->device, blob.head, move->data, blob.head_bytes, wait);
    device_upload(store->device, blob.tail, move->data + blob.head_bytes, blob.tail_bytes, wait);
    return true;
}

static int step_in(struct step *step, const uint32_t **next, const uint32_t *end)
{
    struct store *store = step->store;
    for (; *next < end && has_room(step); ++*next) {
        bool repeated = step->count && step->moves[step->count - 1].handle == **next;
        if (placement_of(store, **next)->kind == STORE_SPILLED && !repeated)
            add_move(step, **next, placement_of(store, **next)->address);
    }
    int status = transfer(step, false);
    if (status)
        return status;
    struct device_wait wait = {0};
    struct alloc_hint hint = {ALLOC_NONE, step->count};
    size_t arrived = 0;
    while (arrived < step->count && arrive(store, &step->moves[arrived], &hint, &wait))
        arrived++;
    status = device_wait(store->device, &wait);
    pthread_mutex_lock(&store->lock);
    for (const struct move *move = step->moves; move < step->moves + arrived; move++) {
        if (status) {
            depart(store, *move);
            continue;
        }
        spill_give(store, move->at);
        if (store->reduction)
            reindex(store, move->handle);
    }
    pthread_mutex_unlock(&store->lock);
    return !status && arrived < step->count ? -ENOSPC : status;
}

static int move_all(struct store *store, uint32_t *handles, size_t count,
                    int (*run)(struct step *, const uint32_t **, const uint32_t *))
{
    if (!count)
        return 0;
    struct step *step = malloc(sizeof *step);
    /* The driver may refuse to pin when the card is full, which is when chunks must leave it. */
    char *pinned = buffer_for_moves(store),
         *ordinary = pinned ? NULL : aligned_alloc(SPILL_BLOCK_BYTES, MOVE_BUFFER_BYTES);
    int status = step && (pinned || ordinary) ? 0 : -ENOMEM;
    store_lock_moves(store);
    qsort_r(handles, count, sizeof *handles, compare_places, store);
    store_unlock_moves(store);
    for (const uint32_t *next = handles; !status && next < handles + count;) {
        step->store = store;
        step->buffer = pinned ? pinned : ordinary;
        step->count = step->bytes = 0;
        store_lock_moves(store);
        status = run(step, &next, handles + count);
        store_unlock_moves(store);
    }
    free(ordinary);
    free(step);
    return status;
}

int spill_out(struct store *store, uint32_t *handles, size_t count)
{
    return move_all(store, handles, count, step_out);
}

int spill_in(struct store *store, uint32_t *handles, size_t count)
{
    return move_all(store, handles, count, step_in);
}
