/*
 * Moves a file into an export, a piece at a time. For each piece the volume first gives up what
 * arenas it can, and the chunks that have been copied then make room for the next.
 */
#include <errno.h>

#include "base/size.h"
#include "store/export/internal.h"
#include "store/residency/internal.h"

/* What freeing some chunks would free, because nothing else refers to them. */
struct own_bytes {
    uint64_t resident, spilled;
};

static void count_own(const struct store *store, union map_entry entry, unsigned height,
                      uint64_t first, uint64_t end, struct own_bytes *own)
{
    if (first >= end)
        return;
    if (!height) {
        uint32_t handle = entry.slot.placement;
        const struct placement *placement =
            placement_exclusive(store, handle) ? placement_of(store, handle) : NULL;
        if (placement && placement->kind != STORE_EXPORTED)
            *(placement->kind == STORE_SPILLED ? &own->spilled : &own->resident) +=
                placement->capacity;
        return;
    }
    for (uint64_t i = 0; entry.child && entry.child->references == 1 && i < MAP_FANOUT; i++)
        count_own(store, entry.child->entries[i], height - 1,
                  first + (i << (height - 1) * MAP_SHIFT), end, own);
}

static struct own_bytes own_bytes(struct store *store, const struct store_file *file)
{
    struct own_bytes own = {0};
    const struct map *map = file->cache ? &file->cache->chunks.map : &file->map;
    store_lock_layout_shared(store);
    if (file->cache)
        pthread_rwlock_rdlock(&file->cache->lock);
    count_own(store, map->root, map->height, 0, div_up(file->size, CHUNK_BYTES), &own);
    if (file->cache)
        pthread_rwlock_unlock(&file->cache->lock);
    store_unlock_layout(store);
    return own;
}

/* Sets aside the room by which the export exceeds what the file frees, if the volume has it. */
static int promise_room(struct store *store, struct store_export *export,
                        const struct store_file *file, struct error *error)
{
    struct own_bytes own = own_bytes(store, file);
    uint64_t needed = sub_or_zero(export->memory.bytes, own.resident),
             below = use_now(store, 0) | USE_HOT;
    if (store->residency.limited) {
        use_promote(store, file);
        evict(store, (struct eviction){needed, .below = below});
    }
    pthread_mutex_lock(&store->lock);
    uint64_t taken = store->limit.taken * CHUNK_BYTES;
    uint64_t room = min_u64(
        sub_or_zero(residency_card_bytes(store), taken),
        sub_or_zero(store->total_bytes + own.spilled, taken + store->residency.spill.bytes));
    export->growth = sub_or_zero(needed, own.spilled);
    store->exports.promised_bytes = needed <= room ? needed : 0;
    store_update_limit(store);
    pthread_mutex_unlock(&store->lock);
    if (needed <= room)
        return 0;
    return error_set(
        error, -ENOSPC,
        "the file needs %s more to lie in memory of its own, and the volume has %s free",
        size_format(needed).text, size_format(room).text);
}

static void end_promise(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    store->exports.promised_bytes = 0;
    store_update_limit(store);
    pthread_mutex_unlock(&store->lock);
}

static int add_piece(struct store *store, struct store_export *export, struct error *error)
{
    unsigned card = export->request.card;
    int64_t bytes = (int64_t)device_export_next_piece_bytes(&export->memory);
    exports_charge(store, card, bytes);
    balance_give_up(store, card);
    int status = device_export_grow(store->device, &export->memory, error);
    if (status == -ENOMEM) {
        balance_exactly(store, card);
        status = device_export_grow(store->device, &export->memory, error);
    }
    if (status)
        exports_charge(store, card, -bytes);
    return status;
}

/* Writes every byte of the last piece: the file's, and zeros before and after them. */
static int fill_piece(struct store *store, const struct store_export *export,
                      const struct store_file *file)
{
    const struct device_export *memory = &export->memory;
    uint64_t shift = export->request.shift, start = device_export_last_piece(memory);
    uint64_t from = max_u64(start, shift), to = min_u64(memory->held_bytes, shift + file->size);
    struct device_wait wait = {0};
    device_clear(store->device, memory->address + start, from - start, &wait);
    store_read_to(store, file, from - shift,
                  (struct store_target){.address = memory->address + from}, to - from, &wait);
    device_clear(store->device, memory->address + to, memory->held_bytes - to, &wait);
    return device_wait(store->device, &wait);
}

static uint64_t address_in(const struct store_export *export, uint64_t index)
{
    return export->memory.address + export->request.shift + index * CHUNK_BYTES;
}

