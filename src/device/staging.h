/*
 * Staging buffers: reference-counted, pinned host buffers that requests are received into and
 * replies are sent from.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/base.h"

#define STAGING_BYTES MIB
#define STAGING_MARGIN (4 * KIB) /* usable on either side of the data, for headers */

/*
 * Callers may hold this many buffers at once. The rest of the pool is for queued writes, which keep
 * a buffer after its caller has moved on.
 */
#define STAGING_HOLDERS 16
#define STAGING_COUNT (STAGING_HOLDERS + 16)

struct staging {
    char *data; /* page-aligned */
    _Atomic uint32_t references;
    struct staging_pool *pool;
    struct staging *next_free; /* under pool->lock */
};

struct staging_pool {
    pthread_mutex_t lock;
    struct staging *free; /* a stack, so that the next buffer is the one still in the CPU's cache */
    struct staging buffers[STAGING_COUNT];
};

#define STAGING_POOL_BYTES (STAGING_COUNT * (STAGING_BYTES + 2 * STAGING_MARGIN))

void staging_pool_init(struct staging_pool *pool, char *memory);

/* Returns a buffer with one reference, or NULL if none is free. */
struct staging *staging_try_get(struct staging_pool *pool);

void staging_hold(struct staging *staging);
void staging_put(struct staging *staging);

/* Whether a queued write still needs the contents. */
static inline bool staging_in_flight(struct staging *staging)
{
    return atomic_load(&staging->references) > 1;
}
