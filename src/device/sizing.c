/* How much memory to take from which card: at the start, and when a volume grows or shrinks. */
#include <errno.h>

#include "base/size.h"
#include "device/internal.h"

#define DRIVER_HEADROOM (256 * MIB) /* left free, for the driver to load kernels into */
#define FIT_STEP (16 * MIB)

/* What an arena's guard costs, since GPUs allocate in pages of this size. */
#define ARENA_ROUNDING (2 * MIB)

/*
 * On a card that may overcommit and does not report its free memory, no trial allocation finds the
 * limit. There --fit leaves 1/OTHERS_SHARE of the memory to other programs.
 */
#define OTHERS_SHARE 4

uint64_t device_room(const struct device *device, unsigned card)
{
    const struct card *asked = device->cards[card];
    uint64_t room = sub_or_zero(asked->info.memory,
                                asked->capacity + asked->scratch_bytes + asked->export_bytes);
    uint64_t spoken_for = max_u64(DRIVER_HEADROOM, device->sizing.keep_free_bytes) +
                          asked->scratch_bytes - asked->scratch_held;
    uint64_t unused;
    if (free_memory(asked->id, &asked->info, asked->elastic, &unused))
        room = min_u64(room, sub_or_zero(unused, spoken_for + unused / DEVICE_MOST_ARENA_BYTES *
                                                                  ARENA_ROUNDING));
    else if (device->sizing.fit && may_overcommit(&asked->info))
        room = sub_or_zero(room, asked->info.memory / OTHERS_SHARE);
    return round_down(room, CHUNK_BYTES);
}

bool device_free_memory(const struct device *device, unsigned card, uint64_t *bytes)
{
    return free_memory(device->cards[card]->id, &device->cards[card]->info, true, bytes);
}

/*
 * Adds arenas until the card has `capacity`. With `fit`, a refused arena is retried at half the
 * size, down to FIT_STEP.
 */
static cl_int add_arenas(struct card *card, uint64_t capacity, bool fit)
{
    uint64_t slab_bytes = (uint64_t)1 << card->slab_shift, step = memory_arena_limit(card);
    cl_int status = CL_SUCCESS;
    while (card->capacity < capacity) {
        step = min_u64(step, capacity - card->capacity);
        status = host_ram_watch_arena(card, step);
        if (status == CL_SUCCESS)
            continue;
        if (!fit)
            break;
        memory_release_arenas(card, card->arena_count);
        if (step <= FIT_STEP)
            break;
        step = round_down(step / 2, step / 2 >= slab_bytes ? slab_bytes : CHUNK_BYTES);
    }
    return status;
}

static cl_int add_arenas_that_fit(struct card *card, uint64_t bytes)
{
    cl_int status = add_arenas(card, bytes, true);
    uint64_t found = card->capacity;
    if (!found || found == bytes)
        return status;
    /* That took all the free memory. Start again, and leave the driver its headroom. */
    memory_release_arenas(card, 0);
    status =
        add_arenas(card, round_up(found - min_u64(DRIVER_HEADROOM, found / 2), CHUNK_BYTES), true);
    return card->capacity ? CL_SUCCESS : status;
}

/*
 * Divides `bytes` among the cards in proportion to their room, or all the room if that is less.
 * Returns the total room.
 */
static uint64_t share_out(const struct device *device, uint64_t bytes, uint64_t *shares)
{
    uint64_t room = 0;
    for (unsigned i = 0; i < device->count; i++)
        room += shares[i] = device_room(device, i);
    uint64_t chunks = min_u64(bytes, room) / CHUNK_BYTES, left = room / CHUNK_BYTES;
    for (unsigned i = 0; i < device->count; i++) {
        uint64_t own = shares[i] / CHUNK_BYTES, share = left ? div_up(chunks * own, left) : 0;
        shares[i] = share * CHUNK_BYTES;
        chunks -= share;
        left -= own;
    }
    return room;
}

static uint64_t elastic_room(const struct device *device)
{
    uint64_t room = 0;
    for (unsigned i = 0; i < device->count; i++)
        room += sub_or_zero(device->cards[i]->info.memory, device->cards[i]->scratch_bytes);
    return round_down(room, CHUNK_BYTES);
}

static cl_int commit_card(struct card *card, struct device_sizing sizing, uint64_t share)
{
    cl_int status = memory_init(card, sizing);
    if (status != CL_SUCCESS || sizing.elastic)
        return status;
    return sizing.fit ? add_arenas_that_fit(card, share) : add_arenas(card, share, false);
}

