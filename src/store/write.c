/* Changing byte ranges of a file. */
#include <errno.h>

#include "base/trace.h"
#include "store/residency/internal.h"

static ssize_t finish(struct store_file *file, uint64_t offset, uint64_t done, int status)
{
    if (!done)
        return status;
    file->size = max_u64(file->size, offset + done);
    return (ssize_t)done;
}

static void send(struct store *store, uint64_t address, const struct store_source *source,
                 uint64_t from, uint64_t to)
{
    if (!source)
        return;
    if (!source->data)
        device_copy_tracked(store->device, address, source->address + from, to - from,
                            source->wait);
    else if (source->wait)
        device_upload(store->device, address, source->data + from, to - from, source->wait);
    else
        device_write(store->device, address, source->data + from, to - from, source->holder);
}

/* The caller holds store->layout. Without a source, the chunks are left uninitialised. */
static int fill_chunks(struct store *store, struct store_file *file, uint64_t offset,
                       const struct store_source *source, size_t length, uint64_t *done)
{
    uint64_t sent = 0, extent = 0;
    int status = 0;
    while (!status && *done < length) {
        struct piece piece = piece_at(offset + *done, length - *done);
        uint64_t address;
        status = chunk_prepare_write(store, file, piece, length - *done, &address);
        if (status || address + piece.start != extent + (*done - sent)) {
            send(store, extent, source, sent, *done);
            sent = *done;
            extent = status ? 0 : address + piece.start;
        }
        if (!status) {
            *done += piece.end - piece.start;
            *done += chunk_prepare_following(store, file, piece.index, length - *done);
        } else if (status == -ENOSPC && source) {
            struct store_source rest = store_source_after(*source, *done);
            status = spill_rewrite(store, file, piece, &rest, 0);
            sent = *done += status ? 0 : piece.end - piece.start;
        }
    }
    send(store, extent, source, sent, *done);
    return status;
}

static ssize_t fill(struct store *store, struct store_file *file, uint64_t offset,
                    const struct store_source *source, size_t length)
{
    uint64_t done = 0;
    store_lock_layout_shared(store);
    int status = fill_chunks(store, file, offset, source, length, &done);
    store_unlock_layout(store);
    return finish(file, offset, done, status);
}

ssize_t store_write(struct store *store, struct store_file *file, uint64_t offset,
                    struct store_source source, size_t length)
{
    return fill(store, file, offset, &source, length);
}

void store_preallocate(struct store *store, struct store_file *file, uint64_t size)
{
    struct store_usage usage = store_usage(store);
    uint64_t length = sub_or_zero(size, file->size);
    if (!store->reduction && !device_poison_epoch(store->device) &&
        length <= sub_or_zero(usage.total_bytes, usage.used_bytes) / 2)
        fill(store, file, file->size, NULL, length);
}

uint64_t store_reserved_bytes(struct store *store, const struct store_file *file, uint64_t offset,
                              uint64_t length)
{
    uint64_t done = 0;
    store_lock_layout_shared(store);
    while (done < length) {
        struct piece piece = piece_at(offset + done, length - done);
        struct slot slot = map_get(&file->map, piece.index);
        uint32_t room = slot.reserved ? placement_of(store, slot.placement)->capacity : 0;
        uint32_t end = (uint32_t)min_u64(piece.end, room);
        done += sub_or_zero(end, piece.start);
        if (end < piece.end)
            break;
    }
    store_unlock_layout(store);
    return done;
}

/*
 * A program's writes to its mapping do not go through our queue. So a copy out of an export must be
 * over before the caller is told that it is made, or a later write could still get into it.
 */
static void await_copies_from_exports(struct store *store)
{
    if (store_usage(store).exports.bytes)
        device_drain(store->device);
}

static bool needs_adopting(struct store *store, const struct store_file *file, uint32_t handle,
                           uid_t spared, bool dedup)
{
    if (placement_of(store, handle)->kind == STORE_EXPORTED)
        return true;
    if (!dedup)
        return file->shared_at_load && !placement_exclusive(store, handle);
    return !duplicates_owned_by(store, handle, file->owner) &&
           !duplicates_owned_by(store, handle, spared);
}

