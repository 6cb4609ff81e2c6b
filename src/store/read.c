/* Walking and reading a file. */
#include <errno.h>
#include <string.h>

#include "store/internal.h"

void store_iter_init(struct store_iter *iter, struct store *store, const struct store_file *file,
                     uint64_t first_index)
{
    *iter = (struct store_iter){.store = store, .cursor.map = &file->map, .next = first_index};
    /* Freezing a map that has no node counts on its one placement. */
    iter->own_references = file->frozen && !file->map.height ? 2 : 1;
}

bool store_iter_next(struct store_iter *iter, struct store_chunk *chunk)
{
    struct slot slot;
    uint64_t index = map_next(&iter->cursor, iter->next, &slot);
    if (index == MAP_END)
        return false;
    const struct placement *placement = placement_of(iter->store, slot.placement);
    *chunk = (struct store_chunk){
        .index = index,
        .address = placement->address,
        .stored = slot.stored,
        .capacity = placement->capacity,
        .reserved = slot.reserved,
        .shared = atomic_load_explicit(&placement->references, memory_order_relaxed) >
                  iter->own_references,
    };
    iter->next = index + 1;
    return true;
}

void store_read(struct store *store, const struct store_file *file, uint64_t offset, void *data,
                size_t length, struct device_wait *wait)
{
    char *bytes = data;
    uint64_t end = offset + length;
    uint64_t sent = 0, done = 0, extent = 0; /* [sent, done) of the range lies at `extent` */
    struct store_iter iter;
    struct store_chunk chunk;
    store_iter_init(&iter, store, file, offset / CHUNK_BYTES);
    while (done < length && store_iter_next(&iter, &chunk) && chunk.index * CHUNK_BYTES < end) {
        uint64_t base = chunk.index * CHUNK_BYTES;
        uint64_t from = max_u64(base, offset), to = min_u64(base + chunk.stored, end);
        if (from >= to)
            continue;
        uint64_t address = chunk.address + (from - base);
        if (from - offset != done || address != extent + (done - sent)) {
            device_read(store->device, extent, bytes + sent, done - sent, wait);
            sent = from - offset;
            extent = address;
            memset(bytes + done, 0, sent - done);
        }
        done = to - offset;
    }
    device_read(store->device, extent, bytes + sent, done - sent, wait);
    memset(bytes + done, 0, length - done);
}

int64_t store_seek(struct store *store, const struct store_file *file, uint64_t offset, bool data)
{
    if (offset >= file->size)
        return -ENXIO;
    struct store_iter iter;
    struct store_chunk chunk;
    store_iter_init(&iter, store, file, offset / CHUNK_BYTES);
    while (store_iter_next(&iter, &chunk)) {
        uint64_t start = chunk.index * CHUNK_BYTES;
        uint64_t end = start + round_up(chunk.stored, STORE_BLOCK_BYTES);
        if (data && end > max_u64(start, offset))
            return (int64_t)max_u64(start, offset);
        if (!data && start > offset)
            break;
        if (!data)
            offset = max_u64(offset, end);
    }
    return data ? -ENXIO : (int64_t)min_u64(offset, file->size);
}

bool store_damaged(struct store *store, const struct store_file *file)
{
    if (!device_poison_epoch(store->device))
        return false;
    struct store_iter iter;
    struct store_chunk chunk;
    store_iter_init(&iter, store, file, 0);
    while (store_iter_next(&iter, &chunk))
        if (device_poisoned(store->device, chunk.address, chunk.stored))
            return true;
    return false;
}
