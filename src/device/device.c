/* Opening and closing a device, and what it says of itself. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numa.h"
#include "device/guard.h"

static int create_context(struct member *member, struct error *error)
{
    cl_int status;
    member->context = clCreateContext(NULL, 1, &member->id, NULL, NULL, &status);
    if (status == CL_SUCCESS)
        status = commands_open(member);
    if (status != CL_SUCCESS)
        return error_set(error, -EIO,
                         "cannot open %s: %s (%d); its memory may be full or another program may "
                         "hold it exclusively: close that, or choose another device with -d",
                         member->info.name, cl_status_name(status), status);
    return 0;
}

static int no_pinned_memory(const struct member *member, struct error *error)
{
    return error_set(error, -ENOMEM,
                     "cannot get pinned host memory from the driver of %s; free some memory",
                     member->info.name);
}

static void add_info(struct device_info *pool, const struct device_info *info)
{
    size_t length = strlen(pool->name);
    snprintf(pool->name + length, sizeof pool->name - length, " + %.100s", info->name);
    pool->gpu = pool->gpu && info->gpu;
    pool->discrete = pool->discrete && info->discrete;
    pool->memory += info->memory;
}

static int add_member(struct device *device, const struct device_info *info, cl_device_id id,
                      struct error *error)
{
    struct member *member = aligned_alloc(_Alignof(struct member), sizeof *member);
    if (!member)
        return error_no_memory(error);
    memset(member, 0, sizeof *member);
    member->index = device->count;
    member->info = *info;
    member->id = id;
    poison_init(&member->poison);
    pthread_mutex_init(&member->guards.lock, NULL);
    pthread_mutex_init(&member->side_lock, NULL);
    kernels_init(&member->kernels);
    foreign_init(member);
    if (device->count)
        add_info(&device->info, info);
    else
        device->info = *info;
    device->members[device->count++] = member;
    int status = create_context(member, error);
    return !status && queue_init(member) ? no_pinned_memory(member, error) : status;
}

static int create_staging(struct device *device, struct error *error)
{
    char *memory = device_pin(device, STAGING_POOL_BYTES + (device->count > 1 ? STAGING_BYTES : 0));
    if (!memory)
        return no_pinned_memory(device->members[0], error);
    staging_pool_init(&device->staging, memory);
    pthread_mutex_init(&device->crossing_lock, NULL);
    device->crossing = memory + STAGING_POOL_BYTES;
    return 0;
}

int device_open(const char *spec, struct device **out, struct error *error)
{
    struct device_info list[DEVICE_LIST_MAX];
    cl_device_id ids[DEVICE_LIST_MAX];
    int chosen[DEVICE_MEMBERS] = {0};
    int count = discover_devices(list, ids, error);
    if (count > 0)
        count = device_select_all(list, count, spec, chosen, error);
    if (count < 0)
        return count;

    struct device *device = calloc(1, sizeof *device);
    if (!device)
        return error_no_memory(error);
    numa_move_near(list[chosen[0]].pci_address);
    int status = 0;
    for (int i = 0; !status && i < count; i++)
        status = add_member(device, &list[chosen[i]], ids[chosen[i]], error);
    if (!status)
        status = create_staging(device, error);
    if (status)
        device_close(device);
    else
        *out = device;
    return status;
}

static void close_member(struct member *member)
{
    kernels_release(member);
    memory_release(member);
    commands_close(member);
    if (member->context)
        cl_check(member, clReleaseContext(member->context), "clReleaseContext");
    free(member);
}

void device_close(struct device *device)
{
    if (!device)
        return;
    device_drain(device);
    for (unsigned i = 0; i < device->count; i++)
        close_member(device->members[i]);
    free(device);
}

const struct device_info *device_info(const struct device *device)
{
    return &device->info;
}

unsigned device_members(const struct device *device)
{
    return device->count;
}

const struct device_info *device_member_info(const struct device *device, unsigned member)
{
    return &device->members[member]->info;
}

uint32_t device_poison_epoch(const struct device *device)
{
    uint32_t epoch = 0;
    for (unsigned i = 0; i < device->count; i++)
        epoch += device->members[i]->poison.epoch;
    return epoch;
}

bool device_poisoned(struct device *device, uint64_t address, uint64_t length)
{
    return poison_touches(&member_at(device, address)->poison, address, length);
}

bool device_blob_poisoned(struct device *device, struct device_blob blob)
{
    return blob_poisoned(member_at(device, blob.head), blob);
}

static void add_stats(struct device_stats *stats, struct member *member)
{
    /* So that writes which have returned are counted. */
    queue_wait(member, member->queue.appended);
    stats->reserved_bytes += member->capacity + member->scratch_bytes;
    stats->bytes_to_device += member->bytes_to_device.exact;
    stats->coarse_bytes_to_device += member->bytes_to_device.coarse;
    stats->bytes_from_device += member->bytes_from_device.exact;
    stats->coarse_bytes_from_device += member->bytes_from_device.coarse;
    stats->kernel_launches += member->kernel_launches;
    stats->errors += member->errors;
    stats->arenas += member->arena_count;
    stats->slabs += member->slab_count;
    stats->lost = !guards_hold(member) || stats->lost;
}

struct device_stats device_stats(struct device *device)
{
    struct device_stats stats = {0};
    for (unsigned i = 0; i < device->count; i++)
        add_stats(&stats, device->members[i]);
    return stats;
}

struct device_stats device_member_stats(struct device *device, unsigned member)
{
    struct device_stats stats = {0};
    add_stats(&stats, device->members[member]);
    return stats;
}