/* The caller holds store->layout. Chunks of zeros stay as they are, since they take no memory. */
static bool switch_chunk(struct store *store, struct store_export *export, struct store_file *file,
                         uint64_t index)
{
    struct slot *slot = map_edit(store, &file->map, index);
    if (!slot)
        return false;
    const struct placement *old = placement_of(store, slot->placement);
    if (old->kind == STORE_ZERO)
        return true;
    struct alloc_block block = {address_in(export, index),
                                slot->reserved ? old->capacity : alloc_capacity_for(slot->stored)};
    uint32_t handle = placement_create_exported(store, export, block);
    if (!handle)
        return false;
    placement_put(store, slot->placement);
    slot->placement = handle;
    backlog_add(store, file, *slot, 0);
    return true;
}

/*
 * Like switch_chunk(), for the run of whole raw chunks that only this file uses, from `index` to
 * `end` or to the end of that leaf of the map. They keep their placements, which is several times
 * quicker. Returns how many there were.
 */
static uint64_t switch_own_chunks(struct store *store, struct store_export *export,
                                  struct store_file *file, uint64_t index, uint64_t end)
{
    const union map_entry *entries =
        store->reduction ? NULL : (union map_entry *)map_edit(store, &file->map, index);
    uint64_t most = entries ? min_u64(end - index, MAP_FANOUT - index % MAP_FANOUT) : 0, count = 0;
    pthread_mutex_lock(&store->lock);
    for (; count < most; count++) {
        struct slot slot = entries[count].slot;
        if (slot.stored != CHUNK_BYTES || !placement_exclusive(store, slot.placement) ||
            placement_of(store, slot.placement)->kind != STORE_RAW)
            break;
        placement_give_block(store, slot.placement);
        placement_set(placement_of(store, slot.placement), STORE_EXPORTED,
                      (struct alloc_block){address_in(export, index + count), CHUNK_BYTES});
        export->placements++;
        export->moved_in++;
    }
    pthread_mutex_unlock(&store->lock);
    return count;
}

/* For a backed file, whether or not the chunks were resident. */
static bool switch_cached(struct store *store, struct store_export *export,
                          const struct store_file *file, uint64_t first, uint64_t end)
{
    bool switched = true;
    store_lock_moves(store);
    for (uint64_t index = first; switched && index < end; index++) {
        uint32_t stored = (uint32_t)min_u64(file->size - index * CHUNK_BYTES, CHUNK_BYTES);
        struct alloc_block block = {address_in(export, index), alloc_capacity_for(stored)};
        struct slot slot = {placement_create_exported(store, export, block),
                            .stored = stored & INT32_MAX};
        if (slot.placement)
            backlog_add(store, &file->cache->chunks, slot, 0);
        switched = slot.placement && cache_set_slot(store, file->cache, index, slot);
        placement_put(store, slot.placement);
    }
    store_unlock_moves(store);
    return switched;
}

bool export_switch_chunks(struct store *store, struct store_export *export, struct store_file *file,
                          uint64_t first, uint64_t end)
{
    if (file->cache)
        return switch_cached(store, export, file, first, end);
    bool switched = true;
    struct slot slot;
    store_lock_layout_shared(store);
    end = file->map.height ? end : min_u64(end, 1);
    while (switched &&
           (first = map_next(&(struct map_cursor){.map = &file->map}, first, &slot)) < end) {
        uint64_t count = switch_own_chunks(store, export, file, first, end);
        switched = count || switch_chunk(store, export, file, first);
        first += max_u64(count, 1);
    }
    store_unlock_layout(store);
    return switched;
}

static int move_pieces(struct store *store, struct store_export *export, struct store_file *file,
                       struct error *error)
{
    const struct device_export *memory = &export->memory;
    for (uint64_t first = 0, end; memory->held_bytes < memory->bytes; first = end) {
        int status = add_piece(store, export, error);
        if (status)
            return status;
        if (fill_piece(store, export, file))
            return error_set(error, -EIO, "the file cannot be read");
        /* A chunk that continues in the next piece waits for that. */
        end = memory->held_bytes == memory->bytes
                  ? div_up(file->size, CHUNK_BYTES)
                  : (memory->held_bytes - export->request.shift) / CHUNK_BYTES;
        if (!export_switch_chunks(store, export, file, first, end))
            return error_set(error, -ENOMEM, "the volume has no host memory left for its metadata");
    }
    return 0;
}

int export_move_in(struct store *store, struct store_export *export, struct store_file *file,
                   struct error *error)
{
    int status = promise_room(store, export, file, error);
    if (status)
        return status;
    status = move_pieces(store, export, file, error);
    end_promise(store);
    balance_give_up(store, export->request.card);
    store->reclaims++; /* so that writers who found the volume full meanwhile try again */
    return status;
}
