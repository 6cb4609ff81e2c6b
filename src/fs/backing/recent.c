/*
 * Descriptors of the files that were looked up last. A program's open() comes as several requests,
 * and if the name were given to another file in between, it would fail where the folder itself
 * opens the old file. A thread closes them after a second, since they keep deleted files on the
 * disk.
 */
#include "base/clock.h"
#include "base/sync.h"
#include "fs/backing/internal.h"

#define RECENT_TIME SECOND

/* Empties a place, and returns the descriptor to close or -1. The caller holds backing->lock. */
static int take(struct recent *recent)
{
    int fd = recent->node ? recent->fd : -1;
    if (recent->node)
        recent->node->recent = -1;
    recent->node = NULL;
    return fd;
}

void recent_add(struct node *node, int fd)
{
    struct backing *backing = node->backing;
    pthread_mutex_lock(&backing->lock);
    int place = node->recent >= 0 ? node->recent : (int)(backing->next_recent++ % RECENT_NODES);
    int old = take(&backing->recent[place]);
    backing->recent[node->recent = place] = (struct recent){node, fd, clock_now()};
    if (backing->thread_sleeps)
        pthread_cond_signal(&backing->wake);
    backing->thread_sleeps = false;
    pthread_mutex_unlock(&backing->lock);
    close_if_open(old);
}

void recent_remove(struct node *node)
{
    pthread_mutex_lock(&node->backing->lock);
    int fd = node->recent >= 0 ? take(&node->backing->recent[node->recent]) : -1;
    pthread_mutex_unlock(&node->backing->lock);
    close_if_open(fd);
}

/* Returns whether any is left. It releases the lock around each close(), which may take long. */
static bool close_older(struct backing *backing, uint64_t time)
{
    for (struct recent *at = backing->recent; at < backing->recent + RECENT_NODES; at++) {
        if (!at->node || at->time > time)
            continue;
        int fd = take(at);
        pthread_mutex_unlock(&backing->lock);
        close(fd);
        pthread_mutex_lock(&backing->lock);
    }
    for (size_t i = 0; i < RECENT_NODES; i++)
        if (backing->recent[i].node)
            return true;
    return false;
}

static void *expire(void *argument)
{
    struct backing *backing = argument;
    pthread_mutex_lock(&backing->lock);
    for (;;) {
        backing->thread_sleeps = !close_older(backing, sub_or_zero(clock_now(), RECENT_TIME));
        if (backing->stopped)
            break;
        if (backing->thread_sleeps)
            pthread_cond_wait(&backing->wake, &backing->lock);
        else
            sync_cond_wait_until(&backing->wake, &backing->lock, clock_now() + RECENT_TIME / 2);
    }
    close_older(backing, UINT64_MAX);
    pthread_mutex_unlock(&backing->lock);
    return NULL;
}

int recent_start(struct backing *backing)
{
    sync_cond_init(&backing->wake);
    backing->started = !pthread_create(&backing->thread, NULL, expire, backing);
    return backing->started ? 0 : -ENOMEM;
}

void recent_stop(struct backing *backing)
{
    pthread_mutex_lock(&backing->lock);
    backing->stopped = true;
    if (backing->started)
        pthread_cond_signal(&backing->wake);
    pthread_mutex_unlock(&backing->lock);
    if (backing->started)
        pthread_join(backing->thread, NULL);
}