/*
 * Adopts all of the file's chunks for file->owner, except for those that already belong to
 * `spared`.
 */
static int adopt_chunks(struct store *store, struct store_file *file, uid_t spared)
{
    bool dedup = store_usage(store).features.dedup;
    int status = 0;
    struct slot slot;
    for (uint64_t index = 0; !status; index++) {
        index = map_next(&(struct map_cursor){.map = &file->map}, index, &slot);
        if (index == MAP_END)
            break;
        store_lock_layout_shared(store);
        if (needs_adopting(store, file, slot.placement, spared, dedup))
            status = chunk_adopt(store, file, index);
        store_unlock_layout(store);
    }
    return status;
}

/*
 * The chunks are first copied for NO_OWNER. While the change can still fail, the old owner can
 * watch the file, and must not see whether its chunks get shared with those of the new owner.
 */
int store_set_owner(struct store *store, struct store_file *file, uid_t owner)
{
    uid_t before = file->owner;
    struct store_usage usage = store_usage(store);
    bool dedup = usage.features.dedup;
    file->owner = NO_OWNER;
    int status =
        dedup || file->shared_at_load || usage.exports.bytes ? adopt_chunks(store, file, owner) : 0;
    file->shared_at_load &= status != 0;
    file->owner = status ? before : owner;
    if (dedup && !status) /* a chunk that finds no room here stays unshared, which is harmless */
        adopt_chunks(store, file, owner);
    if (!status && usage.exports.bytes) /* outdates its export, even if no chunk lay there */
        file->version++;
    await_copies_from_exports(store);
    return status;
}

static int clear_piece(struct store *store, struct store_file *file, struct piece piece,
                       struct slot slot, bool release)
{
    if (piece.end < slot.stored) {
        uint64_t address;
        int status = chunk_prepare_write(store, file, piece, 0, &address);
        if (!status)
            device_zero(store->device, address + piece.start, piece.end - piece.start);
        return status == -ENOSPC ? spill_rewrite(store, file, piece, NULL, 0) : status;
    }
    if (release && !piece.start && piece.end >= placement_of(store, slot.placement)->capacity)
        slot.reserved = 0;
    else if (piece.start >= slot.stored)
        return 0;
    slot.stored = piece.start & INT32_MAX;
    return chunk_set(store, file, piece.index, slot);
}

/*
 * Copies the range's map nodes that a snapshot shares, so that changing their slots afterwards
 * needs no host memory and cannot fail.
 */
static bool own_slots(struct store *store, struct store_file *file, uint64_t offset, uint64_t end)
{
    bool owned = true;
    for (uint64_t index = offset / CHUNK_BYTES; owned; index = round_up(index + 1, MAP_FANOUT)) {
        struct slot slot;
        index = map_next(&(struct map_cursor){.map = &file->map}, index, &slot);
        if (index == MAP_END || index * CHUNK_BYTES >= end)
            break;
        store_lock_layout_shared(store);
        owned = map_edit(store, &file->map, index);
        store_unlock_layout(store);
    }
    return owned;
}

static int clear_range(struct store *store, struct store_file *file, uint64_t offset, uint64_t end,
                       bool release)
{
    while (offset < end) {
        struct slot slot;
        uint64_t index =
            map_next(&(struct map_cursor){.map = &file->map}, offset / CHUNK_BYTES, &slot);
        if (index == MAP_END || index * CHUNK_BYTES >= end)
            break;
        offset = max_u64(offset, index * CHUNK_BYTES);
        store_lock_layout_shared(store);
        int status = clear_piece(store, file, piece_at(offset, end - offset), slot, release);
        store_unlock_layout(store);
        if (status)
            return status;
        offset = (index + 1) * CHUNK_BYTES;
    }
    return 0;
}

int store_clear(struct store *store, struct store_file *file, uint64_t offset, uint64_t length,
                bool release)
{
    uint64_t end = offset + length, border = min_u64(round_up(offset, CHUNK_BYTES), end);
    if (!own_slots(store, file, offset, end))
        return -ENOSPC;
    int status = clear_range(store, file, border, end, release);
    return status ? status : clear_range(store, file, offset, border, release);
}

