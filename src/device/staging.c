#include "device/staging.h"

#include "base/sync.h"

void staging_pool_init(struct staging_pool *pool, char *memory)
{
    sync_mutex_init_brief(&pool->lock);
    for (size_t i = 0; i < STAGING_COUNT; i++) {
        struct staging *staging = &pool->buffers[i];
        staging->data = memory + i * (STAGING_POOL_BYTES / STAGING_COUNT) + STAGING_MARGIN;
        staging->pool = pool;
        staging->next_free = pool->free;
        pool->free = staging;
    }
}

struct staging *staging_try_get(struct staging_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    struct staging *staging = pool->free;
    if (staging) {
        pool->free = staging->next_free;
        staging->references = 1;
    }
    pthread_mutex_unlock(&pool->lock);
    return staging;
}

void staging_hold(struct staging *staging)
{
    atomic_fetch_add(&staging->references, 1);
}

void staging_put(struct staging *staging)
{
    if (atomic_fetch_sub(&staging->references, 1) != 1)
        return;
    struct staging_pool *pool = staging->pool;
    pthread_mutex_lock(&pool->lock);
    staging->next_free = pool->free;
    pool->free = staging;
    pthread_mutex_unlock(&pool->lock);
}
