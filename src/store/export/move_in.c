/*
 * Moves a file into an export, a piece at a time. For each piece the volume first gives up what
 * arenas it can, and the chunks that have been copied then make room for the next.
 */
#include <errno.h>

#include "base/size.h"
#include "store/export/internal.h"

/* The bytes that freeing the entry would free, because nothing else refers to them. */
static uint64_t own_bytes(const struct store *store, union map_entry entry, unsigned height,
                          uint64_t first, uint64_t end)
{
    if (first >= end)
        return 0;
    if (!height) {
        uint32_t handle = entry.slot.placement;
        bool own = placement_exclusive(store, handle) &&
                   placement_of(store, handle)->kind != STORE_EXPORTED;
        return own ? placement_of(store, handle)->capacity : 0;
    }
    uint64_t bytes = 0;
    for (uint64_t i = 0; entry.child && entry.child->references == 1 && i < MAP_FANOUT; i++)
        bytes += own_bytes(store, entry.child->entries[i], height - 1,
                           first + (i << (height - 1) * MAP_SHIFT), end);
    return bytes;
}

/* Sets aside the room by which the export exceeds what the file frees, if the volume has it. */
static int promise_room(struct store *store, struct store_export *export,
                        const struct store_file *file, struct error *error)
{
    store_lock_layout_shared(store);
    uint64_t freed =
        own_bytes(store, file->map.root, file->map.height, 0, div_up(file->size, CHUNK_BYTES));
    store_unlock_layout(store);
    pthread_mutex_lock(&store->lock);
    uint64_t needed = export->growth = sub_or_zero(export->memory.bytes, freed);
    uint64_t room = sub_or_zero(store->total_bytes, store->limit.taken * CHUNK_BYTES);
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
    struct alloc_block block = {export->memory.address + export->request.shift +
                                    index * CHUNK_BYTES,
                                slot->reserved ? old->capacity : alloc_capacity_for(slot->stored)};
    uint32_t handle = placement_create_exported(store, export, block);
    if (!handle)
        return false;
    placement_put(store, slot->placement);
    slot->placement = handle;
    backlog_add(store, file, *slot, 0);
    return true;
}

/* Points the file's chunks in [first, end) at their copies. Fails if host memory runs out. */
static bool switch_chunks(struct store *store, struct store_export *export, struct store_file *file,
                          uint64_t first, uint64_t end)
{
    bool switched = true;
    struct slot slot;
    store_lock_layout_shared(store);
    for (; switched &&
           (first = map_next(&(struct map_cursor){.map = &file->map}, first, &slot)) < end;
         first++)
        switched = switch_chunk(store, export, file, first);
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
            return error_set(error, -EIO, "the file cannot be read from the device");
        /* A chunk that continues in the next piece waits for that. */
        end = memory->held_bytes == memory->bytes
                  ? div_up(file->size, CHUNK_BYTES)
                  : (memory->held_bytes - export->request.shift) / CHUNK_BYTES;
        if (!switch_chunks(store, export, file, first, end))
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
