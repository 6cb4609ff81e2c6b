#include "device/foreign.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "device/internal.h"
#include "os/cuda.h"

/* Of cl_khr_device_uuid and cl_khr_external_memory, which older headers lack. */
#define DEVICE_UUID 0x106a
#define DEVICE_LIST 0x2051
#define OPAQUE_FD 0x2060
#define EXTENSION "cl_khr_external_memory_opaque_fd"

/* Host memory */

/* The buffer is mapped only for reading, so that unmapping it has nothing to send to the device. */
struct device_foreign device_foreign_host(struct device *device, void *memory, uint64_t bytes)
{
    struct card *card = device->cards[0];
    struct device_foreign foreign = {.host = memory, .bytes = bytes};
    cl_int status;
    cl_mem buffer = clCreateBuffer(card->context, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, bytes,
                                   memory, &status);
    if (status != CL_SUCCESS)
        return foreign;
    void *mapped = clEnqueueMapBuffer(side_queue_lock(card), buffer, CL_TRUE, CL_MAP_READ, 0, bytes,
                                      0, NULL, NULL, &status);
    if (side_queue_unlock(card, status) == CL_SUCCESS && mapped == memory)
        foreign.buffer = buffer;
    else
        pinned_unmap(card, buffer, status == CL_SUCCESS ? mapped : NULL);
    return foreign;
}

/* GPU memory */

static bool has_extension(const struct card *card)
{
    size_t size = 0;
    if (clGetDeviceInfo(card->id, CL_DEVICE_EXTENSIONS, 0, NULL, &size))
        return false;
    char *names = calloc(1, size + 1);
    bool has = names && !clGetDeviceInfo(card->id, CL_DEVICE_EXTENSIONS, size, names, NULL) &&
               strstr(names, EXTENSION);
    free(names);
    return has;
}

void foreign_init(struct card *card)
{
    struct importer *importer = &card->importer;
    cl_platform_id platform;
    if (!has_extension(card) ||
        clGetDeviceInfo(card->id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL) ||
        clGetDeviceInfo(card->id, DEVICE_UUID, sizeof importer->uuid, importer->uuid, NULL))
        return;
    /* clCreateBufferWithProperties() is from OpenCL 3.0, which older loaders lack. */
    void *calls[] = {
        dlsym(RTLD_DEFAULT, "clCreateBufferWithProperties"),
        clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueAcquireExternalMemObjectsKHR"),
        clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueReleaseExternalMemObjectsKHR"),
    };
    if (!calls[0] || !calls[1] || !calls[2])
        return;
    memcpy((void *)&importer->create, (void *)&calls[0], sizeof *calls);
    memcpy((void *)&importer->acquire, (void *)&calls[1], sizeof *calls);
    memcpy((void *)&importer->release, (void *)&calls[2], sizeof *calls);
}

/*
 * Checks that the allocation has `bytes`, by mapping that many: CUDA refuses a mapping that is
 * longer than its allocation. The mapping is never made accessible, so it costs little.
 */
static int prove_size(const struct cuda *cuda, uint64_t handle, uint64_t bytes, struct error *error)
{
    uint64_t address;
    int code = cuda->reserve(&address, bytes, 0, 0, 0);
    if (!code) {
        code = cuda->map(address, bytes, 0, handle, 0);
        code = code ? code : cuda->unmap(address, bytes);
        int last = cuda->unreserve(address, bytes);
        code = code ? code : last;
    }
    return cuda_check(code, "confirm that the allocation has the stated size", error) ? -ERANGE : 0;
}

/*
 * OpenCL takes an import's size on trust, and one copy past its true end could ruin the context and
 * every file. So CUDA is asked what the descriptor is.
 */
static int examine(int fd, uint64_t bytes, struct cuda_uuid *uuid, struct error *error)
{
    const struct cuda *cuda = cuda_load(error);
    if (!cuda)
        return -ENOTSUP;
    uint64_t handle;
    if (cuda_check(cuda->import_handle(&handle, fd, CUDA_POSIX_FD), "import the allocation", error))
        return -EINVAL;
    struct cuda_properties properties = {0};
    int device, code = cuda->properties(&properties, handle);
    if (!code)
        code = cuda->device(&device, properties.location.id);
    if (!code)
        code = cuda->device_uuid(uuid, device);
    int status = cuda_check(code, "find the allocation's device", error);
    if (!status && properties.location.type != CUDA_ON_DEVICE)
        status = error_set(error, -EXDEV, "the allocation is not on a GPU");
    if (!status)
        status = prove_size(cuda, handle, bytes, error);
    code = cuda->release(handle);
    return status ? status : cuda_check(code, "release the allocation", error);
}

