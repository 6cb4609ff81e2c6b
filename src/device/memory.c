/* Memory held from the driver: arenas and their slabs, and scratch. */
#include <stdlib.h>
#include <string.h>

#include "device/guard.h"

#define MAX_SLAB_SHIFT 30

/* An arena of odd size leaves the rest of its last slab's addresses unused. */
#define SPARE_SLABS 64

/*
 * New memory is not filled with zeros, so that a read of unwritten bytes cannot look right by
 * chance.
 */
#define FILL_PATTERN 0xa5c3a5c3U

static void release_buffer(struct card *card, cl_mem buffer)
{
    if (buffer)
        cl_check(card, clReleaseMemObject(buffer), "clReleaseMemObject");
}

/*
 * Drivers allocate lazily, so only a completed fill shows that the memory exists. The fill also
 * wipes whatever an earlier user left there.
 */
static cl_int fill(struct card *card, cl_mem buffer, size_t bytes, cl_uint pattern)
{
    cl_uint last = ~pattern;
    cl_event filled;
    cl_command_queue side = side_queue_lock(card);
    cl_int status =
        clEnqueueFillBuffer(side, buffer, &pattern, sizeof pattern, 0, bytes, 0, NULL, &filled);
    if (status == CL_SUCCESS)
        status = commands_await(card, filled);
    if (status == CL_SUCCESS)
        status = clEnqueueReadBuffer(side, buffer, CL_TRUE, bytes - sizeof last, sizeof last, &last,
                                     0, NULL, NULL);
    side_queue_unlock(card, status);
    return status == CL_SUCCESS && last != pattern ? CL_MEM_OBJECT_ALLOCATION_FAILURE : status;
}

static cl_int fill_guarded(struct card *card, uint32_t place, cl_mem buffer, size_t bytes)
{
    cl_int status = fill(card, buffer, bytes, FILL_PATTERN);
    return status == CL_SUCCESS ? guard_set(card, place, buffer, bytes) : status;
}

cl_int memory_replace_scratch(struct card *card, uint64_t bytes)
{
    cl_int status;
    cl_mem fresh =
        clCreateBuffer(card->context, CL_MEM_READ_WRITE, bytes + GUARD_BYTES, NULL, &status);
    if (status != CL_SUCCESS)
        return status;
    status = fill(card, fresh, bytes, FILL_PATTERN);
    if (status == CL_SUCCESS)
        status = fill(card, fresh, LEAST_SCRATCH_BYTES, 0);
    if (status == CL_SUCCESS)
        status = guard_set(card, SCRATCH_SLAB, fresh, bytes);
    release_buffer(card, status == CL_SUCCESS ? card->scratch : fresh);
    if (status == CL_SUCCESS) {
        card->scratch = fresh;
        card->scratch_held = bytes;
    }
    return status;
}

cl_int memory_init(struct card *card, struct device_sizing sizing)
{
    uint64_t most = min_u64(card->info.largest_allocation - GUARD_BYTES,
                            sizing.slab_bytes ? sizing.slab_bytes : GIB);
    if (sizing.elastic)
        most = min_u64(most, DEVICE_ELASTIC_ARENA_BYTES);
    card->slab_shift = MAX_SLAB_SHIFT;
    while (card->slab_shift > CHUNK_SHIFT && (uint64_t)1 << card->slab_shift > most)
        card->slab_shift--;
    card->slab_limit = (card->info.memory >> card->slab_shift) + SPARE_SLABS;
    card->slabs = calloc(card->slab_limit, sizeof(cl_mem));
    return card->slabs && guards_init(card) ? memory_replace_scratch(card, card->scratch_bytes)
                                            : CL_OUT_OF_HOST_MEMORY;
}

static uint64_t slab_bytes(const struct card *card)
{
    return (uint64_t)1 << card->slab_shift;
}

uint64_t memory_arena_limit(const struct card *card)
{
    uint64_t slabs = card->info.largest_allocation / (slab_bytes(card) + GUARD_BYTES);
    return min_u64((card->elastic ? 1 : slabs) * slab_bytes(card), DEVICE_MOST_ARENA_BYTES);
}

/* Returns the first of `count` consecutive unused slab numbers, or slab_limit if there are none. */
static size_t find_slabs(const struct card *card, size_t count)
{
    size_t first = 0;
    for (size_t at = 0; at < card->slab_limit && at < first + count; at++)
        first = card->slabs[at] ? at + 1 : first;
    return first + count <= card->slab_limit ? first : card->slab_limit;
}

/* The room that the first `bytes` of an arena take in its OpenCL buffer, including their guards. */
static uint64_t with_guards(const struct card *card, uint64_t bytes)
{
    return bytes + div_up(bytes, slab_bytes(card)) * GUARD_BYTES;
}

