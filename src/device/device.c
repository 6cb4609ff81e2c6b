/* Opening and closing a device. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "device/internal.h"
#include "util/numa.h"

static int create_context(struct device *device, struct error *error)
{
    cl_int status;
    device->context = clCreateContext(NULL, 1, &device->id, NULL, NULL, &status);
    if (status == CL_SUCCESS)
        device->commands = clCreateCommandQueue(device->context, device->id, 0, &status);
    if (status != CL_SUCCESS)
        return error_set(error, -EIO,
                         "cannot open %s: %s (%d); its memory may be full or another program may "
                         "hold it exclusively: close that, or choose another device with -d",
                         device->info.name, cl_status_name(status), status);
    return 0;
}

static int create_staging(struct device *device, struct error *error)
{
    char *memory = device_pin(device, STAGING_POOL_BYTES);
    if (!memory || queue_init(device))
        return error_set(error, -ENOMEM,
                         "cannot get pinned host memory from the driver of %s; free some memory",
                         device->info.name);
    staging_pool_init(&device->staging, memory);
    return 0;
}

int device_open(const char *spec, struct device **out, struct error *error)
{
    struct device_info list[DEVICE_LIST_MAX];
    cl_device_id ids[DEVICE_LIST_MAX];
    int count = discover_devices(list, ids, error);
    int index = count < 0 ? count : device_select(list, count, spec, error);
    if (index < 0)
        return index;

    struct device *device = aligned_alloc(_Alignof(struct device), sizeof *device);
    if (!device)
        return error_no_memory(error);
    memset(device, 0, sizeof *device);
    device->info = list[index];
    device->id = ids[index];
    numa_move_near(device->info.pci_address);
    poison_init(&device->poison);
    kernels_init(&device->kernels);

    int status = create_context(device, error);
    if (!status)
        status = create_staging(device, error);
    if (status)
        device_close(device);
    else
        *out = device;
    return status;
}

void device_close(struct device *device)
{
    if (!device)
        return;
    device_drain(device);
    kernels_release(device);
    memory_release(device);
    if (device->commands)
        cl_check(device, clReleaseCommandQueue(device->commands), "clReleaseCommandQueue");
    if (device->context)
        cl_check(device, clReleaseContext(device->context), "clReleaseContext");
    free(device);
}

void device_close_at_exit(struct device *device)
{
    if (!device || !device->info.gpu) {
        device_close(device);
        return;
    }
    device_drain(device);
    kernels_release(device);
    buf_free(&device->slabs);
    buf_free(&device->arenas);
    buf_free(&device->pinned);
    free(device);
}

const struct device_info *device_info(const struct device *device)
{
    return &device->info;
}

uint32_t device_poison_epoch(const struct device *device)
{
    return device->poison.epoch;
}

bool device_poisoned(struct device *device, uint64_t address, uint64_t length)
{
    return poison_touches(&device->poison, address, length);
}

bool device_blob_poisoned(struct device *device, struct device_blob blob)
{
    return device_poisoned(device, blob.head, blob.head_bytes) ||
           (blob.tail_bytes && device_poisoned(device, blob.tail, blob.tail_bytes));
}

struct device_stats device_stats(struct device *device)
{
    /* So that writes which have returned are counted. */
    device_drain(device);
    return (struct device_stats){
        .reserved_bytes = device->capacity + device->scratch_bytes,
        .bytes_to_device = device->bytes_to_device,
        .bytes_from_device = device->bytes_from_device,
        .kernel_launches = device->kernel_launches,
        .errors = device->errors,
        .arenas = (uint32_t)BUF_COUNT(&device->arenas, cl_mem),
        .slabs = (uint32_t)BUF_COUNT(&device->slabs, cl_mem),
        .lost = device->poison.everything,
    };
}
