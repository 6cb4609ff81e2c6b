/* Memory held from the driver: arenas and their slabs, scratch, and pinned host memory. */
#include <errno.h>
#include <string.h>

#include "device/internal.h"
#include "util/size.h"

#define MAX_SLAB_SHIFT 30
#define PAGE_BYTES (4 * KIB)

#define DRIVER_HEADROOM (256 * MIB) /* left free, for the driver to load kernels into */
#define FIT_STEP (16 * MIB)

/* Not zeros, so that a read of bytes never written cannot look right by chance. */
#define FILL_PATTERN 0xa5c3a5c3U

static void release_buffer(struct device *device, cl_mem buffer)
{
    if (buffer)
        cl_check(device, clReleaseMemObject(buffer), "clReleaseMemObject");
}

static void release_from(struct device *device, struct buf *buffers, size_t first)
{
    for (size_t i = first; i < BUF_COUNT(buffers, cl_mem); i++)
        release_buffer(device, BUF_ITEMS(buffers, cl_mem)[i]);
    buf_truncate(buffers, first * sizeof(cl_mem));
}

/* Takes over `buffer` even on failure. */
static cl_int keep_buffer(struct device *device, struct buf *buffers, cl_mem buffer)
{
    if (buf_add(buffers, &buffer, sizeof(cl_mem)))
        return CL_SUCCESS;
    release_buffer(device, buffer);
    return CL_OUT_OF_HOST_MEMORY;
}

/* Allocation is lazy: only a completed fill shows that the memory exists. It also wipes it. */
static cl_int fill(struct device *device, cl_mem buffer, size_t bytes)
{
    const cl_uint pattern = FILL_PATTERN;
    cl_uint last = 0;
    cl_event filled;
    cl_int status = clEnqueueFillBuffer(device->commands, buffer, &pattern, sizeof pattern, 0,
                                        bytes, 0, NULL, &filled);
    if (status != CL_SUCCESS)
        return status;
    status = clWaitForEvents(1, &filled);
    cl_check(device, clReleaseEvent(filled), "clReleaseEvent");
    if (status == CL_SUCCESS)
        status = clEnqueueReadBuffer(device->commands, buffer, CL_TRUE, bytes - sizeof last,
                                     sizeof last, &last, 0, NULL, NULL);
    return status == CL_SUCCESS && last != pattern ? CL_MEM_OBJECT_ALLOCATION_FAILURE : status;
}

static cl_int create_filled(struct device *device, size_t bytes, cl_mem *buffer)
{
    cl_int status;
    *buffer = clCreateBuffer(device->context, CL_MEM_READ_WRITE, bytes, NULL, &status);
    return status == CL_SUCCESS ? fill(device, *buffer, bytes) : status;
}