static cl_int add_slab(struct card *card, struct arena arena, uint64_t at)
{
    uint64_t bytes = min_u64(slab_bytes(card), arena.bytes - at);
    cl_buffer_region region = {with_guards(card, at), with_guards(card, bytes)};
    cl_int status = CL_SUCCESS;
    cl_mem slab = bytes == arena.bytes
                      ? arena.buffer
                      : clCreateSubBuffer(arena.buffer, CL_MEM_READ_WRITE,
                                          CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    if (status != CL_SUCCESS)
        return status;
    uint32_t place = (uint32_t)((arena.offset + at) >> card->slab_shift);
    card->slabs[place] = slab;
    card->slab_count++;
    return fill_guarded(card, place, slab, bytes);
}

cl_int memory_add_arena(struct card *card, uint64_t bytes)
{
    size_t first = find_slabs(card, div_up(bytes, slab_bytes(card)));
    if (first == card->slab_limit)
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    cl_int status;
    struct arena arena = {
        clCreateBuffer(card->context, CL_MEM_READ_WRITE, with_guards(card, bytes), NULL, &status),
        (uint64_t)first << card->slab_shift, bytes};
    if (status != CL_SUCCESS)
        return status;
    if (!BUF_PUSH(&card->arenas, arena)) {
        card->arenas.failed = false;
        release_buffer(card, arena.buffer);
        return CL_OUT_OF_HOST_MEMORY;
    }
    /*
     * Unless the parent is used first, NVIDIA's driver allocates each slab apart, and copies it to
     * host RAM when it is released: a second for each GiB.
     */
    if (bytes > slab_bytes(card))
        status = fill(card, arena.buffer, sizeof(cl_uint), FILL_PATTERN);
    for (uint64_t at = 0; status == CL_SUCCESS && at < bytes; at += slab_bytes(card))
        status = add_slab(card, arena, at);
    if (status == CL_SUCCESS) {
        card->capacity += bytes;
        card->arena_count++;
    }
    return status;
}

void memory_release_arena(struct card *card, size_t index)
{
    struct arena *arenas = BUF_ITEMS(&card->arenas, struct arena), arena = arenas[index];
    for (uint64_t at = 0; at < arena.bytes; at += slab_bytes(card)) {
        uint32_t place = (uint32_t)((arena.offset + at) >> card->slab_shift);
        cl_mem *slab = &card->slabs[place];
        guard_unset(card, place);
        if (*slab != arena.buffer)
            release_buffer(card, *slab);
        card->slab_count -= *slab != NULL;
        *slab = NULL;
    }
    release_buffer(card, arena.buffer);
    poison_remove(&card->poison, device_address_on(arena.offset, card->index), arena.bytes);
    if (index < card->arena_count) {
        card->capacity -= arena.bytes;
        card->arena_count--;
    }
    memmove(&arenas[index], &arenas[index + 1], card->arenas.length - (index + 1) * sizeof arena);
    buf_truncate(&card->arenas, card->arenas.length - sizeof arena);
}

void memory_release_arenas(struct card *card, size_t first)
{
    for (size_t count = BUF_COUNT(&card->arenas, struct arena); count > first; count--)
        memory_release_arena(card, count - 1);
}

uint64_t device_scratch(const struct device *device)
{
    (void)device;
    return SCRATCH_ADDRESS + LEAST_SCRATCH_BYTES;
}

uint32_t device_scratch_offset(const struct device *device, uint64_t address)
{
    (void)device;
    return (uint32_t)address_offset(address);
}

/* The offset of an address within its slab, scratch or imported buffer. */
static uint64_t buffer_offset(const struct card *card, uint64_t address)
{
    return address >= SCRATCH_ADDRESS ? address_offset(address) : address & (slab_bytes(card) - 1);
}

static uint32_t slab_of(const struct card *card, uint64_t address)
{
    return address >= SCRATCH_ADDRESS ? SCRATCH_SLAB
                                      : (uint32_t)(address_offset(address) >> card->slab_shift);
}

/* Returns NULL for an address that is in no export. */
static const struct device_export *export_at(const struct card *card, uint64_t address)
{
    return foreign_slot(address) > DEVICE_FOREIGN_SLOTS
               ? card->exports[device_export_number(address)]
               : NULL;
}

cl_mem memory_buffer(const struct card *card, uint64_t address, size_t *offset)
{
    const struct device_export *export = export_at(card, address);
    if (export) {
        *offset = address_offset(address) % export->piece_bytes;
        return export->pieces[address_offset(address) / export->piece_bytes].buffer;
    }
    *offset = buffer_offset(card, address);
    if (foreign_slot(address))
        return card->foreign[foreign_slot(address)];
    return address >= SCRATCH_ADDRESS ? card->scratch : card->slabs[slab_of(card, address)];
}

uint64_t memory_span(const struct card *card, uint64_t address)
{
    const struct device_export *export = export_at(card, address);
    if (export)
        return export->piece_bytes - address_offset(address) % export->piece_bytes;
    /*
     * Callers know where imported memory ends. This bound only keeps an operation's length within
     * 32 bits.
     */
    if (foreign_slot(address))
        return GIB;
    return (address >= SCRATCH_ADDRESS ? card->scratch_bytes : slab_bytes(card)) -
           buffer_offset(card, address);
}

int memory_locate(const struct card *card, struct slab_set *set, uint64_t address, uint32_t *offset)
{
    uint32_t slab = slab_of(card, address);
    *offset = (uint32_t)buffer_offset(card, address);
    for (uint32_t i = set->count; i-- > 0;)
        if (set->slabs[i] == slab)
            return (int)i;
    if (set->count == LAUNCH_SLABS)
        return -1;
    set->slabs[set->count] = slab;
    return (int)set->count++;
}

int device_locate(const struct device *device, struct slab_set *set, uint64_t address,
                  uint32_t *offset)
{
    if (device_card_of(address) != set->card)
        return -1;
    return memory_locate(card_at(device, address), set, address, offset);
}

uint64_t device_slab_rest(const struct device *device, uint64_t address)
{
    return memory_span(card_at(device, address), address);
}

void memory_release(struct card *card)
{
    pinned_release(card);
    memory_release_arenas(card, 0);
    release_buffer(card, card->scratch);
    guards_free(card);
    free(card->slabs);
    buf_free(&card->arenas);
}
