/*
 * Host memory for chunks on their way between the disk and the card. It is pinned at its first use,
 * since most volumes never need it. Ordinary memory serves when that fails or is all taken.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "store/residency/internal.h"

#define POOL_BYTES (HOST_BUFFERS * HOST_BUFFER_BYTES)

char *buffer_get(struct store *store)
{
    struct residency *residency = &store->residency;
    pthread_mutex_lock(&residency->buffers_lock);
    if (!residency->buffers_tried)
        residency->buffers = device_pin(store->device, POOL_BYTES);
    residency->buffers_tried = true;
    unsigned index = (unsigned)__builtin_ctz(~residency->buffers_taken);
    char *buffer = residency->buffers && index < HOST_BUFFERS
                       ? residency->buffers + index * HOST_BUFFER_BYTES
                       : NULL;
    residency->buffers_taken |= buffer ? 1U << index : 0;
    pthread_mutex_unlock(&residency->buffers_lock);
    return buffer ? buffer : aligned_alloc(SPILL_BLOCK_BYTES, HOST_BUFFER_BYTES);
}

void buffer_put(struct store *store, char *buffer)
{
    struct residency *residency = &store->residency;
    pthread_mutex_lock(&residency->buffers_lock);
    uintptr_t offset = (uintptr_t)buffer - (uintptr_t)residency->buffers;
    bool pooled = residency->buffers && offset < POOL_BYTES;
    if (pooled)
        residency->buffers_taken &= ~(1U << offset / HOST_BUFFER_BYTES);
    pthread_mutex_unlock(&residency->buffers_lock);
    if (!pooled)
        free(buffer);
}

char *buffer_for_moves(struct store *store)
{
    if (!store->residency.move_buffer)
        store->residency.move_buffer = device_pin(store->device, MOVE_BUFFER_BYTES);
    return store->residency.move_buffer;
}

void buffer_deliver(struct store *store, struct store_target target, const char *bytes,
                    size_t length, struct device_wait *wait)
{
    if (target.data) {
        memcpy(target.data, bytes, length);
        return;
    }
    struct device_wait own = {0};
    device_upload(store->device, target.address, bytes, length, &own);
    if (device_wait(store->device, &own))
        wait->status = -EIO;
}
