/* Changing one chunk of a file: placing it, copying it before a write, and resizing it. */
#include <errno.h>

#include "store/residency/internal.h"

/*
 * A file that grows sequentially is expected to double in size, but by no fewer and no more chunks
 * than these.
 */
#define MIN_SPAN (MIB / CHUNK_BYTES)
#define MAX_SPAN (64 * MIB / CHUNK_BYTES)

uint64_t slot_blocks(const struct store *store, struct slot slot)
{
    return div_up(slot.reserved ? placement_of(store, slot.placement)->capacity : slot.stored,
                  STORE_BLOCK_BYTES);
}

/*
 * Finds the file's nearest chunk before `index`, at most `*distance` chunks back, and sets
 * `*distance` to how far back it is. Returns its handle if it takes a whole chunk of an arena, and
 * otherwise 0.
 */
static uint32_t whole_chunk_before(const struct store *store, const struct store_file *file,
                                   uint64_t index, uint64_t *distance)
{
    uint32_t found = index ? map_get(&file->map, index - 1).placement : 0;
    uint64_t at = sub_or_zero(index, *distance);
    *distance = 1;
    if (!found) {
        struct map_cursor cursor = {.map = &file->map};
        struct slot slot;
        for (; (at = map_next(&cursor, at, &slot)) < index; at++) {
            found = slot.placement;
            *distance = index - at;
        }
    }
    const struct placement *placement = found ? placement_of(store, found) : NULL;
    return placement && placement->kind == STORE_RAW && placement->capacity == CHUNK_BYTES ? found
                                                                                           : 0;
}

static struct alloc_hint hint_for(const struct store *store, const struct store_file *file,
                                  uint64_t index, uint64_t coming)
{
    struct alloc_hint hint = {ALLOC_NONE, div_up(coming, CHUNK_BYTES)};
    /* A small write after a gap is more likely random than part of a reordered large write. */
    uint64_t distance = coming >= STAGING_BYTES ? ALLOC_REORDER_CHUNKS : 1;
    uint32_t before = whole_chunk_before(store, file, index, &distance);
    if (before)
        hint.after = placement_of(store, before)->address + (distance - 1) * CHUNK_BYTES;
    if (before || !index)
        hint.span = max_u64(hint.span, clamp_u64(index, MIN_SPAN, MAX_SPAN));
    return hint;
}

/* Like placement_copy(), for all stored bytes of a spilled chunk. */
static int copy_from_disk(struct store *store, uint64_t to, struct slot slot)
{
    char *buffer = buffer_get(store);
    if (!buffer)
        return -ENOMEM;
    struct device_wait wait = {0};
    int status = placement_load(store, slot.placement, buffer, slot.stored);
    if (!status)
        buffer_deliver(store, (struct store_target){.address = to}, buffer, slot.stored, &wait);
    buffer_put(store, buffer);
    return status ? status : wait.status;
}

/* Gives the slot a new placement, and copies its stored bytes there, except for those in `skip`. */
static int relocate(struct store *store, struct slot *slot, unsigned card, uint32_t capacity,
                    struct alloc_hint hint, struct piece skip)
{
    uint32_t handle = placement_create(store, card, capacity, hint);
    if (!handle)
        return -ENOSPC;
    uint64_t to = placement_of(store, handle)->address;
    int status = 0;
    if (placement_is_spilled(store, slot->placement)) {
        status = skip.start || skip.end < slot->stored ? copy_from_disk(store, to, *slot) : 0;
    } else if (slot->placement) {
        placement_copy(store, to, slot->placement, 0, min_u64(skip.start, slot->stored));
        placement_copy(store, to + skip.end, slot->placement, skip.end,
                       sub_or_zero(slot->stored, skip.end));
    }
    placement_put(store, status ? handle : slot->placement);
    if (!status)
        slot->placement = handle;
    return status;
}

static bool writable(const struct store *store, uint32_t handle)
{
    return placement_exclusive(store, handle) && placement_of(store, handle)->kind == STORE_RAW;
}

/*
 * Leaves the slot with a raw, unshared placement of at least `needed` bytes. If a new placement is
 * required, it gets `wished` bytes if there is room. The bytes in `skip` may be lost. Fails with
 * -ENOSPC if the card has no room, and with another error if the spill file cannot be read.
 */
