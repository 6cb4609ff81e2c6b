/* Memory in a CUDA device's primary context, which is current only during these calls. */
#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#include "lib/memory.h"

int cuda_memory_open(struct vramfs_memory *memory, int device, struct error *error)
{
    const struct cuda *cuda = memory->cuda = cuda_load(error);
    if (!cuda)
        return -ENODEV;
    if (cuda->device(&memory->device, device))
        return error_set(error, -ENODEV, "there is no CUDA device %d", device);
    void *context = NULL;
    int status = cuda_check(cuda->retain_context(&context, memory->device), "open the GPU", error);
    memory->context = status ? NULL : context;
    return status;
}

static int pop_context(const struct cuda *cuda, int code)
{
    void *context;
    int last = cuda->pop_context(&context);
    return code ? code : last;
}

static int map_part(struct vramfs_memory *memory, const struct cuda_properties *properties)
{
    const struct cuda *cuda = memory->cuda;
    unsigned part = memory->mapped_parts;
    uint64_t bytes = memory_part_bytes(memory, part), *handle = &memory->handles[part];
    int code = cuda->create(handle, bytes, properties, 0);
    if (code)
        return code;
    code = cuda->map((uintptr_t)memory->address + part * memory->part_bytes, bytes, 0, *handle, 0);
    if (code)
        cuda->release(*handle);
    else
        memory->mapped_parts++;
    return code;
}