int foreign_unsupported(const struct device *device, struct error *error)
{
    return error_set(error, -ENOTSUP, "the driver of %s lacks " EXTENSION, device->info.name);
}

/* Returns the number of the card that the allocation is on. */
static int find_card(struct device *device, int fd, uint64_t bytes, struct error *error)
{
    if (!device_can_export(device))
        return foreign_unsupported(device, error);
    struct cuda_uuid uuid;
    int status = examine(fd, bytes, &uuid, error);
    return status ? status : device_export_card(device, uuid.bytes, error);
}

cl_mem foreign_import_buffer(struct card *card, int fd, uint64_t bytes, struct error *error)
{
    const cl_ulong properties[] = {OPAQUE_FD, (cl_ulong)fd, DEVICE_LIST, (uintptr_t)card->id, 0, 0};
    cl_int code;
    cl_mem buffer =
        card->importer.create(card->context, properties, CL_MEM_READ_WRITE, bytes, NULL, &code);
    if (code == CL_SUCCESS)
        return buffer;
    error_format(error, "OpenCL cannot import the allocation: %s (%d)", cl_status_name(code), code);
    return NULL;
}

/*
 * Puts `buffer` in a free slot of card->foreign. Returns the slot's address, or 0 if all are taken.
 */
static uint64_t take_slot(struct card *card, cl_mem buffer)
{
    for (uint64_t slot = 1; slot <= DEVICE_FOREIGN_SLOTS; slot++) {
        cl_mem none = NULL;
        if (atomic_compare_exchange_strong(&card->foreign[slot], &none, buffer))
            return device_address_on(SCRATCH_ADDRESS | slot << FOREIGN_SHIFT, card->index);
    }
    return 0;
}

int device_foreign_import(struct device *device, int fd, uint64_t bytes,
                          struct device_foreign *foreign, struct error *error)
{
    int found = find_card(device, fd, bytes, error);
    if (found < 0)
        return found;
    struct card *card = device->cards[found];
    if (bytes > card->info.largest_allocation)
        return error_set(error, -E2BIG, "the allocation is larger than OpenCL can take on %s",
                         card->info.name);
    /*
     * Reserve the slot first, with a placeholder: an import consumes the descriptor, so
     * nothing may fail after it.
     */
    uint64_t address = take_slot(card, (cl_mem)card);
    if (!address)
        return error_set(error, -EBUSY, "too many allocations are imported");
    cl_mem buffer = foreign_import_buffer(card, fd, bytes, error);
    card->foreign[foreign_slot(address)] = buffer;
    if (!buffer)
        return -EINVAL;
    *foreign = (struct device_foreign){.address = address, .bytes = bytes, .buffer = buffer};
    return 0;
}

void device_foreign_release(struct device *device, struct device_foreign *foreign)
{
    struct card *card = card_at(device, foreign->address);
    if (foreign->address)
        card->foreign[foreign_slot(foreign->address)] = NULL;
    if (foreign->buffer)
        pinned_unmap(card, foreign->buffer, foreign->host);
    *foreign = (struct device_foreign){0};
}

void foreign_hand_over(struct device *device, enum op_kind kind, uint64_t address,
                       struct device_wait *wait)
{
    if (address)
        queue_append(card_at(device, address), (struct op){kind, .address = address, .wait = wait},
                     NULL);
}

void device_foreign_begin(struct device *device, const struct device_foreign *foreign,
                          struct device_wait *wait)
{
    foreign_hand_over(device, OP_ACQUIRE, foreign->address, wait);
}

void device_foreign_end(struct device *device, const struct device_foreign *foreign,
                        struct device_wait *wait)
{
    foreign_hand_over(device, OP_RELEASE, foreign->address, wait);
}

bool foreign_enqueue(struct card *card, const struct op *op, cl_event *event)
{
    cl_mem buffer = memory_buffer(card, op->address, &(size_t){0});
    external_call *call = op->kind == OP_ACQUIRE ? card->importer.acquire : card->importer.release;
    return cl_check(card, call(card->commands, 1, &buffer, 0, NULL, event),
                    "handing over imported memory");
}