static int make_room(struct store *store, const struct store_file *file, struct slot *slot,
                     struct piece skip, uint32_t needed, uint32_t wished, uint64_t coming)
{
    duplicates_collapse(store, slot);
    const struct placement *old = slot->placement ? placement_of(store, slot->placement) : NULL;
    bool own = old && writable(store, slot->placement);
    if (own && old->capacity >= needed)
        return 0;
    needed =
        alloc_capacity_for(max_u64(needed, old && slot->reserved ? old->capacity : slot->stored));
    wished = alloc_capacity_for(max_u64(wished, needed));
    struct alloc_hint hint = hint_for(store, file, skip.index, coming);
    unsigned card = stripes_choose(store, skip.index, wished, &hint);
    int status = relocate(store, slot, card, wished, hint, skip);
    if (status == -ENOSPC && own && placement_widen(store, slot->placement, needed))
        return 0;
    return status == -ENOSPC && needed < wished ? relocate(store, slot, card, needed, hint, skip)
                                                : status;
}

/* `grows` says that the chunk is likely to be extended. */
static int prepare_write(struct store *store, struct store_file *file, struct piece piece,
                         uint64_t coming, bool grows, uint64_t *address)
{
    struct slot *slot = map_edit(store, &file->map, piece.index);
    if (!slot)
        return -ENOSPC;
    /*
     * Enlarging a chunk copies it, so a growing chunk gets extra room. store_trim() takes that
     * back.
     */
    bool after_data =
        grows && piece.index && map_get(&file->map, piece.index - 1).stored == CHUNK_BYTES;
    uint32_t wished = after_data ? CHUNK_BYTES : slot->placement ? piece.end * 4 : piece.end;
    uint64_t blocks = slot_blocks(store, *slot);
    /*
     * A log file that is synced after each record rewrites its last chunk often, but not once that
     * is full. So the write that fills a chunk resets its count of rewrites.
     */
    bool completes = piece.end == CHUNK_BYTES && slot->stored < CHUNK_BYTES;
    unsigned rewrites = completes ? 0 : backlog_rewrites(store, slot->placement);
    bool overwrites = piece.start < slot->stored;
    int status = make_room(store, file, slot, piece, piece.end, wished, coming);
    if (status) {
        map_prune(store, &file->map, piece.index);
        return status;
    }
    if (overwrites && store->residency.pages)
        use_record(store, slot->placement, use_now(store, file->pass));

    *address = placement_of(store, slot->placement)->address;
    device_zero(store->device, *address + slot->stored, sub_or_zero(piece.start, slot->stored));
    if (piece.end > slot->stored)
        slot->stored = piece.end & INT32_MAX;
    backlog_add(store, file, *slot, rewrites);
    file->blocks += slot_blocks(store, *slot) - blocks;
    file->version++;
    return 0;
}

int chunk_prepare_write(struct store *store, struct store_file *file, struct piece piece,
                        uint64_t coming, uint64_t *address)
{
    return prepare_write(store, file, piece, coming, true, address);
}

int chunk_place_exactly(struct store *store, struct store_file *file, struct piece piece,
                        uint64_t coming, uint64_t *address)
{
    return prepare_write(store, file, piece, coming, false, address);
}

uint64_t chunk_prepare_following(struct store *store, struct store_file *file, uint64_t index,
                                 uint64_t coming)
{
    if (store->reduction || store->cards > 1 || !file->map.height || coming < CHUNK_BYTES)
        return 0;
    /*
     * chunk_prepare_write() has unshared this leaf, so map_edit() only looks it up and cannot fail.
     */
    union map_entry *next = (union map_entry *)map_edit(store, &file->map, index) + 1;
    uint32_t most = (uint32_t)min_u64(coming / CHUNK_BYTES, MAP_FANOUT - 1 - index % MAP_FANOUT);
    uint32_t count = 0, handles[MAP_FANOUT];
    while (count < most && !next[count].slot.placement)
        count++;
    if (count)
        count = placement_create_extent(store, hint_for(store, file, index + 1, coming), handles,
                                        count);
    for (uint32_t i = 0; i < count; i++)
        next[i].slot = (struct slot){handles[i], .stored = CHUNK_BYTES};
    file->blocks += count * (CHUNK_BYTES / STORE_BLOCK_BYTES);
    return (uint64_t)count * CHUNK_BYTES;
}

/* Like make_room(), for a chunk whose bytes all stay, and which may end up in the spill file. */
static int make_own(struct store *store, struct store_file *file, uint64_t index, uint32_t needed,
                    uint64_t coming)
{
    struct slot *slot = map_edit(store, &file->map, index);
    if (!slot)
        return -ENOSPC;
    uint64_t blocks = slot_blocks(store, *slot);
    int status = make_room(store, file, slot, (struct piece){.index = index}, needed, 0, coming);
    file->blocks += slot_blocks(store, *slot) - blocks;
    if (status)
        map_prune(store, &file->map, index);
    return status == -ENOSPC
               ? spill_rewrite(store, file, (struct piece){.index = index}, NULL, needed)
               : status;
}

