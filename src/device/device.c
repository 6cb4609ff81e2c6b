/* Opening and closing a device, and its description and statistics. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/guard.h"
#include "os/numa.h"

static int create_context(struct card *card, struct error *error)
{
    cl_int status;
    card->context = clCreateContext(NULL, 1, &card->id, NULL, NULL, &status);
    if (status == CL_SUCCESS)
        status = commands_open(card);
    if (status != CL_SUCCESS)
        return error_set(error, -EIO,
                         "cannot open %s: %s (%d); its memory may be full or another program may "
                         "hold it exclusively: close that, or choose another device with -d",
                         card->info.name, cl_status_name(status), status);
    return 0;
}

static int no_pinned_memory(const struct card *card, struct error *error)
{
    return error_set(error, -ENOMEM,
                     "cannot get pinned host memory from the driver of %s; free some memory",
                     card->info.name);
}

static void add_info(struct device_info *pool, const struct device_info *info)
{
    size_t length = strlen(pool->name);
    snprintf(pool->name + length, sizeof pool->name - length, " + %.100s", info->name);
    pool->gpu = pool->gpu && info->gpu;
    pool->discrete = pool->discrete && info->discrete;
    pool->memory += info->memory;
}

static int add_card(struct device *device, const struct device_info *info, cl_device_id id,
                    struct error *error)
{
    struct card *card = aligned_alloc(_Alignof(struct card), sizeof *card);
    if (!card)
        return error_no_memory(error);
    memset(card, 0, sizeof *card);
    card->index = device->count;
    card->info = *info;
    card->id = id;
    poison_init(&card->poison);
    pthread_mutex_init(&card->guards.lock, NULL);
    pthread_mutex_init(&card->side_lock, NULL);
    kernels_init(&card->kernels);
    foreign_init(card);
    if (device->count)
        add_info(&device->info, info);
    else
        device->info = *info;
    device->cards[device->count++] = card;
    int status = create_context(card, error);
    return !status && queue_init(card) ? no_pinned_memory(card, error) : status;
}

static int create_staging(struct device *device, struct error *error)
{
    char *memory = device_pin(device, STAGING_POOL_BYTES + (device->count > 1 ? STAGING_BYTES : 0));
    if (!memory)
        return no_pinned_memory(device->cards[0], error);
    staging_pool_init(&device->staging, memory);
    pthread_mutex_init(&device->between_cards_lock, NULL);
    device->between_cards = memory + STAGING_POOL_BYTES;
    return 0;
}

int device_open(const char *spec, struct device **out, struct error *error)
{
    struct device_info list[DEVICE_LIST_MAX];
    cl_device_id ids[DEVICE_LIST_MAX];
    int chosen[DEVICE_MAX_CARDS] = {0};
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
        status = add_card(device, &list[chosen[i]], ids[chosen[i]], error);
    if (!status)
        status = create_staging(device, error);
    if (status)
        device_close(device);
    else
        *out = device;
    return status;
}

static void close_card(struct card *card)
{
    kernels_release(card);
    memory_release(card);
    commands_close(card);
    if (card->context)
        cl_check(card, clReleaseContext(card->context), "clReleaseContext");
    free(card);
}

void device_close(struct device *device)
{
    if (!device)
        return;
    device_drain(device);
    for (unsigned i = 0; i < device->count; i++)
        close_card(device->cards[i]);
    free(device);
}

const struct device_info *device_info(const struct device *device)
{
    return &device->info;
}

unsigned device_card_count(const struct device *device)
{
    return device->count;
}

const struct device_info *device_card_info(const struct device *device, unsigned card)
{
    return &device->cards[card]->info;
}

uint32_t device_poison_epoch(const struct device *device)
{
    uint32_t epoch = 0;
    for (unsigned i = 0; i < device->count; i++)
        epoch += device->cards[i]->poison.epoch;
    return epoch;
}

bool device_poisoned(struct device *device, uint64_t address, uint64_t length)
{
    return poison_touches(&card_at(device, address)->poison, address, length);
}

bool device_blob_poisoned(struct device *device, struct device_blob blob)
{
    return blob_poisoned(card_at(device, blob.head), blob);
}

static void add_stats(struct device_stats *stats, struct card *card)
{
    /* Drain the queue, so that every write that has returned to its caller is counted. */
    queue_wait(card, card->queue.appended);
    stats->reserved_bytes += card->capacity + card->scratch_held + card->export_bytes;
    stats->bytes_to_device += card->bytes_to_device.exact;
    stats->coarse_bytes_to_device += card->bytes_to_device.coarse;
    stats->bytes_from_device += card->bytes_from_device.exact;
    stats->coarse_bytes_from_device += card->bytes_from_device.coarse;
    stats->kernel_launches += card->kernel_launches;
    stats->errors += card->errors;
    stats->arenas += card->arena_count;
    stats->slabs += card->slab_count;
    stats->lost = !guards_intact(card) || stats->lost;
}

struct device_stats device_stats(struct device *device)
{
    struct device_stats stats = {0};
    for (unsigned i = 0; i < device->count; i++)
        add_stats(&stats, device->cards[i]);
    return stats;
}

struct device_stats device_card_stats(struct device *device, unsigned card)
{
    struct device_stats stats = {0};
    add_stats(&stats, device->cards[card]);
    return stats;
}
