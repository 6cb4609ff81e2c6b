/* Reading a file. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "store/residency/internal.h"

/*
 * A launch takes as long for one blob as for many. So a sequential read decompresses AHEAD_FACTOR
 * times its own length ahead, but at most AHEAD_CHUNKS.
 */
#define AHEAD_FACTOR 7
#define AHEAD_CHUNKS (DECOMPRESS_CACHE_CHUNKS / 4)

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
    bool spilled; /* `extent` is in the spill file */
    bool in_decompress_cache;
    uint64_t now, hits; /* `now` is a use_now(), if uses are recorded */
};

static void send_extent(struct reading *reading)
{
    struct device *device = reading->store->device;
    struct store_target target = reading->target;
    uint64_t length = reading->done - reading->sent;
    if (reading->spilled)
        spill_read_to(reading->store, reading->extent, target_after(target, reading->sent), length,
                      reading->wait);
    else if (target.data)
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

/* Sends what is pending, and starts a new extent at that offset in the file. */
static void begin_extent(struct reading *reading, uint64_t from, uint64_t address, bool spilled)
{
    send_extent(reading);
    reading->sent = from - reading->offset;
    reading->extent = address;
    reading->spilled = spilled;
    add_zeros(reading, reading->sent);
}

static void read_spilled_blob(struct reading *reading, uint32_t handle, uint64_t from, uint64_t to)
{
    struct store *store = reading->store;
    uint32_t start = from % CHUNK_BYTES;
    begin_extent(reading, from, 0, true);
    char *buffer = buffer_get(store);
    if (!buffer || placement_load(store, handle, buffer, start + (uint32_t)(to - from)))
        reading->wait->status = -EIO;
    else
        buffer_deliver(store, target_after(reading->target, reading->sent), buffer + start,
                       to - from, reading->wait);
    if (buffer)
        buffer_put(store, buffer);
    reading->sent = reading->done = to - reading->offset;
}

static void read_chunk(struct reading *reading, uint64_t index, struct slot slot)
{
    struct store *store = reading->store;
    uint32_t handle = placement_resolve(store, slot.placement);
    const struct placement *placement = placement_of(store, handle);
    bool spilled = placement->kind == STORE_SPILLED;
    if (spilled) {
        use_record_miss(store, handle, reading->now);
    } else if (store->residency.pages) {
        use_record(store, use_handle(store, slot.placement), reading->now);
        reading->hits++;
    }
    uint64_t base = index * CHUNK_BYTES;
    uint64_t from = max_u64(base, reading->offset), to = min_u64(base + slot.stored, reading->end);
    if (from >= to || placement->kind == STORE_ZERO)
        return;
    if (spilled && spilled_blob_bytes(store, handle)) {
        read_spilled_blob(reading, handle, from, to);
        return;
    }
    uint64_t address = from - base +
                       (placement->kind == STORE_LZ4 ? decompressed_address(reading, index, handle)
                                                     : placement->address);
    if (from - reading->offset != reading->done || spilled != reading->spilled ||
        address != reading->extent + (reading->done - reading->sent))
        begin_extent(reading, from, address, spilled);
    reading->done = to - reading->offset;
}

void read_chunks(struct store *store, const struct store_file *file, struct byte_range range,
                 struct store_target target, uint8_t pass, struct device_wait *wait)
{
    struct reading reading = {store,
                              file,
                              range.start,
                              range.end,
                              target,
                              wait,
                              .now = store->residency.pages ? use_now(store, pass) : 0};
    struct map_cursor cursor = {.map = &file->map};
    struct slot slot;
    uint64_t end = div_up(reading.end, CHUNK_BYTES);
    for (uint64_t index = range.start / CHUNK_BYTES;
         index < end && (index = map_next(&cursor, index, &slot)) < end; index++)
        read_chunk(&reading, index, slot);
    send_extent(&reading);
    if (reading.in_decompress_cache) {
        decompress_ahead(&reading);
        decompress_cache_end(store);
    }
    add_zeros(&reading, range.end - range.start);
    if (reading.hits)
        store->residency.hits += reading.hits;
}

static int read_generated(struct store *store, struct store_generator *generator,
                          struct byte_range range, struct store_target target)
{
    size_t length = range.end - range.start;
    if (target.data)
        return generator->read(generator, range.start, target.data, length);
    char *bytes = malloc(length);
    struct device_wait wait = {0};
    int status = bytes ? generator->read(generator, range.start, bytes, length) : -ENOMEM;
    if (!status) {
        device_upload(store->device, target.address, bytes, length, &wait);
        status = device_wait(store->device, &wait);
    }
    free(bytes);
    return status;
}

/* Returns the error of a backing folder. Any other goes to `wait`. */
static int read_range(struct store *store, const struct store_file *file, struct byte_range range,
                      struct store_target target, struct device_wait *wait)
{
    if (file->generator)
        return read_generated(store, file->generator, range, target);
    if (file->cache)
        return cache_read_to(store, file, range, target, wait);
    if (store->residency.settings.backed) /* store_cache_renew() has failed */
        return range.start < range.end ? -ENOMEM : 0;
    store_lock_layout_shared(store);
    read_chunks(store, file, range, target, file->pass, wait);
    store_unlock_layout(store);
    return 0;
}

void store_read(struct store *store, const struct store_file *file, uint64_t offset, void *data,
                size_t length, struct device_wait *wait)
{
    store_read_to(store, file, offset, (struct store_target){.data = data}, length, wait);
}

void store_read_to(struct store *store, const struct store_file *file, uint64_t offset,
                   struct store_target target, size_t length, struct device_wait *wait)
{
    if (read_range(store, file, (struct byte_range){offset, offset + length}, target, wait))
        wait->status = -EIO;
}

void store_stage(struct store *store, const struct store_file *file, struct byte_range range,
                 uint64_t address, struct device_wait *wait)
{
    if (!read_range(store, file, range, (struct store_target){.address = address}, wait))
        return;
    device_clear(store->device, address, range.end - range.start, wait);
    ((struct store_file *)file)->unreadable = true;
    store->residency.read_failures++;
}

uint32_t store_read_blob(struct store *store, const struct store_file *file, uint64_t offset,
                         uint64_t length, char *compressed, struct device_wait *wait)
{
    struct slot slot = map_get(&file->map, offset / CHUNK_BYTES);
    if (offset % CHUNK_BYTES + length > slot.stored)
        return 0;
    store_lock_layout_shared(store);
    uint32_t handle = blob_in(store, slot), bytes = 0;
    if (handle) {
        decompress_cache_begin(store);
        bytes =
            decompress_cache_find(store, handle) ? 0 : detail_of(store, handle)->compressed_bytes;
        decompress_cache_end(store);
    }
    if (bytes)
        blob_read(store, handle, compressed, wait);
    if (bytes && store->residency.pages)
        use_record(store, handle, use_now(store, file->pass));
    store_unlock_layout(store);
    return bytes;
}

int64_t store_seek(const struct store_file *file, uint64_t offset, bool data)
{
    if (offset >= file->size)
        return -ENXIO;
    if (file->cache)
        return (int64_t)(data ? offset : file->size);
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

uint32_t store_damage_epoch(const struct store *store)
{
    return device_poison_epoch(store->device) + store->residency.read_failures;
}

bool store_damaged(struct store *store, const struct store_file *file, uint64_t first, uint64_t end)
{
    if (file->unreadable || !device_poison_epoch(store->device))
        return file->unreadable;
    struct store_cache *cache = file->cache;
    struct map_cursor cursor = {.map = cache ? &cache->chunks.map : &file->map};
    struct slot slot;
    bool damaged = false;
    store_lock_layout_shared(store);
    if (cache)
        pthread_rwlock_rdlock(&cache->lock);
    for (; !damaged && (first = map_next(&cursor, first, &slot)) < end; first++)
        damaged = placement_poisoned(store, placement_resolve(store, slot.placement), slot.stored);
    if (cache)
        pthread_rwlock_unlock(&cache->lock);
    store_unlock_layout(store);
    return damaged;
}
