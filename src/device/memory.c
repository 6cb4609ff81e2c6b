/* Memory held from the driver: arenas and their slabs, and scratch. */
#include <stdlib.h>
#include <string.h>

#include "device/guard.h"

#define MAX_SLAB_SHIFT 30
#define SPARE_SLABS 64 /* an arena of odd size leaves the rest of its last slab unused */

/* Not zeros, so that a read of bytes never written cannot look right by chance. */
#define FILL_PATTERN 0xa5c3a5c3U

static void release_buffer(struct member *member, cl_mem buffer)
{
    if (buffer)
        cl_check(member, clReleaseMemObject(buffer), "clReleaseMemObject");
}

/* Allocation is lazy: only a completed fill shows that the memory exists. It also wipes it. */
static cl_int fill(struct member *member, cl_mem buffer, size_t bytes, cl_uint pattern)
{
    cl_uint last = ~pattern;
    cl_event filled;
    cl_command_queue side = side_take(member);
    cl_int status =
        clEnqueueFillBuffer(side, buffer, &pattern, sizeof pattern, 0, bytes, 0, NULL, &filled);
    if (status == CL_SUCCESS)
        status = commands_await(member, filled);
    if (status == CL_SUCCESS)
        status = clEnqueueReadBuffer(side, buffer, CL_TRUE, bytes - sizeof last, sizeof last, &last,
                                     0, NULL, NULL);
    side_give(member, status);
    return status == CL_SUCCESS && last != pattern ? CL_MEM_OBJECT_ALLOCATION_FAILURE : status;
}

static cl_int fill_guarded(struct member *member, uint32_t place, cl_mem buffer, size_t bytes)
{
    cl_int status = fill(member, buffer, bytes, FILL_PATTERN);
    return status == CL_SUCCESS ? guard_set(member, place, buffer, bytes) : status;
}

static cl_int create_scratch(struct member *member)
{
    cl_int status;
    member->scratch = clCreateBuffer(member->context, CL_MEM_READ_WRITE,
                                     member->scratch_bytes + GUARD_BYTES, NULL, &status);
    if (status == CL_SUCCESS)
        status = fill_guarded(member, SCRATCH_SLAB, member->scratch, member->scratch_bytes);
    return status == CL_SUCCESS ? fill(member, member->scratch, MOVE_BYTES + ZEROS_BYTES, 0)
                                : status;
}

cl_int memory_init(struct member *member, struct device_sizing sizing)
{
    uint64_t most = min_u64(member->info.largest_allocation - GUARD_BYTES,
                            sizing.slab_bytes ? sizing.slab_bytes : GIB);
    if (sizing.elastic)
        most = min_u64(most, DEVICE_ELASTIC_ARENA_BYTES);
    member->slab_shift = MAX_SLAB_SHIFT;
    while (member->slab_shift > CHUNK_SHIFT && (uint64_t)1 << member->slab_shift > most)
        member->slab_shift--;
    member->slab_limit = (member->info.memory >> member->slab_shift) + SPARE_SLABS;
    member->slabs = calloc(member->slab_limit, sizeof(cl_mem));
    return member->slabs && guards_init(member) ? create_scratch(member) : CL_OUT_OF_HOST_MEMORY;
}

static uint64_t slab_bytes(const struct member *member)
{
    return (uint64_t)1 << member->slab_shift;
}

uint64_t memory_arena_limit(const struct member *member)
{
    uint64_t slabs = member->info.largest_allocation / (slab_bytes(member) + GUARD_BYTES);
    return (member->elastic ? 1 : slabs) * slab_bytes(member);
}

/* The first of that many unused slabs in a row; past the table if there are none. */
static size_t find_slabs(const struct member *member, size_t count)
{
    size_t first = 0;
    for (size_t at = 0; at < member->slab_limit && at < first + count; at++)
        first = member->slabs[at] ? at + 1 : first;
    return first + count <= member->slab_limit ? first : member->slab_limit;
}

/* What the first `bytes` of an arena take in its buffer. */
static uint64_t with_guards(const struct member *member, uint64_t bytes)
{
    return bytes + div_up(bytes, slab_bytes(member)) * GUARD_BYTES;
}