int chunk_reserve(struct store *store, struct store_file *file, struct piece piece, uint64_t coming)
{
    int status = make_own(store, file, piece.index, piece.end, coming);
    if (status)
        return status;
    struct slot *slot = map_edit(store, &file->map, piece.index); /* unshared now, so it is found */
    uint64_t blocks = slot_blocks(store, *slot);
    slot->reserved = 1;
    backlog_add(store, file, *slot, 0);
    file->blocks += slot_blocks(store, *slot) - blocks;
    return 0;
}

int chunk_adopt(struct store *store, struct store_file *file, uint64_t index)
{
    int status = make_own(store, file, index, 1, 0);
    if (status)
        return status;
    backlog_add(store, file, map_get(&file->map, index), 0);
    file->version++;
    return 0;
}

int64_t chunk_reserve_cost(const struct store *store, const struct store_file *file,
                           struct piece piece)
{
    struct slot slot = map_get(&file->map, piece.index);
    int64_t cost = alloc_capacity_for(max_u64(piece.end, slot.stored));
    return slot.placement ? cost - placement_bytes_per_user(store, slot.placement) : cost;
}

int chunk_set(struct store *store, struct store_file *file, uint64_t index, struct slot slot)
{
    if (!slot.stored && !slot.reserved)
        slot.placement = 0;
    if (!slot.placement && !map_get(&file->map, index).placement)
        return 0;
    struct slot *place = map_edit(store, &file->map, index);
    if (!place)
        return -ENOSPC;
    file->blocks += slot_blocks(store, slot) - slot_blocks(store, *place);
    file->version++;
    placement_hold(store, slot.placement);
    placement_put(store, place->placement);
    bool shortened = slot.placement == place->placement && slot.stored < place->stored;
    *place = slot;
    if (!slot.placement)
        map_prune(store, &file->map, index);
    else if (shortened && writable(store, slot.placement))
        backlog_add(store, file, slot, backlog_rewrites(store, slot.placement));
    else
        backlog_share(store, slot.placement);
    return 0;
}

/* Moves an unshared chunk into a smaller cell. Returns whether it did. */
static bool narrow(struct store *store, struct slot *slot, uint32_t capacity,
                   enum store_trust trust)
{
    const struct placement *placement = placement_of(store, slot->placement);
    if (capacity >= placement->capacity || placement->kind == STORE_SPILLED ||
        !placement_exclusive(store, slot->placement))
        return false;
    uint32_t handle = placement_create(store, device_card_of(placement->address), capacity,
                                       (struct alloc_hint){ALLOC_NONE, 1});
    if (!handle)
        return false;
    placement_copy(store, placement_of(store, handle)->address, slot->placement, 0, slot->stored);
    if (trust == STORE_CONFIRMED)
        device_drain(store->device);
    bool moved = trust == STORE_UNCONFIRMED || !placement_poisoned(store, handle, slot->stored);
    placement_put(store, moved ? slot->placement : handle);
    if (moved)
        slot->placement = handle;
    return moved;
}

void chunk_unreserve(struct store *store, struct store_file *file, uint64_t index, uint32_t room)
{
    if (!room && !map_get(&file->map, index).stored) {
        chunk_set(store, file, index, (struct slot){0});
        return;
    }
    struct slot *slot = map_edit(store, &file->map, index);
    if (!slot)
        return;
    uint64_t blocks = slot_blocks(store, *slot);
    /*
     * The slot is still marked as reserved here, which keeps it out of the backlog. Otherwise
     * settling it would look like reclaimed room, and the failed reservation would be retried.
     */
    if (narrow(store, slot, alloc_capacity_for(max_u64(room, slot->stored)), STORE_CONFIRMED))
        backlog_add(store, file, *slot, 0);
    slot->reserved = room > 0;
    file->blocks += slot_blocks(store, *slot) - blocks;
}

static void trim(struct store *store, struct store_file *file, enum store_trust trust)
{
    uint64_t index = sub_or_zero(file->size, 1) / CHUNK_BYTES;
    struct slot last = map_get(&file->map, index);
    if (!last.placement || last.reserved)
        return;
    uint32_t capacity = alloc_capacity_for(last.stored);
    if (capacity < placement_of(store, last.placement)->capacity) {
        struct slot *slot = map_edit(store, &file->map, index);
        if (slot && narrow(store, slot, capacity, trust))
            backlog_add(store, file, *slot, 0);
    }
    uint64_t whole = hint_for(store, file, index + (capacity == CHUNK_BYTES), 0).after;
    if (whole != ALLOC_NONE) {
        pthread_mutex_lock(&store->lock);
        alloc_end_extent(alloc_at(store, whole), whole);
        pthread_mutex_unlock(&store->lock);
    }
}

void store_trim(struct store *store, struct store_file *file, enum store_trust trust)
{
    store_lock_layout_shared(store);
    trim(store, file, trust);
    store_unlock_layout(store);
}
