/* The operations that callers queue, each on the card that its address names. */
#include <errno.h>

#include "base/trace.h"
#include "device/internal.h"

/* Appends `op` over `length` bytes, cut at slab borders. */
static void append_range(struct device *device, struct op op, uint64_t length, const char *small)
{
    struct card *card = card_at(device, op.address);
    while (length) {
        uint64_t part = min_u64(length, memory_span(card, op.address));
        if (op.kind == OP_COPY)
            part = min_u64(part, memory_span(card, op.source));
        if (small)
            part = min_u64(part, SMALL_WRITE_BYTES);
        op.length = (uint32_t)part;
        queue_append(card, op, small);
        op.address += part;
        op.source += part;
        op.host = op.host ? op.host + part : NULL;
        small = small ? small + part : NULL;
        length -= part;
    }
}

void device_write(struct device *device, uint64_t address, const void *data, size_t length,
                  struct staging *holder)
{
    struct op op = {.kind = OP_WRITE, .address = address};
    if (holder && length > SMALL_WRITE_BYTES) {
        op.host = (char *)data;
        op.holder = holder;
    }
    append_range(device, op, length, op.holder ? NULL : data);
}

void device_zero(struct device *device, uint64_t address, uint64_t length)
{
    append_range(device, (struct op){OP_ZERO, .address = address}, length, NULL);
}

/*
 * Filling bytes past the first 2 GiB of a buffer ruins NVIDIA's context, and so every file. No slab
 * is that long, but foreign memory may be. So it is zeroed by copies: first from the zeros in
 * scratch, and then from its own zeroed part, which doubles each time.
 */
void device_clear(struct device *device, uint64_t address, uint64_t length,
                  struct device_wait *wait)
{
    uint64_t zeros = device_address_on(SCRATCH_ADDRESS + MOVE_BYTES, device_card_of(address));
    device_copy_tracked(device, address, zeros, min_u64(length, ZEROS_BYTES), wait);
    for (uint64_t done = ZEROS_BYTES; done < length; done *= 2)
        device_copy_tracked(device, address + done, address, min_u64(done, length - done), wait);
}

void device_copy(struct device *device, uint64_t address, uint64_t source, uint64_t length)
{
    device_copy_tracked(device, address, source, length, NULL);
}

static void copy_between_cards(struct device *device, uint64_t address, uint64_t source,
                               size_t length, struct device_wait *wait)
{
    struct device_wait own = {0};
    pthread_mutex_lock(&device->between_cards_lock);
    device_read(device, source, device->between_cards, length, &own);
    if (!device_wait(device, &own))
        device_upload(device, address, device->between_cards, length, &own);
    else if (!foreign_slot(address)) /* foreign memory is never poisoned, and must not be filled */
        append_range(device,
                     (struct op){OP_ZERO, .address = address, .wait = &own, .poisons = true},
                     length, NULL);
    if (device_wait(device, &own) && wait)
        wait->status = -EIO;
    pthread_mutex_unlock(&device->between_cards_lock);
    trace_count(TRACE_DEVICE_CROSSING, length);
}

void device_copy_tracked(struct device *device, uint64_t address, uint64_t source, uint64_t length,
                         struct device_wait *wait)
{
    struct op op = {.kind = OP_COPY, .address = address, .source = source, .wait = wait};
    if (device_card_of(address) == device_card_of(source))
        append_range(device, op, length, NULL);
    else
        for (uint64_t at = 0; at < length; at += STAGING_BYTES)
            copy_between_cards(device, address + at, source + at,
                               min_u64(length - at, STAGING_BYTES), wait);
}

void device_decompress(struct device *device, uint64_t address, struct device_blob blob,
                       uint32_t length, struct device_wait *wait)
{
    struct card *card = card_at(device, address);
    queue_append(card, (struct op){OP_DECOMPRESS, length, address, .blob = blob, .wait = wait},
                 NULL);
    uint64_t submitted = card->queue.submitted;
    if (card->queue.appended - submitted >= DECOMPRESS_TASKS)
        queue_flush(card);
}

void device_read(struct device *device, uint64_t address, void *data, size_t length,
                 struct device_wait *wait)
{
    struct op op = {.kind = OP_READ, .address = address, .host = data, .wait = wait};
    append_range(device, op, length, NULL);
}

void device_upload(struct device *device, uint64_t address, const void *data, size_t length,
                   struct device_wait *wait)
{
    struct op op = {.kind = OP_WRITE, .address = address, .host = (char *)data, .wait = wait};
    append_range(device, op, length, NULL);
}

void device_launch(struct device *device, const struct device_launch *launch,
                   struct device_wait *wait)
{
    queue_append(device->cards[launch->slabs->card],
                 (struct op){.kind = OP_LAUNCH, .launch = launch, .wait = wait}, NULL);
}

int device_wait(struct device *device, struct device_wait *wait)
{
    if (device->count > 1) /* so that all cards work while the first is waited for */
        device_flush(device);
    for (unsigned i = 0; i < device->count; i++)
        queue_wait(device->cards[i], wait->tickets[i]);
    return wait->status;
}

void device_drain(struct device *device)
{
    for (unsigned i = 0; i < device->count; i++)
        queue_wait(device->cards[i], device->cards[i]->queue.appended);
}

void device_kick(struct device *device)
{
    for (unsigned i = 0; i < device->count; i++)
        queue_kick(device->cards[i]);
}

void device_flush(struct device *device)
{
    for (unsigned i = 0; i < device->count; i++)
        queue_flush(device->cards[i]);
}

struct staging *device_staging(struct device *device)
{
    for (unsigned turn = 0;; turn++) {
        struct card *card = device->cards[turn % device->count];
        uint64_t completed = card->queue.completed;
        struct staging *staging = staging_try_get(&device->staging);
        if (staging)
            return staging;
        queue_wait(card, min_u64(completed + 1, card->queue.appended));
    }
}