static cl_int add_slab(struct member *member, struct arena arena, uint64_t at)
{
    uint64_t bytes = min_u64(slab_bytes(member), arena.bytes - at);
    cl_buffer_region region = {with_guards(member, at), with_guards(member, bytes)};
    cl_int status = CL_SUCCESS;
    cl_mem slab = bytes == arena.bytes
                      ? arena.buffer
                      : clCreateSubBuffer(arena.buffer, CL_MEM_READ_WRITE,
                                          CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    if (status != CL_SUCCESS)
        return status;
    uint32_t place = (uint32_t)((arena.offset + at) >> member->slab_shift);
    member->slabs[place] = slab;
    member->slab_count++;
    return fill_guarded(member, place, slab, bytes);
}

cl_int memory_add_arena(struct member *member, uint64_t bytes)
{
    size_t first = find_slabs(member, div_up(bytes, slab_bytes(member)));
    if (first == member->slab_limit)
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    cl_int status;
    struct arena arena = {clCreateBuffer(member->context, CL_MEM_READ_WRITE,
                                         with_guards(member, bytes), NULL, &status),
                          (uint64_t)first << member->slab_shift, bytes};
    if (status != CL_SUCCESS)
        return status;
    if (!BUF_PUSH(&member->arenas, arena)) {
        member->arenas.failed = false;
        release_buffer(member, arena.buffer);
        return CL_OUT_OF_HOST_MEMORY;
    }
    /*
     * Unless the parent is used first, NVIDIA's driver allocates each slab apart, and copies it to
     * host RAM when it is released: a second for each GiB.
     */
    if (bytes > slab_bytes(member))
        status = fill(member, arena.buffer, sizeof(cl_uint), FILL_PATTERN);
    for (uint64_t at = 0; status == CL_SUCCESS && at < bytes; at += slab_bytes(member))
        status = add_slab(member, arena, at);
    if (status == CL_SUCCESS) {
        member->capacity += bytes;
        member->arena_count++;
    }
    return status;
}

void memory_release_arena(struct member *member, size_t index)
{
    struct arena *arenas = BUF_ITEMS(&member->arenas, struct arena), arena = arenas[index];
    for (uint64_t at = 0; at < arena.bytes; at += slab_bytes(member)) {
        uint32_t place = (uint32_t)((arena.offset + at) >> member->slab_shift);
        cl_mem *slab = &member->slabs[place];
        guard_unset(member, place);
        if (*slab != arena.buffer)
            release_buffer(member, *slab);
        member->slab_count -= *slab != NULL;
        *slab = NULL;
    }
    release_buffer(member, arena.buffer);
    poison_remove(&member->poison, device_address_on(arena.offset, member->index), arena.bytes);
    if (index < member->arena_count) {
        member->capacity -= arena.bytes;
        member->arena_count--;
    }
    memmove(&arenas[index], &arenas[index + 1], member->arenas.length - (index + 1) * sizeof arena);
    buf_truncate(&member->arenas, member->arenas.length - sizeof arena);
}

void memory_release_arenas(struct member *member, size_t first)
{
    for (size_t count = BUF_COUNT(&member->arenas, struct arena); count > first; count--)
        memory_release_arena(member, count - 1);
}

uint64_t device_scratch(const struct device *device)
{
    (void)device;
    return SCRATCH_ADDRESS + MOVE_BYTES + ZEROS_BYTES;
}

uint32_t device_scratch_offset(const struct device *device, uint64_t address)
{
    (void)device;
    return (uint32_t)address_offset(address);
}

/* Within its buffer. */
static uint64_t buffer_offset(const struct member *member, uint64_t address)
{
    return address >= SCRATCH_ADDRESS ? address_offset(address)
                                      : address & (slab_bytes(member) - 1);
}

static uint32_t slab_of(const struct member *member, uint64_t address)
{
    return address >= SCRATCH_ADDRESS ? SCRATCH_SLAB
                                      : (uint32_t)(address_offset(address) >> member->slab_shift);
}

cl_mem memory_buffer(const struct member *member, uint64_t address, size_t *offset)
{
    *offset = buffer_offset(member, address);
    if (foreign_slot(address))
        return member->foreign[foreign_slot(address)];
    return address >= SCRATCH_ADDRESS ? member->scratch : member->slabs[slab_of(member, address)];
}

uint64_t memory_span(const struct member *member, uint64_t address)
{
    if (foreign_slot(address)) /* its callers know its end, and an operation's length has 32 bits */
        return GIB;
    return (address >= SCRATCH_ADDRESS ? member->scratch_bytes : slab_bytes(member)) -
           buffer_offset(member, address);
}

int memory_locate(const struct member *member, struct slab_set *set, uint64_t address,
                  uint32_t *offset)
{
    uint32_t slab = slab_of(member, address);
    *offset = (uint32_t)buffer_offset(member, address);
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
    if (device_member_of(address) != set->member)
        return -1;
    return memory_locate(member_at(device, address), set, address, offset);
}

uint64_t device_slab_rest(const struct device *device, uint64_t address)
{
    return memory_span(member_at(device, address), address);
}

void memory_release(struct member *member)
{
    pinned_release(member);
    memory_release_arenas(member, 0);
    release_buffer(member, member->scratch);
    guards_free(member);
    free(member->slabs);
    buf_free(&member->arenas);
}