static int reserve(struct vramfs_memory *memory)
{
    uint64_t address;
    int code = memory->cuda->reserve(&address, memory->held_bytes, 0, 0, 0);
    if (!code) {
        memory->address = (char *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
        memory->reserved = true;
    }
    return code;
}

static int allow(const struct vramfs_memory *memory, int flags)
{
    struct cuda_access access = {{CUDA_ON_DEVICE, memory->device}, flags};
    return memory->cuda->set_access((uintptr_t)memory->address, memory->held_bytes, &access, 1);
}

static int allocate(struct vramfs_memory *memory)
{
    const struct cuda *cuda = memory->cuda;
    struct cuda_properties properties = {CUDA_PINNED, CUDA_POSIX_FD,
                                         .location = {CUDA_ON_DEVICE, memory->device}};
    size_t grain, total;
    int code = cuda->granularity(&grain, &properties, 0);
    if (code || (code = cuda->device_memory(&total, memory->device)))
        return code;
    memory->held_bytes = round_up(max_u64(memory->bytes, 1), grain);
    memory->part_bytes = round_up(div_up(total, MEMORY_PARTS), grain);
    if (memory->held_bytes > total)
        return CUDA_OUT_OF_MEMORY;
    code = reserve(memory);
    while (!code && memory->mapped_parts * memory->part_bytes < memory->held_bytes)
        code = map_part(memory, &properties);
    return code ? code : allow(memory, CUDA_READ_WRITE);
}

/*
 * Keeps one reference to the device's context until the program ends, as CUDA's runtime does: a
 * context that lost its last user is slow to start again.
 */
static int keep_context(const struct vramfs_memory *memory)
{
    static _Atomic uint64_t kept;
    uint64_t bit = (uint64_t)1 << (unsigned)memory->device % 64;
    void *context;
    return atomic_fetch_or(&kept, bit) & bit
               ? 0
               : memory->cuda->retain_context(&context, memory->device);
}

int cuda_memory_allocate(struct vramfs_memory *memory, struct error *error)
{
    if (!memory->context)
        return cuda_check(allocate(memory), "allocate GPU memory", error);
    int code = keep_context(memory);
    if (!code)
        code = memory->cuda->push_context(memory->context);
    return cuda_check(code ? code : pop_context(memory->cuda, allocate(memory)),
                      "allocate GPU memory", error);
}

/* The mapping keeps the allocation alive, so the handle is released at once. */
static int import_part(struct vramfs_memory *memory, int fd)
{
    const struct cuda *cuda = memory->cuda;
    unsigned part = memory->mapped_parts;
    uint64_t handle;
    int code = cuda->import_handle(&handle, fd, CUDA_POSIX_FD);
    if (code)
        return code;
    code = cuda->map((uintptr_t)memory->address + part * memory->part_bytes,
                     memory_part_bytes(memory, part), 0, handle, 0);
    memory->mapped_parts += !code;
    int last = cuda->release(handle);
    return code ? code : last;
}

static int import_parts(struct vramfs_memory *memory, memory_part_source *source, void *context,
                        struct error *error)
{
    int code = reserve(memory);
    while (!code && memory->mapped_parts * memory->part_bytes < memory->held_bytes) {
        int fd = source(context, memory->mapped_parts, error);
        if (fd < 0)
            return fd;
        code = import_part(memory, fd);
        close(fd);
    }
    return cuda_check(code ? code : allow(memory, CUDA_READ_ONLY), "map the file's memory", error);
}

int cuda_memory_import(struct vramfs_memory *memory, memory_part_source *source, void *context,
                       struct error *error)
{
    memory->imported = true;
    int code = keep_context(memory);
    if (code || (code = memory->cuda->push_context(memory->context)))
        return cuda_check(code, "use the GPU", error);
    int status = import_parts(memory, source, context, error);
    code = pop_context(memory->cuda, 0);
    return status ? status : cuda_check(code, "use the GPU", error);
}

static int unmap(const struct vramfs_memory *memory)
{
    const struct cuda *cuda = memory->cuda;
    uint64_t address = (uintptr_t)memory->address;
    for (unsigned part = 0; part < memory->mapped_parts; part++) {
        cuda->unmap(address + part * memory->part_bytes, memory_part_bytes(memory, part));
        if (!memory->imported)
            cuda->release(memory->handles[part]);
    }
    return cuda->unreserve(address, memory->held_bytes);
}

/* Failures are ignored: nothing more can be done, and at exit the driver may be gone already. */
void cuda_memory_close(struct vramfs_memory *memory)
{
    const struct cuda *cuda = memory->cuda;
    if (memory->reserved && !memory->context) {
        unmap(memory);
    } else if (memory->reserved && !cuda->push_context(memory->context)) {
        cuda->synchronize(); /* unlike cudaFree(), unmapping waits for no kernel */
        pop_context(cuda, unmap(memory));
    }
    if (memory->context)
        cuda->release_context(memory->device);
}

uint64_t cuda_memory_device_bytes(const struct vramfs_memory *memory)
{
    size_t total;
    return memory->cuda->device_memory(&total, memory->device) ? 0 : total;
}

int cuda_memory_move(const struct vramfs_memory *memory, const struct memory_move *moves,
                     size_t count, struct error *error)
{
    const struct cuda *cuda = memory->cuda;
    int code = cuda->push_context(memory->context);
    if (!code) {
        for (size_t i = 0; !code && i < count; i++)
            code = cuda->on_device((uintptr_t)moves[i].to, (uintptr_t)moves[i].from, moves[i].bytes,
                                   CUDA_STREAM_PER_THREAD);
        int last = cuda->await_stream(CUDA_STREAM_PER_THREAD);
        code = pop_context(cuda, code ? code : last);
    }
    return cuda_check(code, "copy on the GPU", error);
}

int cuda_memory_copy(const struct vramfs_memory *memory, uint64_t offset, void *host, size_t length,
                     bool to_device, struct error *error)
{
    const struct cuda *cuda = memory->cuda;
    uint64_t address = (uintptr_t)memory->address + offset;
    int code = cuda->push_context(memory->context);
    if (!code) {
        code = to_device ? cuda->to_device(address, host, length)
                         : cuda->to_host(host, address, length);
        /* From pageable memory, the call returns once the bytes are staged. */
        code = pop_context(cuda, code || !to_device ? code : cuda->synchronize());
    }
    return cuda_check(code, "copy between the host and the GPU", error);
}
