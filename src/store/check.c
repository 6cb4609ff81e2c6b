/*
 * The store's consistency check: recounts what the maps refer to, and compares that with the
 * reference counts and the allocator.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "store/check.h"
#include "store/residency/internal.h"

#define MAX_PROBLEM_BYTES (64 * KIB)

struct seen_node {
    struct table_link link;
    const struct map_node *node;
    uint32_t references;
};

void check_problem(struct store_check *check, const char *format, ...)
{
    /*
     * If memory ran out, the recount is incomplete, and differences are no fault of the volume's.
     */
    if (check->out_of_memory || check->problems->length > MAX_PROBLEM_BYTES)
        return;
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(check->problems, format, arguments);
    va_end(arguments);
    buf_add_char(check->problems, '\n');
}

struct store_check *store_check_begin(struct store *store, struct buf *problems)
{
    struct store_check *check = malloc(sizeof *check);
    if (!check)
        return NULL;
    pthread_mutex_lock(&store->turn);
    if (store->residency.settings.backed) /* whose readers change the caches */
        store_lock_moves(store);
    *check = (struct store_check){
        .store = store,
        .problems = problems,
        .budget.limit = UINT64_MAX,
        .references = calloc(store->handle_count, sizeof(uint32_t)),
    };
    check->out_of_memory = !check->references;
    for (unsigned i = 0; i < store->cards; i++) {
        check->cells[i] = calloc(store->allocs[i].chunk_count + 1, sizeof(uint64_t));
        check->out_of_memory = check->out_of_memory || !check->cells[i];
    }
    return check;
}

static uint64_t hash_pointer(const struct map_node *node)
{
    return (uintptr_t)node * 0x9e3779b97f4a7c15U >> 32;
}

static uint64_t hash_seen(const struct table_link *link)
{
    return hash_pointer(((const struct seen_node *)link)->node);
}

/* Counts one reference to the node, and says whether it is the first. */
static bool first_visit(struct store_check *check, const struct map_node *node)
{
    for (struct table_link *at = table_chain(&check->nodes, hash_pointer(node)); at;
         at = at->next) {
        if (((struct seen_node *)at)->node == node) {
            ((struct seen_node *)at)->references++;
            return false;
        }
    }
    struct seen_node *seen = malloc(sizeof *seen);
    if (seen)
        *seen = (struct seen_node){.node = node, .references = 1};
    if (seen && !table_insert(&check->nodes, &check->budget, &seen->link, hash_seen))
        return true;
    free(seen);
    check->out_of_memory = true;
    return false;
}

static void count_entry(struct store_check *check, union map_entry entry, unsigned height)
{
    if (!height) {
        if (entry.slot.placement < check->store->handle_count)
            check->references[entry.slot.placement]++;
    } else if (entry.child && first_visit(check, entry.child)) {
        for (unsigned i = 0; i < MAP_FANOUT; i++)
            count_entry(check, entry.child->entries[i], height - 1);
    }
}

static const char *slot_fault(const struct store *store, const struct store_file *file,
                              uint64_t index, struct slot slot)
{
    const struct placement *placement = placement_of(store, slot.placement);
    if (placement->kind == PLACEMENT_UNUSED)
        return "has no placement";
    bool raw = placement_is_plain(placement) ||
               (placement->kind == STORE_SPILLED && !spilled_blob_bytes(store, slot.placement));
    if ((raw && slot.stored > placement->capacity) ||
        (store->reduction && slot.stored > detail_of(store, slot.placement)->length))
        return "holds more than its placement";
    if (slot.reserved &&
        (!raw || (store->reduction && (detail_of(store, slot.placement)->stage != STAGE_SETTLED ||
                                       detail_of(store, slot.placement)->indexed))))
        return "is reserved but open to packing";
    if (slot.stored && index * CHUNK_BYTES + slot.stored > file->size)
        return "holds bytes past the end of the file";
    return slot.stored || slot.reserved ? NULL : "takes memory and holds nothing";
}

void store_check_file(struct store_check *check, const struct store_file *file, uint64_t name)
{
    if (check->out_of_memory)
        return;
    count_entry(check, file->map.root, file->map.height);
    struct map_cursor cursor = {.map = &file->map};
    struct slot slot;
    uint64_t blocks = 0;
    for (uint64_t index = 0; (index = map_next(&cursor, index, &slot)) != MAP_END; index++) {
        bool exists = slot.placement < check->store->handle_count;
        const char *fault =
            exists ? slot_fault(check->store, file, index, slot) : "has no placement";
        if (fault)
            check_problem(check, "inode %" PRIu64 ": chunk %" PRIu64 " %s", name, index, fault);
        else if (placement_of(check->store, slot.placement)->kind == STORE_EXPORTED)
            check_exported_chunk(check, name, index, slot.placement);
        blocks += exists ? slot_blocks(check->store, slot) : 0;
    }
    if (blocks != file->blocks)
        check_problem(check, "inode %" PRIu64 ": has %" PRIu64 " blocks but counts %" PRIu64, name,
                      blocks, file->blocks);
}

/* The bits of `cells` for bytes [start, start + length) of a chunk. */
static uint64_t cell_mask(uint64_t start, uint32_t length)
{
    return UINT64_MAX >> (64 - length / ALLOC_SMALLEST) << start / ALLOC_SMALLEST;
}