void store_file_release(struct store *store, struct store_file *file)
{
    store_lock_layout_shared(store);
    map_release(store, &file->map);
    store_unlock_layout(store);
    cache_put(store, file->cache);
    file->cache = NULL;
    file->size = file->blocks = 0;
    file->version++;
}

int store_truncate(struct store *store, struct store_file *file, uint64_t size)
{
    int status = 0;
    if (!size)
        store_file_release(store, file);
    else if (size <= file->size)
        status = store_clear(store, file, size, STORE_MAX_FILE_BYTES + 1 - size, true);
    if (!status)
        file->size = size;
    file->version++;
    return status;
}

struct store_file store_freeze(struct store *store, const struct store_file *file)
{
    /* Field by field: others set the atomic ones meanwhile, so copying the struct would race. */
    struct store_file frozen = {
        .map = map_share(store, &file->map),
        .size = file->size,
        .blocks = file->blocks,
        .version = file->version,
        .cache = file->cache,
        .generator = file->generator,
        .poison_epoch = file->poison_epoch,
        .owner = file->owner,
        .other_writers = file->other_writers,
        .shared_at_load = file->shared_at_load,
        .frozen = true,
        .pass = atomic_load(&file->pass),
        .unreadable = atomic_load(&file->unreadable),
    };
    if (file->cache)
        file->cache->references++;
    return frozen;
}

/*
 * Estimates whether a reservation can succeed. That is worth knowing first, because chunks that
 * were decompressed or copied for a reservation stay so if it fails.
 */
static bool may_fit(struct store *store, const struct store_file *file, uint64_t offset,
                    uint64_t length)
{
    int64_t cost = 0;
    store_lock_layout_shared(store);
    for (uint64_t done = 0; done < length;) {
        struct piece piece = piece_at(offset + done, length - done);
        cost += chunk_reserve_cost(store, file, piece);
        done += piece.end - piece.start;
    }
    struct store_usage usage = store_usage(store);
    store_unlock_layout(store);
    return cost <= (int64_t)sub_or_zero(usage.total_bytes, usage.used_bytes);
}

/* On success, appends to `rooms` the capacity that the chunk had reserved before, for undoing. */
static int reserve_piece(struct store *store, struct store_file *file, struct piece piece,
                         uint64_t coming, struct buf *rooms)
{
    struct slot slot = map_get(&file->map, piece.index);
    uint32_t room = slot.reserved ? placement_of(store, slot.placement)->capacity : 0;
    if (!BUF_PUSH(rooms, room))
        return -ENOMEM;
    int status = chunk_reserve(store, file, piece, coming);
    if (status)
        buf_truncate(rooms, rooms->length - sizeof room);
    return status;
}

int store_reserve(struct store *store, struct store_file *file, uint64_t offset, uint64_t length)
{
    if (length > store_usage(store).total_bytes || !may_fit(store, file, offset, length))
        return -ENOSPC;
    struct buf rooms = {0};
    int status = 0;
    for (uint64_t done = 0; !status && done < length;) {
        struct piece piece = piece_at(offset + done, length - done);
        store_lock_layout_shared(store);
        status = reserve_piece(store, file, piece, length - done, &rooms);
        store_unlock_layout(store);
        done += piece.end - piece.start;
    }
    /*
     * Undo backwards: freeing the chunks added at the end makes room to shrink earlier ones again.
     */
    store_lock_layout_shared(store);
    for (size_t i = status ? BUF_COUNT(&rooms, uint32_t) : 0; i--;)
        chunk_unreserve(store, file, offset / CHUNK_BYTES + i, BUF_ITEMS(&rooms, uint32_t)[i]);
    store_unlock_layout(store);
    buf_free(&rooms);
    return status;
}

static bool may_share(struct store *store, struct slot slot, uid_t owner)
{
    bool exported = slot.placement && placement_of(store, slot.placement)->kind == STORE_EXPORTED;
    return !exported && !(slot.reserved && slot.stored) &&
           duplicates_owned_by(store, slot.placement, owner);
}

