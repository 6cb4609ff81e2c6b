/*
 * The thread that keeps some of each card's memory free for other programs. The volume *yields* as
 * soon as less is free. It takes memory again only after plenty has been free for a while, and that
 * wait doubles whenever it has to yield soon afterwards.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/sync.h"
#include "store/residency/internal.h"

#define POLL_TIME (100 * MILLISECOND) /* no driver tells of a change by itself */
#define FAILURE_TIME (5 * SECOND)     /* between tries to yield, as when the disk is full */
#define FIRST_CALM_TIME (5 * SECOND)
#define LAST_CALM_TIME (300 * SECOND)
#define FLAP_TIME (60 * SECOND) /* a return that lasts for less than this was too early */

/* The volume leaves this much more free than it must, and returns only if twice as much is. */
#define MARGIN_BYTES (128 * MIB)

struct keep_free {
    pthread_t thread;
    pthread_cond_t wake; /* with store->lock */
    bool stop;           /* under store->lock */

    /* For the thread alone. */
    uint64_t calm_since, calm_time, returned_at, retry_at;
    _Atomic uint64_t next_warning;
};

/* The bytes by which the fullest card has more free than it must, or less if negative. */
static int64_t measure_surplus(const struct store *store)
{
    int64_t least = INT64_MAX;
    for (unsigned card = 0; card < store->cards; card++) {
        uint64_t bytes;
        if (!device_free_memory(store->device, card, &bytes))
            return 0;
        int64_t surplus = (int64_t)bytes - (int64_t)store->residency.settings.keep_free_bytes;
        least = surplus < least ? surplus : least;
    }
    return least;
}

/* The caller holds store->turn, as for come_back(). */
static void yield(struct store *store, struct keep_free *state, uint64_t shortfall)
{
    uint64_t now = clock_now(),
             limit = sub_or_zero(residency_held_bytes(store), shortfall + MARGIN_BYTES);
    if (limit >= min_u64(store->residency.ceilings[CEILING_YIELD], store->total_bytes))
        return;
    if (state->returned_at)
        state->calm_time = now - state->returned_at < FLAP_TIME
                               ? min_u64(2 * state->calm_time, LAST_CALM_TIME)
                               : FIRST_CALM_TIME;
    state->returned_at = 0;
    struct error error;
    if (!residency_set_ceiling(store, CEILING_YIELD, limit, true, NULL, &error))
        return;
    log_warning_rarely(&state->next_warning, "--keep-free: %s", error.text);
    state->retry_at = now + FAILURE_TIME;
}

/* Returns whether the limit has risen. */
static bool come_back(struct store *store, struct keep_free *state, uint64_t surplus)
{
    uint64_t spoken_for = MARGIN_BYTES + device_missing_scratch(store->device) +
                          device_sizing(store->device).spare_bytes;
    uint64_t limit = residency_held_bytes(store) + sub_or_zero(surplus, spoken_for);
    uint64_t before = store->residency.ceilings[CEILING_YIELD];
    if (before == NO_LIMIT || (limit < store->total_bytes && limit < before + MARGIN_BYTES))
        return false;
    struct error error;
    state->returned_at = clock_now();
    return !residency_set_ceiling(
        store, CEILING_YIELD, limit < store->total_bytes ? limit : NO_LIMIT, false, NULL, &error);
}

static bool await_poll(struct store *store, struct keep_free *state)
{
    uint64_t deadline = clock_now() + POLL_TIME;
    pthread_mutex_lock(&store->lock);
    while (!state->stop && sync_cond_wait_until(&state->wake, &store->lock, deadline))
        continue;
    bool stop = state->stop;
    pthread_mutex_unlock(&store->lock);
    return !stop;
}

/* Bringing chunks back takes a while, and must not delay the next yield. */
static int unless_short(void *context)
{
    struct store *store = context;
    return measure_surplus(store) < 0 || maintenance_stopping(store) ? -ECANCELED : 0;
}

static void *watch(void *argument)
{
    struct store *store = argument;
    struct keep_free *state = store->residency.keep_free;
    while (await_poll(store, state)) {
        int64_t surplus = measure_surplus(store);
        uint64_t now = clock_now();
        if (surplus < (int64_t)(2 * MARGIN_BYTES))
            state->calm_since = now;
        bool yields = surplus < 0 && now >= state->retry_at;
        if (!yields && now - state->calm_since < state->calm_time)
            continue;
        store_lock_reclaim(store);
        if (yields)
            yield(store, state, (uint64_t)-surplus);
        else if (come_back(store, state, (uint64_t)surplus))
            fetch_spilled(store,
                          &(struct store_progress){.stopped = unless_short, .context = store});
        store_unlock_reclaim(store);
        state->calm_since = clock_now();
    }
    return NULL;
}

int keep_free_start(struct store *store, struct error *error)
{
    for (unsigned card = 0; card < store->cards; card++)
        if (!device_free_memory(store->device, card, &(uint64_t){0}))
            return error_set(error, -ENOTSUP,
                             "--keep-free cannot work on %s, whose driver does not say how much "
                             "memory is free: use 'vramctl release' instead",
                             device_card_info(store->device, card)->name);
    struct keep_free *state = store->residency.keep_free = malloc(sizeof *state);
    if (!state)
        return error_no_memory(error);
    *state = (struct keep_free){.calm_since = clock_now(), .calm_time = FIRST_CALM_TIME};
    sync_cond_init(&state->wake);
    int code = pthread_create(&state->thread, NULL, watch, store);
    if (!code)
        return 0;
    free(state);
    store->residency.keep_free = NULL;
    return error_set(error, -code, "cannot start a thread: %s; check 'ulimit -u'", strerror(code));
}

void keep_free_stop(struct store *store)
{
    struct keep_free *state = store->residency.keep_free;
    if (!state)
        return;
    pthread_mutex_lock(&store->lock);
    state->stop = true;
    pthread_cond_signal(&state->wake);
    pthread_mutex_unlock(&store->lock);
    pthread_join(state->thread, NULL);
    free(state);
}