/* Returns the bytes that the placement takes. */
static uint64_t check_placement(struct store_check *check, uint32_t handle)
{
    const struct placement *placement = placement_of(check->store, handle);
    const struct alloc *alloc = alloc_at(check->store, placement->address);
    if (placement->references != check->references[handle])
        check_problem(check, "placement %u: has %u references but counts %u", handle,
                      check->references[handle], (uint32_t)placement->references);
    bool kept = placement->references ||
                (check->store->reduction && detail_of(check->store, handle)->duplicates);
    if (kept == (placement->kind == PLACEMENT_UNUSED))
        check_problem(check, "placement %u: %s", handle, kept ? "is free but named" : "is lost");
    if (placement->kind != STORE_RAW)
        return placement->kind == STORE_LZ4 ? placement->capacity : 0;
    uint64_t chunk = alloc_chunk_of(placement->address);
    const struct class_page *page = chunk < alloc->chunk_count ? alloc->pages[chunk] : NULL;
    if (chunk >= alloc->chunk_count ||
        placement->capacity != (page ? page->cell_bytes : CHUNK_BYTES) ||
        placement->address % placement->capacity) {
        check_problem(check, "placement %u: is no block of the allocator", handle);
        return 0;
    }
    if (page && page->owners[placement->address % CHUNK_BYTES / page->cell_bytes] != handle)
        check_problem(check, "placement %u: is not the owner of its cell", handle);
    uint64_t mask = cell_mask(placement->address % CHUNK_BYTES, placement->capacity);
    if (check->cells[alloc->card][chunk] & mask)
        check_problem(check, "placement %u: overlaps another", handle);
    check->cells[alloc->card][chunk] |= mask;
    return placement->capacity;
}

/* The bits of `cells` that the allocator has handed out in a chunk. */
static uint64_t allocated_cells(const struct alloc *alloc, uint64_t chunk)
{
    const struct class_page *page = alloc->pages[chunk];
    if (!alloc_chunk_used(alloc, chunk))
        return 0;
    uint64_t cells = page && page->taken ? 0 : UINT64_MAX;
    for (uint64_t i = 0; page && i < CHUNK_BYTES / page->cell_bytes; i++)
        if (page->taken >> i & 1)
            cells |= cell_mask(i * page->cell_bytes, page->cell_bytes);
    return cells;
}

/* Returns how many chunks are in use. */
static uint64_t check_chunks(struct store_check *check, const struct alloc *alloc)
{
    uint64_t used = 0, free_chunks = 0, open_cells = 0;
    for (uint64_t chunk = 0; chunk < alloc->chunk_count; chunk++) {
        uint64_t cells = allocated_cells(alloc, chunk), found = check->cells[alloc->card][chunk];
        if (cells != found)
            check_problem(check, "chunk %" PRIu64 ": %s",
                          alloc_address_of(alloc, chunk) / CHUNK_BYTES,
                          found & ~cells ? "in use but free" : "allocated but not in use");
        used += alloc_chunk_used(alloc, chunk);
        free_chunks += !alloc_chunk_taken(alloc, chunk);
        const struct class_page *page = alloc->pages[chunk];
        if (page)
            open_cells +=
                CHUNK_BYTES / page->cell_bytes - (unsigned)__builtin_popcountll(page->taken);
    }
    for (size_t i = 0; i < ALLOC_CLASSES; i++)
        open_cells -= alloc->open_cells[i];
    if (open_cells)
        check_problem(check, "allocator: miscounts its free cells");
    if (free_chunks != alloc->free_chunks || used + free_chunks != alloc->present_chunks)
        check_problem(check,
                      "allocator: has %" PRIu64 " of %" PRIu64 " chunks free but counts %" PRIu64
                      " of %" PRIu64,
                      free_chunks, used + free_chunks, alloc->free_chunks, alloc->present_chunks);
    return used;
}

static void check_allocator(struct store_check *check)
{
    const struct store *store = check->store;
    uint64_t used = check_exports(check), chunks = used / CHUNK_BYTES;
    for (uint32_t handle = 1; handle < store->handle_count; handle++)
        used += check_placement(check, handle);
    if (store->reduction)
        check_reduction(check);
    for (unsigned i = 0; i < store->cards; i++)
        chunks += check_chunks(check, &store->allocs[i]);
    if (used != store_used_bytes(store) || chunks != store->limit.taken)
        check_problem(check,
                      "allocator: has %" PRIu64 " bytes used in %" PRIu64
                      " chunks but counts %" PRIu64 " in %" PRIu64,
                      used, chunks, store_used_bytes(store), store->limit.taken);
}

static void check_and_free_node(struct table_link *link, void *context)
{
    struct store_check *check = context;
    struct seen_node *seen = (struct seen_node *)link;
    if (seen->references != seen->node->references)
        check_problem(check, "a map node has %u references but counts %u", seen->references,
                      (uint32_t)seen->node->references);
    free(seen);
}

int store_check_end(struct store_check *check)
{
    if (!check->out_of_memory)
        check_caches(check);
    if (!check->out_of_memory)
        check_allocator(check);
    check_spill(check);
    table_each(&check->nodes, check_and_free_node, check);
    table_clear(&check->nodes, &check->budget);
    int status = check->out_of_memory || check->problems->failed ? -ENOMEM : 0;
    if (check->store->residency.settings.backed)
        store_unlock_moves(check->store);
    pthread_mutex_unlock(&check->store->turn);
    free(check->references);
    for (unsigned i = 0; i < DEVICE_MAX_CARDS; i++)
        free(check->cells[i]);
    free(check);
    return status;
}
