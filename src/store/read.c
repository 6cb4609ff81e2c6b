/* Walking and reading a file. */
#include <errno.h>
#include <string.h>

#include "store/reduction.h"

/*
 * A launch takes as long for one blob as for many. So a sequential read decompresses AHEAD_FACTOR
 * times its own length ahead, but at most AHEAD_CHUNKS.
 */
#define AHEAD_FACTOR 7
#define AHEAD_CHUNKS (DECOMPRESS_CACHE_CHUNKS / 4)

void store_iter_init(struct store_iter *iter, struct store *store, const struct store_file *file,
                     uint64_t first_index)
{
    *iter = (struct store_iter){.store = store, .cursor.map = &file->map, .next = first_index};
    /* Freezing a map that has no node adds a reference to its one placement. */
    iter->own_references = file->frozen && !file->map.height ? 2 : 1;
}

bool store_iter_next(struct store_iter *iter, struct store_chunk *chunk)
{
    struct slot slot;
    uint64_t index = map_next(&iter->cursor, iter->next, &slot);
    if (index == MAP_END)
        return false;
    const struct store *store = iter->store;
    uint32_t handle = placement_resolve(store, slot.placement);
    const struct placement *placement = placement_of(store, handle);
    chunk->index = index;
    chunk->kind = placement->kind;
    chunk->address = placement->address;
    if (chunk->kind == STORE_LZ4)
        chunk->blob = blob_of(store, handle);
    chunk->stored = slot.stored;
    chunk->capacity = placement->capacity;
    chunk->reserved = slot.reserved;
    chunk->shared = placement_of(store, slot.placement)->references > iter->own_references ||
                    (store->reduction &&
                     detail_of(store, handle)->duplicates + (placement->references > 0) > 1);
    iter->next = index + 1;
    return true;
}

uint32_t store_iter_skip_extent(struct store_iter *iter, uint64_t address, uint32_t most)
{
    const struct store *store = iter->store;
    uint32_t count = 0;
    for (; count < most; count++, address += CHUNK_BYTES) {
        struct slot slot = map_peek(&iter->cursor, iter->next + count);
        if (!slot.placement || slot.stored != CHUNK_BYTES)
            break;
        const struct placement *placement = placement_of(store, slot.placement);
        if (placement->kind != STORE_RAW || placement->address != address)
            break;
    }
    iter->next += count;
    return count;
}

struct device_range store_extent(struct store *store, const struct store_file *file,
                                 uint64_t offset, uint64_t most)
{
    struct store_iter iter;
    struct store_chunk chunk;
    uint64_t first = offset / CHUNK_BYTES, skipped = offset % CHUNK_BYTES, start = 0, bytes = 0;
    store_iter_init(&iter, store, file, first);
    while (bytes < skipped + most && store_iter_next(&iter, &chunk)) {
        start = bytes ? start : chunk.address;
        if (chunk.index != first + bytes / CHUNK_BYTES || chunk.kind != STORE_RAW ||
            chunk.stored != CHUNK_BYTES || chunk.address != start + bytes)
            break;
        bytes += CHUNK_BYTES;
        bytes += (uint64_t)store_iter_skip_extent(&iter, start + bytes, MAP_FANOUT) * CHUNK_BYTES;
    }
    bytes = min_u64(bytes, bytes ? device_slab_rest(store->device, start) : 0);
    return (struct device_range){start + skipped, min_u64(sub_or_zero(bytes, skipped), most)};
}

/* Returns the handle of the slot's blob, or 0 if its contents are not a blob. */
static uint32_t blob_in(const struct store *store, struct slot slot)
{
    uint32_t handle = slot.placement ? placement_resolve(store, slot.placement) : 0;
    return handle && placement_of(store, handle)->kind == STORE_LZ4 ? handle : 0;
}

/* The state of a read while its transfers are being queued. */
struct reading {
    struct store *store;
    const struct store_file *file;
    uint64_t offset, end;
    struct store_target target;
    struct device_wait *wait;
    /* The bytes [sent, done) of the range lie at the address `extent`, and are not queued yet. */
    uint64_t sent, done, extent;
    bool in_decompress_cache;
};

static void send_extent(struct reading *reading)
{
    struct device *device = reading->store->device;
    struct store_target target = reading->target;
    uint64_t length = reading->done - reading->sent;
    if (target.data)
        device_read(device, reading->extent, target.data + reading->sent, length, reading->wait);
    else
        device_copy_tracked(device, target.address + reading->sent, reading->extent, length,
                            reading->wait);
    reading->extent += length;
    reading->sent = reading->done;
}

/* Zeroes the target from `done` up to `end`, both of which count from the start of the range. */
static void add_zeros(struct reading *reading, uint64_t end)
{
    struct store_target target = reading->target;
    if (target.data)
        memset(target.data + reading->done, 0, end - reading->done);
    else
        device_clear(reading->store->device, target.address + reading->done, end - reading->done,
                     reading->wait);
}

static bool is_decompressed(const struct reading *reading, uint64_t index)
{
    uint32_t handle = blob_in(reading->store, map_get(&reading->file->map, index));
    return handle && decompress_cache_find(reading->store, handle);
}

static void decompress_run(struct reading *reading, uint64_t index, uint64_t count)
{
    for (uint64_t end = index + min_u64(count, AHEAD_CHUNKS); index < end; index++) {
        uint32_t handle = blob_in(reading->store, map_get(&reading->file->map, index));
        if (handle)
            decompress_cache_decompress(reading->store, handle);
    }
}

