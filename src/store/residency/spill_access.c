/* Reading and changing chunks where they lie in the spill file. */
#include <errno.h>
#include <lz4.h>
#include <string.h>

#include "store/residency/internal.h"

void spill_read_to(struct store *store, uint64_t address, struct store_target target,
                   uint64_t length, struct device_wait *wait)
{
    char *buffer = length ? buffer_get(store) : NULL;
    uint64_t done = 0;
    while (buffer && done < length) {
        uint64_t skipped = (address + done) % SPILL_BLOCK_BYTES;
        uint64_t part = min_u64(length - done, HOST_BUFFER_BYTES - skipped);
        if (spill_transfer(store, false, address + done - skipped, buffer,
                           round_up(skipped + part, SPILL_BLOCK_BYTES)))
            break;
        buffer_deliver(store, target_after(target, done), buffer + skipped, part, wait);
        done += part;
    }
    if (buffer)
        buffer_put(store, buffer);
    if (done < length)
        wait->status = -EIO;
}

static int load_blob(struct store *store, uint32_t handle, char *compressed)
{
    const struct placement *placement = placement_of(store, handle);
    if (placement->kind == STORE_SPILLED)
        return spill_transfer(store, false, placement->address, compressed,
                              round_up(placement->capacity, SPILL_BLOCK_BYTES));
    struct device_wait wait = {0};
    blob_read(store, handle, compressed, &wait);
    return device_wait(store->device, &wait);
}

int placement_load(struct store *store, uint32_t handle, char *buffer, uint32_t length)
{
    if (!length)
        return 0;
    handle = placement_resolve(store, handle);
    const struct placement *placement = placement_of(store, handle);
    if (placement->kind == STORE_ZERO) {
        memset(buffer, 0, length);
        return 0;
    }
    if (placement_is_plain(placement)) {
        struct device_wait wait = {0};
        device_read(store->device, placement->address, buffer, length, &wait);
        return device_wait(store->device, &wait);
    }
    uint32_t blob_bytes = spilled_blob_bytes(store, handle);
    if (!blob_bytes)
        return spill_transfer(store, false, placement->address, buffer,
                              round_up(length, SPILL_BLOCK_BYTES));
    char *compressed = buffer + CHUNK_BYTES;
    bool loaded = !load_blob(store, handle, compressed) &&
                  LZ4_decompress_safe_partial(compressed, buffer, (int)blob_bytes, (int)length,
                                              CHUNK_BYTES) >= (int)length;
    return loaded ? 0 : -EIO;
}

void spill_forget_placement(struct store *store, uint32_t handle)
{
    const struct placement *placement = placement_of(store, handle);
    spill_give(store, placement->address);
    store->residency.spill.bytes -= placement->capacity;
    if (spilled_blob_bytes(store, handle))
        store->reduction->savings.compress -= blob_saved_bytes(store, handle);
}

/* Rewriting. The chunk always gets a new place, so that a failure cannot tear the old contents. */

/* What the volume gains if the slot lets go of the placement. */
static uint32_t freed_with(const struct store *store, uint32_t handle)
{
    return placement_exclusive(store, handle) && placement_of(store, handle)->kind != STORE_EXPORTED
               ? placement_of(store, handle)->capacity
               : 0;
}

/* The caller holds store->lock. */
static bool may_spill(const struct store *store, uint32_t old, uint32_t capacity)
{
    const struct residency *residency = &store->residency;
    uint64_t growth = sub_or_zero(capacity, freed_with(store, old));
    return residency->spill.fd >= 0 &&
           (residency->settings.spills || residency->limited || store->excess_bytes ||
            placement_is_spilled(store, old)) &&
           (!growth || store_used_bytes(store) + residency->spill.bytes + growth +
                               store->exports.promised_bytes <=
                           store->total_bytes + store->excess_bytes);
}

static int create_spilled(struct store *store, uint32_t old, uint32_t capacity, uint32_t *handle)
{
    pthread_mutex_lock(&store->lock);
    bool allowed = may_spill(store, old, capacity);
    pthread_mutex_unlock(&store->lock);
    uint64_t address;
    int status =
        allowed ? spill_take(store, capacity,
                             placement_is_spilled(store, old) && placement_exclusive(store, old),
                             &address)
                : -ENOSPC;
    if (status)
        return status;
    pthread_mutex_lock(&store->lock);
    *handle = may_spill(store, old, capacity)
                  ? placement_new(store, STORE_SPILLED, (struct alloc_block){address, capacity})
                  : 0;
    if (*handle)
        store->residency.spill.bytes += capacity;
    else
        spill_give(store, address);
    pthread_mutex_unlock(&store->lock);
    return *handle ? 0 : -ENOSPC;
}

static int compose(struct store *store, struct slot old, struct piece piece,
                   const struct store_source *source, char *buffer)
{
    uint32_t kept = !piece.start && piece.end >= old.stored ? 0 : old.stored;
    int status = placement_load(store, old.placement, buffer, kept);
    memset(buffer + kept, 0, round_up(max_u64(kept, piece.end), SPILL_BLOCK_BYTES) - kept);
    struct device_wait wait = {0};
    if (!source)
        memset(buffer + piece.start, 0, piece.end - piece.start);
    else if (source->data)
        memcpy(buffer + piece.start, source->data, piece.end - piece.start);
    else
        device_read(store->device, source->address, buffer + piece.start, piece.end - piece.start,
                    &wait);
    return device_wait(store->device, &wait) ? -EIO : status;
}

static int write_out(struct store *store, struct slot old, struct piece piece,
                     const struct store_source *source, uint32_t handle)
{
    char *buffer = buffer_get(store);
    if (!buffer)
        return -ENOMEM;
    int status = compose(store, old, piece, source, buffer);
    if (!status)
        status = spill_transfer(store, true, placement_of(store, handle)->address, buffer,
                                round_up(max_u64(old.stored, piece.end), SPILL_BLOCK_BYTES));
    buffer_put(store, buffer);
    return status;
}

int spill_rewrite(struct store *store, struct store_file *file, struct piece piece,
                  const struct store_source *source, uint32_t room)
{
    struct slot *slot =
        store->residency.spill.fd < 0 ? NULL : map_edit(store, &file->map, piece.index);
    if (!slot)
        return -ENOSPC;
    uint32_t stored = (uint32_t)max_u64(slot->stored, piece.end), handle = 0;
    if (slot->reserved)
        room = (uint32_t)max_u64(room, placement_of(store, slot->placement)->capacity);
    int status =
        create_spilled(store, slot->placement, alloc_capacity_for(max_u64(stored, room)), &handle);
    if (!status)
        status = write_out(store, *slot, piece, source, handle);
    if (status) {
        placement_put(store, handle);
        map_prune(store, &file->map, piece.index);
        return status;
    }
    file->blocks -= slot_blocks(store, *slot);
    placement_put(store, slot->placement);
    slot->placement = handle;
    slot->stored = stored & INT32_MAX;
    backlog_add(store, file, *slot, 0);
    file->blocks += slot_blocks(store, *slot);
    file->version++;
    return 0;
}
