#include "device/guard.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

/*
 * Declaring a card lost cannot be undone, so a failed read of a guard is retried for about a
 * second.
 */
#define FIRST_PAUSE MILLISECOND
#define LAST_PAUSE (512 * MILLISECOND)

struct guard {
    cl_mem buffer; /* NULL if there is none */
    size_t offset;
    uint64_t pattern;
};

bool guards_init(struct card *card)
{
    struct guards *guards = &card->guards;
    guards->list = calloc(card->slab_limit + 1, sizeof *guards->list);
    guards->slept = clock_slept();
    guards->next_pattern = clock_now();
    return guards->list;
}

void guards_free(struct card *card)
{
    free(card->guards.list);
}

static size_t index_of(uint32_t place)
{
    return place == SCRATCH_SLAB ? 0 : (size_t)place + 1;
}

cl_int guard_set(struct card *card, uint32_t place, cl_mem buffer, size_t bytes)
{
    struct guards *guards = &card->guards;
    /* Every guard has its own pattern, so slabs that come back swapped fail the check. */
    struct guard guard = {buffer, bytes, guards->next_pattern++ * 0x9e3779b97f4a7c15U};
    cl_int status = clEnqueueWriteBuffer(side_queue_lock(card), buffer, CL_TRUE, guard.offset,
                                         sizeof guard.pattern, &guard.pattern, 0, NULL, NULL);
    if (side_queue_unlock(card, status) != CL_SUCCESS)
        return status;
    pthread_mutex_lock(&guards->lock);
    guards->list[index_of(place)] = guard;
    guards->count = max_u64(guards->count, index_of(place) + 1);
    pthread_mutex_unlock(&guards->lock);
    return CL_SUCCESS;
}

void guard_unset(struct card *card, uint32_t place)
{
    struct guards *guards = &card->guards;
    pthread_mutex_lock(&guards->lock);
    if (index_of(place) < guards->count)
        guards->list[index_of(place)].buffer = NULL;
    pthread_mutex_unlock(&guards->lock);
}

static cl_int read_with_retries(struct card *card, const struct guard *guard, uint64_t *found)
{
    for (uint64_t pause = FIRST_PAUSE;; pause *= 2) {
        cl_int status = clEnqueueReadBuffer(side_queue_lock(card), guard->buffer, CL_TRUE,
                                            guard->offset, sizeof *found, found, 0, NULL, NULL);
        if (side_queue_unlock(card, status) == CL_SUCCESS || pause > LAST_PAUSE)
            return status;
        clock_sleep(pause);
    }
}

/*
 * Reads every guard, and declares the card lost if one is wrong or unreadable. The caller holds
 * guards->lock.
 */
static void inspect(struct card *card, const char *occasion)
{
    struct guards *guards = &card->guards;
    for (size_t i = 0; i < guards->count && !card->poison.everything; i++) {
        const struct guard *guard = &guards->list[i];
        if (!guard->buffer)
            continue;
        uint64_t found = 0;
        cl_int status = read_with_retries(card, guard, &found);
        char cause[256];
        if (status != CL_SUCCESS)
            snprintf(cause, sizeof cause, "%s does not answer %s, but gives %s (%d)",
                     card->info.name, occasion, cl_status_name(status), status);
        else if (found != guard->pattern)
            snprintf(cause, sizeof cause, "the memory of %s has changed %s", card->info.name,
                     occasion);
        else
            continue;
        poison_everything(&card->poison, cause);
    }
}

bool guards_intact(struct card *card)
{
    struct guards *guards = &card->guards;
    uint64_t slept = clock_slept(), alarms = guards->alarms;
    /* The two clocks are not read at one instant, so allow their difference some jitter. */
    bool woken = slept > guards->slept + MILLISECOND;
    if (woken || alarms > guards->alarms_seen) {
        /*
         * Other threads that see the same cause wait here, and so use no result before the check.
         */
        pthread_mutex_lock(&guards->lock);
        if (slept > guards->slept + MILLISECOND || alarms > guards->alarms_seen)
            inspect(card, woken ? "since the machine slept" : "since a command failed");
        guards->slept = max_u64(guards->slept, slept);
        guards->alarms_seen = max_u64(guards->alarms_seen, alarms);
        pthread_mutex_unlock(&guards->lock);
    }
    return !card->poison.everything;
}

bool device_lost(struct device *device)
{
    bool lost = false;
    for (unsigned i = 0; i < device->count; i++)
        lost = !guards_intact(device->cards[i]) || lost;
    return lost;
}