/*
 * If this read continues an earlier one, decompresses the chunks that follow it. That is queued
 * after the read's own transfers, so that neither this read nor the next has to wait.
 */
static void decompress_ahead(struct reading *reading)
{
    uint64_t first = reading->offset / CHUNK_BYTES, next = div_up(reading->end, CHUNK_BYTES);
    uint64_t count = (reading->end - reading->offset) / CHUNK_BYTES;
    if (first && count && is_decompressed(reading, first - 1) &&
        !is_decompressed(reading, next + count - 1))
        decompress_run(reading, next, count * AHEAD_FACTOR);
}

static uint64_t decompressed_address(struct reading *reading, uint64_t index, uint32_t handle)
{
    if (!reading->in_decompress_cache)
        decompress_cache_begin(reading->store);
    reading->in_decompress_cache = true;
    uint64_t address = decompress_cache_find(reading->store, handle);
    if (address)
        return address;
    send_extent(reading);
    decompress_run(reading, index, div_up(reading->end, CHUNK_BYTES) - index);
    return decompress_cache_decompress(reading->store, handle);
}

static void read_chunk(struct reading *reading, uint64_t index, struct slot slot)
{
    uint32_t handle = placement_resolve(reading->store, slot.placement);
    const struct placement *placement = placement_of(reading->store, handle);
    uint64_t base = index * CHUNK_BYTES;
    uint64_t from = max_u64(base, reading->offset), to = min_u64(base + slot.stored, reading->end);
    if (from >= to || placement->kind == STORE_ZERO)
        return;
    uint64_t address =
        from - base +
        (placement_is_plain(placement) ? placement->address
                                       : decompressed_address(reading, index, handle));
    if (from - reading->offset != reading->done ||
        address != reading->extent + (reading->done - reading->sent)) {
        send_extent(reading);
        reading->sent = from - reading->offset;
        reading->extent = address;
        add_zeros(reading, reading->sent);
    }
    reading->done = to - reading->offset;
}

void store_read(struct store *store, const struct store_file *file, uint64_t offset, void *data,
                size_t length, struct device_wait *wait)
{
    store_read_to(store, file, offset, (struct store_target){.data = data}, length, wait);
}

void store_read_to(struct store *store, const struct store_file *file, uint64_t offset,
                   struct store_target target, size_t length, struct device_wait *wait)
{
    struct reading reading = {store, file, offset, offset + length, target, wait, .sent = 0};
    struct map_cursor cursor = {.map = &file->map};
    struct slot slot;
    uint64_t end = div_up(reading.end, CHUNK_BYTES);
    store_lock_layout_shared(store);
    for (uint64_t index = offset / CHUNK_BYTES;
         index < end && (index = map_next(&cursor, index, &slot)) < end; index++)
        read_chunk(&reading, index, slot);
    send_extent(&reading);
    if (reading.in_decompress_cache) {
        decompress_ahead(&reading);
        decompress_cache_end(store);
    }
    store_unlock_layout(store);
    add_zeros(&reading, length);
}

uint32_t store_read_blob(struct store *store, const struct store_file *file, uint64_t offset,
                         uint64_t length, char *compressed, struct device_wait *wait)
{
    struct slot slot = map_get(&file->map, offset / CHUNK_BYTES);
    if (offset % CHUNK_BYTES + length > slot.stored)
        return 0;
    struct device_blob blob = {0};
    store_lock_layout_shared(store);
    uint32_t handle = blob_in(store, slot);
    if (handle) {
        decompress_cache_begin(store);
        if (!decompress_cache_find(store, handle))
            blob = blob_of(store, handle);
        decompress_cache_end(store);
    }
    device_read(store->device, blob.head, compressed, blob.head_bytes, wait);
    device_read(store->device, blob.tail, compressed + blob.head_bytes, blob.tail_bytes, wait);
    store_unlock_layout(store);
    return blob_bytes(blob);
}

int64_t store_seek(const struct store_file *file, uint64_t offset, bool data)
{
    if (offset >= file->size)
        return -ENXIO;
    struct map_cursor cursor = {.map = &file->map};
    struct slot slot;
    for (uint64_t index = offset / CHUNK_BYTES;
         (index = map_next(&cursor, index, &slot)) != MAP_END; index++) {
        uint64_t start = index * CHUNK_BYTES;
        uint64_t end = start + round_up(slot.stored, STORE_BLOCK_BYTES);
        if (data && end > max_u64(start, offset))
            return (int64_t)max_u64(start, offset);
        if (!data && start > offset)
            break;
        if (!data)
            offset = max_u64(offset, end);
    }
    return data ? -ENXIO : (int64_t)min_u64(offset, file->size);
}

bool store_damaged(struct store *store, const struct store_file *file, uint64_t first, uint64_t end)
{
    if (!device_poison_epoch(store->device))
        return false;
    struct map_cursor cursor = {.map = &file->map};
    struct slot slot;
    bool damaged = false;
    store_lock_layout_shared(store);
    for (; !damaged && (first = map_next(&cursor, first, &slot)) < end; first++)
        damaged = placement_poisoned(store, placement_resolve(store, slot.placement), slot.stored);
    store_unlock_layout(store);
    return damaged;
}