/* For a copy whose source or target is in the spill file. */
static int copy_through_host(struct store *store, struct store_file *to, struct piece target,
                             uint32_t handle, uint32_t start)
{
    uint32_t length = target.end - target.start;
    char *buffer = buffer_get(store);
    if (!buffer)
        return -ENOMEM;
    int status = placement_load(store, handle, buffer, start + length);
    if (!status)
        status =
            fill_chunks(store, to, target.index * CHUNK_BYTES + target.start,
                        &(struct store_source){.data = buffer + start}, length, &(uint64_t){0});
    buffer_put(store, buffer);
    return status;
}

/* Fills all of `target` from stored bytes. */
static int copy_stored(struct store *store, struct store_file *to, struct piece target,
                       const struct store_file *from, struct piece source, uint64_t coming)
{
    uint64_t address;
    int status = placement_is_spilled(store, map_get(&from->map, source.index).placement)
                     ? -ENOSPC
                     : chunk_prepare_write(store, to, target, coming, &address);
    /* If source and target are one chunk, preparing the write may have moved the source. */
    uint32_t handle = map_get(&from->map, source.index).placement;
    if (!status)
        placement_copy(store, address + target.start, handle, source.start,
                       target.end - target.start);
    return status == -ENOSPC && store->residency.spill.fd >= 0
               ? copy_through_host(store, to, target, handle, source.start)
               : status;
}

/* Copies between two pieces of one length. */
static int copy_piece(struct store *store, struct store_file *to, struct piece target,
                      const struct store_file *from, struct piece source, uint64_t coming)
{
    struct slot slot = map_get(&from->map, source.index);
    struct slot old = map_get(&to->map, target.index);
    if (!source.start && !target.start && slot.stored <= source.end && old.stored <= target.end &&
        !old.reserved && may_share(store, slot, to->owner)) {
        slot.reserved = 0;
        to->shared_at_load |= from->shared_at_load;
        trace_count(TRACE_COPY_SHARED, slot.stored);
        return chunk_set(store, to, target.index, slot);
    }

    uint32_t stored = (uint32_t)sub_or_zero(min_u64(slot.stored, source.end), source.start);
    struct piece copied = {target.index, target.start, target.start + stored};
    int status = stored ? copy_stored(store, to, copied, from, source, coming) : 0;
    if (status)
        return status;
    struct piece rest = {target.index, copied.end, target.end};
    old = map_get(&to->map, target.index);
    return old.placement && rest.start < rest.end ? clear_piece(store, to, rest, old, false) : 0;
}

/*
 * Returns the length of the hole at `offset`: 0 if there is a chunk, and UINT64_MAX if none
 * follows.
 */
static uint64_t hole_at(const struct store_file *file, uint64_t offset)
{
    struct slot slot;
    uint64_t index = map_next(&(struct map_cursor){.map = &file->map}, offset / CHUNK_BYTES, &slot);
    return index == MAP_END ? UINT64_MAX : sub_or_zero(index * CHUNK_BYTES, offset);
}

ssize_t store_copy(struct store *store, struct store_file *to, uint64_t to_offset,
                   const struct store_file *from, uint64_t from_offset, uint64_t length)
{
    length = min_u64(length, sub_or_zero(from->size, from_offset));
    uint64_t done = 0;
    int status = 0;
    while (done < length) {
        uint64_t hole = hole_at(from, from_offset + done);
        if (hole && (hole = min_u64(hole, hole_at(to, to_offset + done)))) {
            done += min_u64(hole, length - done);
            continue;
        }
        struct piece source = piece_at(from_offset + done, length - done);
        struct piece target = piece_at(to_offset + done, source.end - source.start);
        source.end = source.start + (target.end - target.start);
        store_lock_layout_shared(store);
        status = copy_piece(store, to, target, from, source, length - done);
        store_unlock_layout(store);
        if (status)
            break;
        done += target.end - target.start;
    }
    await_copies_from_exports(store);
    to->version++;
    return finish(to, to_offset, done, status);
}