static cl_int add_slab(struct device *device, cl_mem arena, cl_buffer_region region)
{
    cl_int status;
    cl_mem slab =
        clCreateSubBuffer(arena, CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    if (status == CL_SUCCESS)
        status = keep_buffer(device, &device->slabs, slab);
    return status == CL_SUCCESS ? fill(device, slab, region.size) : status;
}

/* On failure it leaves slabs past the capacity, since releasing them can be slow. */
static cl_int add_arena(struct device *device, uint64_t bytes)
{
    uint64_t slab_bytes = (uint64_t)1 << device->slab_shift;
    cl_int status;
    cl_mem arena = clCreateBuffer(device->context, CL_MEM_READ_WRITE, bytes, NULL, &status);
    if (status == CL_SUCCESS)
        status = keep_buffer(device, &device->arenas, arena);
    for (uint64_t at = 0; status == CL_SUCCESS && at < bytes; at += slab_bytes)
        status = add_slab(device, arena, (cl_buffer_region){at, min_u64(slab_bytes, bytes - at)});
    if (status == CL_SUCCESS)
        device->capacity += bytes;
    return status;
}

/* Adds arenas up to `bytes`. With `fit`, a refused one is halved, down to FIT_STEP. */
static cl_int add_arenas(struct device *device, uint64_t bytes, bool fit)
{
    uint64_t slab_bytes = (uint64_t)1 << device->slab_shift;
    uint64_t step = round_down(device->info.largest_allocation, slab_bytes);
    cl_int status = CL_SUCCESS;
    /* Addresses are slab numbers and offsets, so only the last slab may be short. */
    while (device->capacity < bytes && device->capacity % slab_bytes == 0) {
        step = min_u64(step, bytes - device->capacity);
        size_t arenas = BUF_COUNT(&device->arenas, cl_mem),
               slabs = BUF_COUNT(&device->slabs, cl_mem);
        status = add_arena(device, step);
        if (status == CL_SUCCESS)
            continue;
        if (!fit)
            break;
        release_from(device, &device->slabs, slabs);
        release_from(device, &device->arenas, arenas);
        if (step <= FIT_STEP)
            break;
        step = round_down(step / 2, step / 2 >= slab_bytes ? slab_bytes : CHUNK_BYTES);
    }
    return status;
}

static cl_int add_arenas_that_fit(struct device *device, uint64_t bytes)
{
    cl_int status = add_arenas(device, bytes, true);
    uint64_t found = device->capacity;
    if (!found || found == bytes)
        return status;
    /* That was all there is: take it again, less the headroom. */
    release_from(device, &device->slabs, 0);
    release_from(device, &device->arenas, 0);
    device->capacity = 0;
    status = add_arenas(device, round_up(found - min_u64(DRIVER_HEADROOM, found / 2), CHUNK_BYTES),
                        true);
    return device->capacity ? CL_SUCCESS : status;
}

int device_commit(struct device *device, struct device_sizing sizing, struct error *error)
{
    const struct device_info *info = &device->info;
    uint64_t scratch_bytes = MOVE_BYTES + DEVICE_SCRATCH_BYTES + sizing.extra_scratch;
    uint64_t room = info->memory, unused;
    if (free_memory(device, &unused))
        room = min_u64(room, sub_or_zero(unused, DRIVER_HEADROOM));
    uint64_t most = round_down(sub_or_zero(room, scratch_bytes), CHUNK_BYTES);
    if (!most || (sizing.bytes > most && !sizing.fit))
        return error_set(error, -ENOSPC,
                         "%s does not fit on %s, which has room for %s: give a smaller size, or "
                         "--fit to take what there is",
                         size_format(sizing.bytes).text, info->name, size_format(most).text);

    uint64_t slab_limit =
        min_u64(info->largest_allocation, sizing.slab_bytes ? sizing.slab_bytes : GIB);
    device->slab_shift = MAX_SLAB_SHIFT;
    while (device->slab_shift > CHUNK_SHIFT && (uint64_t)1 << device->slab_shift > slab_limit)
        device->slab_shift--;

    device->scratch_bytes = scratch_bytes;
    cl_int status = create_filled(device, scratch_bytes, &device->scratch);
    if (status == CL_SUCCESS)
        status = sizing.fit ? add_arenas_that_fit(device, min_u64(sizing.bytes, most))
                            : add_arenas(device, sizing.bytes, false);
    if (status != CL_SUCCESS)
        return error_set(error, -ENOSPC,
                         "%s has not got %s free (%s): close what else uses it, give a smaller "
                         "size, or --fit to take what there is",
                         info->name, size_format(sizing.bytes).text, cl_status_name(status));
    return 0;
}

uint64_t device_capacity(const struct device *device)
{
    return device->capacity;
}

uint64_t device_scratch(const struct device *device)
{
    (void)device;
    return SCRATCH_ADDRESS + MOVE_BYTES;
}

uint32_t device_scratch_offset(const struct device *device, uint64_t address)
{
    size_t offset;
    memory_buffer(device, address, &offset);
    return (uint32_t)offset;
}

static uint64_t slab_offset(const struct device *device, uint64_t address)
{
    return address & (((uint64_t)1 << device->slab_shift) - 1);
}

cl_mem memory_buffer(const struct device *device, uint64_t address, size_t *offset)
{
    if (address >= SCRATCH_ADDRESS) {
        *offset = address - SCRATCH_ADDRESS;
        return device->scratch;
    }
    *offset = slab_offset(device, address);
    return BUF_ITEMS(&device->slabs, cl_mem)[address >> device->slab_shift];
}

uint64_t memory_span(const struct device *device, uint64_t address)
{
    if (address >= SCRATCH_ADDRESS)
        return SCRATCH_ADDRESS + device->scratch_bytes - address;
    return ((uint64_t)1 << device->slab_shift) - slab_offset(device, address);
}

int device_locate(const struct device *device, struct slab_set *set, uint64_t address,
                  uint32_t *offset)
{
    bool scratch = address >= SCRATCH_ADDRESS;
    uint32_t slab = scratch ? SCRATCH_SLAB : (uint32_t)(address >> device->slab_shift);
    *offset = (uint32_t)(scratch ? address - SCRATCH_ADDRESS : slab_offset(device, address));
    for (uint32_t i = set->count; i-- > 0;)
        if (set->slabs[i] == slab)
            return (int)i;
    if (set->count == LAUNCH_SLABS)
        return -1;
    set->slabs[set->count] = slab;
    return (int)set->count++;
}

static void unpin(struct device *device, struct pinned pinned)
{
    if (pinned.memory) {
        cl_check(
            device,
            clEnqueueUnmapMemObject(device->commands, pinned.buffer, pinned.memory, 0, NULL, NULL),
            "clEnqueueUnmapMemObject");
        cl_check(device, clFinish(device->commands), "clFinish");
    }
    release_buffer(device, pinned.buffer);
}

void *device_pin(struct device *device, size_t bytes)
{
    cl_int status;
    struct pinned pinned = {0};
    bytes += PAGE_BYTES;
    pinned.buffer = clCreateBuffer(device->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                                   bytes, NULL, &status);
    if (status == CL_SUCCESS)
        pinned.memory =
            clEnqueueMapBuffer(device->commands, pinned.buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                               0, bytes, 0, NULL, NULL, &status);
    if (status != CL_SUCCESS || !BUF_PUSH(&device->pinned, pinned)) {
        unpin(device, pinned);
        return NULL;
    }
    return (char *)pinned.memory + (-(uintptr_t)pinned.memory % PAGE_BYTES);
}

void memory_release(struct device *device)
{
    for (size_t i = 0; i < BUF_COUNT(&device->pinned, struct pinned); i++)
        unpin(device, BUF_ITEMS(&device->pinned, struct pinned)[i]);
    release_from(device, &device->slabs, 0);
    release_from(device, &device->arenas, 0);
    release_buffer(device, device->scratch);
    buf_free(&device->pinned);
    buf_free(&device->slabs);
    buf_free(&device->arenas);
}