int device_commit(struct device *device, struct device_sizing sizing, struct error *error)
{
    for (unsigned i = 0; i < device->count; i++) {
        device->cards[i]->scratch_bytes =
            LEAST_SCRATCH_BYTES + DEVICE_SCRATCH_BYTES + sizing.extra_scratch;
        device->cards[i]->elastic = sizing.elastic;
    }
    uint64_t shares[DEVICE_MAX_CARDS] = {0};
    device->sizing.fit = sizing.fit;
    device->sizing.keep_free_bytes = sizing.keep_free_bytes;
    sizing.spare_bytes = sizing.elastic ? 0 : sizing.spare_bytes;
    uint64_t most =
        sub_or_zero(sizing.elastic ? elastic_room(device)
                                   : share_out(device, sizing.bytes + sizing.spare_bytes, shares),
                    sizing.spare_bytes);
    if (!most || (sizing.bytes > most && !sizing.fit))
        return error_set(error, -ENOSPC,
                         "%s does not fit on %s, which has room for %s: give a smaller size, or "
                         "--fit to take what there is",
                         size_format(sizing.bytes).text, device->info.name, size_format(most).text);

    for (unsigned i = 0; i < device->count; i++) {
        cl_int status = commit_card(device->cards[i], sizing, shares[i]);
        if (status != CL_SUCCESS)
            return error_set(
                error, -ENOSPC,
                "%s has not got %s free (%s): close what else uses it, give a smaller "
                "size, or --fit to take what there is",
                device->cards[i]->info.name,
                size_format(shares[i] ? shares[i] : device->cards[i]->scratch_bytes).text,
                cl_status_name(status));
    }
    device->sizing = sizing;
    device->sizing.bytes = sizing.elastic
                               ? min_u64(sizing.bytes, most)
                               : sub_or_zero(device_capacity(device), sizing.spare_bytes);
    if (!device->sizing.bytes)
        return error_set(error, -ENOSPC, "%s has no memory to spare: close what else uses it",
                         device->info.name);
    return 0;
}

struct device_sizing device_sizing(const struct device *device)
{
    return device->sizing;
}

uint64_t device_arena_bytes(const struct device *device)
{
    uint64_t bytes = UINT64_MAX;
    for (unsigned i = 0; i < device->count; i++)
        bytes = min_u64(bytes, memory_arena_limit(device->cards[i]));
    return bytes;
}

uint64_t device_capacity(const struct device *device)
{
    uint64_t capacity = 0;
    for (unsigned i = 0; i < device->count; i++)
        capacity += device->cards[i]->capacity;
    return capacity;
}

uint64_t device_span(const struct device *device, unsigned card)
{
    return (uint64_t)device->cards[card]->slab_limit << device->cards[card]->slab_shift;
}

int device_grow(struct device *device, unsigned card, uint64_t bytes)
{
    struct card *grown = device->cards[card];
    size_t before = grown->arena_count;
    cl_int status = add_arenas(grown, grown->capacity + bytes, false);
    if (status == CL_SUCCESS)
        return 0;
    memory_release_arenas(grown, before);
    if (status != CL_MEM_OBJECT_ALLOCATION_FAILURE) /* which only means that the card is full */
        grown->guards.alarms++;
    return -ENOSPC;
}

static bool out_of_slabs(const struct card *card, uint64_t bytes)
{
    return card->slab_count + div_up(bytes, (uint64_t)1 << card->slab_shift) > card->slab_limit;
}

int device_grow_all(struct device *device, uint64_t bytes, struct error *error)
{
    uint64_t shares[DEVICE_MAX_CARDS], before[DEVICE_MAX_CARDS];
    uint64_t capacity = device_capacity(device);
    uint64_t most =
        device->sizing.elastic ? elastic_room(device) : capacity + share_out(device, bytes, shares);
    if (capacity + bytes > most)
        return error_set(error, -ENOSPC, "that does not fit on %s, which has room for %s",
                         device->info.name, size_format(most).text);
    for (unsigned i = 0; !device->sizing.elastic && i < device->count; i++) {
        before[i] = device->cards[i]->arena_count;
        if (!device_grow(device, i, shares[i]))
            continue;
        for (unsigned done = 0; done < i; done++)
            memory_release_arenas(device->cards[done], before[done]);
        if (out_of_slabs(device->cards[i], shares[i]))
            return error_set(error, -ENOSPC,
                             "the volume has grown in too many steps: mount it anew at that size, "
                             "or with --elastic");
        return error_set(error, -ENOSPC, "%s has not got %s more free: close what else uses it",
                         device->cards[i]->info.name, size_format(shares[i]).text);
    }
    return 0;
}

bool device_arena(const struct device *device, unsigned card, size_t index,
                  struct device_range *range)
{
    if (index >= device->cards[card]->arena_count)
        return false;
    struct arena arena = BUF_ITEMS(&device->cards[card]->arenas, struct arena)[index];
    *range = (struct device_range){device_address_on(arena.offset, card), arena.bytes};
    return true;
}

void device_release(struct device *device, unsigned card, size_t index)
{
    device_drain(device);
    memory_release_arena(device->cards[card], index);
}
