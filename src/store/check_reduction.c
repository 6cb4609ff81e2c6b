/* Recounts what compression and deduplication keep track of. */
#include <inttypes.h>
#include <stdlib.h>

#include "store/check.h"

struct tally {
    struct store_savings savings;
    uint64_t unsettled_bytes, unsettled_cell_bytes;
    uint64_t blobs, unsettled, fresh;
    uint32_t *duplicates; /* by handle */
};

static void count_duplicate(struct store_check *check, struct tally *tally, uint32_t handle)
{
    const struct store *store = check->store;
    uint64_t original = placement_of(store, handle)->address;
    if (!original || original >= store->handle_count ||
        (placement_of(store, (uint32_t)original)->kind > STORE_LZ4 &&
         placement_of(store, (uint32_t)original)->kind != STORE_SPILLED) ||
        detail_of(store, (uint32_t)original)->length != detail_of(store, handle)->length)
        check_problem(check, "placement %u: is a duplicate of no such contents", handle);
    else
        tally->duplicates[original]++;
    tally->savings.dedup += detail_raw_bytes(detail_of(store, handle));
}

static void count_placement(struct store_check *check, struct tally *tally, uint32_t handle)
{
    const struct placement *placement = placement_of(check->store, handle);
    const struct detail *detail = detail_of(check->store, handle);
    if (placement->kind == PLACEMENT_DUPLICATE)
        count_duplicate(check, tally, handle);
    if (placement->kind == STORE_ZERO)
        tally->savings.zeros += detail_raw_bytes(detail);
    if (placement->kind == STORE_LZ4 ||
        (placement->kind == STORE_SPILLED && detail->compressed_bytes))
        tally->savings.compress += blob_saved_bytes(check->store, handle);
    tally->blobs += placement->kind == STORE_LZ4;
    if (detail->unreferenced)
        tally->savings.dedup -= detail_raw_bytes(detail);
    if (detail->stage != STAGE_SETTLED) {
        tally->unsettled_bytes += coarse_size(detail->length);
        tally->unsettled_cell_bytes += detail_cell_bytes(detail);
        tally->unsettled++;
        tally->fresh += detail->stage == STAGE_FRESH;
        if (placement->kind != STORE_RAW || detail->duplicates || detail->indexed)
            check_problem(check, "placement %u: is settled and is not", handle);
    }
}

/*
 * Validates the next handle of a list that should have at most `*left` more entries. Returns 0 at
 * the list's end, and also, after reporting it, if the list is too long or corrupt.
 */
static uint32_t follow(struct store_check *check, uint32_t next, uint64_t *left)
{
    if (next && (next >= check->store->handle_count || !(*left)--)) {
        check_problem(check, "a list of placements runs astray");
        return 0;
    }
    return next;
}

/* The log, as far as it has been walked. */
struct log_walk {
    const struct alloc *alloc;
    uint64_t page, end, bytes; /* of the current page */
    uint64_t pages, all_bytes;
};

static void leave_page(struct store_check *check, struct log_walk *walk)
{
    if (walk->bytes && walk->bytes != walk->alloc->blob_bytes[walk->page])
        check_problem(check, "chunk %" PRIu64 ": miscounts its blobs", walk->page);
    walk->all_bytes += walk->bytes;
    walk->bytes = 0;
}

static void walk_piece(struct store_check *check, struct log_walk *walk, uint64_t address,
                       uint32_t bytes)
{
    uint64_t page = alloc_chunk_of(address), *cells = check->cells[walk->alloc->card];
    if (device_card_of(address) != walk->alloc->card || page >= walk->alloc->chunk_count) {
        check_problem(check, "a blob lies outside the volume");
        return;
    }
    bool same = walk->bytes && page == walk->page;
    if (same ? address < walk->end : cells[page] != 0)
        check_problem(check, "chunk %" PRIu64 ": has a blob that overlaps or is out of order",
                      page);
    if (!same) {
        leave_page(check, walk);
        walk->page = page;
        walk->pages++;
    }
    cells[page] = UINT64_MAX;
    walk->bytes += blob_capacity(bytes);
    walk->end = address + blob_capacity(bytes);
}

static void check_log(struct store_check *check, const struct alloc *alloc, uint64_t *blobs)
{
    const struct store *store = check->store;
    struct log_walk walk = {.alloc = alloc};
    for (uint32_t handle = store->reduction->lists[alloc->card].log.first;
         (handle = follow(check, handle, blobs)); handle = detail_of(store, handle)->next) {
        struct device_blob blob = blob_of(store, handle);
        walk_piece(check, &walk, blob.head, blob.head_bytes);
        if (blob.tail_bytes)
            walk_piece(check, &walk, blob.tail, blob.tail_bytes);
    }
    leave_page(check, &walk);
    if (walk.pages != alloc->blob_pages || walk.all_bytes != alloc->all_blob_bytes)
        check_problem(check, "the log of blobs is not what the allocator counts");
}

static void check_backlog(struct store_check *check, const struct tally *tally)
{
    const struct store *store = check->store;
    uint64_t left = tally->unsettled;
    for (unsigned i = 0; i < store->cards; i++)
        for (enum stage stage = STAGE_FRESH; stage < STAGE_COUNT; stage++)
            for (uint32_t handle = store->reduction->lists[i].stages[stage].first;
                 (handle = follow(check, handle, &left));)
                handle = detail_of(store, handle)->next;
    uint64_t fresh = tally->fresh;
    for (unsigned i = 0; i < store->cards; i++)
        for (size_t list = 0; list < ARRAY_LEN(store->reduction->lists[i].writers); list++)
            for (uint32_t handle = store->reduction->lists[i].writers[list].first;
                 (handle = follow(check, handle, &fresh));)
                handle = detail_of(store, handle)->later;
    if (left || fresh || tally->unsettled_bytes != store->reduction->unsettled_bytes ||
        tally->unsettled_cell_bytes != store->reduction->unsettled_cell_bytes)
        check_problem(check, "the backlog is not what it counts");
}

void check_reduction(struct store_check *check)
{
    const struct store *store = check->store;
    struct tally tally = {.duplicates = calloc(store->handle_count, sizeof *tally.duplicates)};
    if (!tally.duplicates) {
        check->out_of_memory = true;
        return;
    }
    for (uint32_t handle = 1; handle < store->handle_count; handle++)
        count_placement(check, &tally, handle);
    for (uint32_t handle = 1; handle < store->handle_count; handle++)
        if (tally.duplicates[handle] != detail_of(store, handle)->duplicates)
            check_problem(check, "placement %u: has %u duplicates but counts %u", handle,
                          tally.duplicates[handle], (uint32_t)detail_of(store, handle)->duplicates);
    free(tally.duplicates);
    for (unsigned i = 0; i < store->cards; i++)
        check_log(check, &store->allocs[i], &tally.blobs);
    if (tally.blobs)
        check_problem(check, "there are blobs that are in no log");
    check_backlog(check, &tally);
    struct store_savings counted = store->reduction->savings;
    if (tally.savings.compress != counted.compress || tally.savings.dedup != counted.dedup ||
        tally.savings.zeros != counted.zeros)
        check_problem(check, "the savings are not what is counted");
}
