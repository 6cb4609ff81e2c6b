/* The limit on resident chunks, and keeping the volume's device memory in step with it. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/size.h"
#include "store/export/internal.h"
#include "store/residency/internal.h"

/* Spilling takes a while, so memory is freed each time that this much has gone. */
#define STEP_BYTES (256 * MIB)

/* The pauses between tries to revive a lost device. */
#define FIRST_RETRY_TIME (100 * MILLISECOND)
#define LAST_RETRY_TIME (60 * SECOND)

void residency_init(struct store *store)
{
    struct residency *residency = &store->residency;
    residency->started = clock_now();
    residency->limit = NO_LIMIT;
    for (size_t i = 0; i < CEILING_COUNT; i++)
        residency->ceilings[i] = NO_LIMIT;
    pthread_mutex_init(&residency->buffers_lock, NULL);
    spill_init(&residency->spill, store->budget);
}

void residency_destroy(struct store *store)
{
    use_destroy(store);
    spill_destroy(&store->residency.spill);
}

uint64_t residency_ceiling(const struct store *store)
{
    uint64_t bytes = NO_LIMIT;
    for (size_t i = 0; i < CEILING_COUNT; i++)
        bytes = min_u64(bytes, store->residency.ceilings[i]);
    return bytes;
}

uint64_t residency_held_bytes(const struct store *store)
{
    return min_u64(residency_card_bytes(store),
                   device_capacity(store->device) + store->exports.usage.bytes);
}

uint64_t residency_room(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    uint64_t room = sub_or_zero(residency_card_bytes(store), store->limit.taken * CHUNK_BYTES);
    pthread_mutex_unlock(&store->lock);
    return room;
}

void residency_poke(struct store *store)
{
    if (!store->residency.pages)
        return;
    store->residency.adjust_at = 1;
    maintenance_poke(store);
}

void residency_set_expendable(struct store *store, bool expendable)
{
    store->residency.expendable = expendable;
    device_set_expendable(store->device, expendable);
}

static void set_limit(struct store *store, uint64_t bytes)
{
    struct residency *residency = &store->residency;
    if (bytes && !residency->settings.backed)
        residency_set_expendable(store, false);
    pthread_mutex_lock(&store->lock);
    residency->limit = bytes;
    residency->limited = residency->settings.backed || bytes < store->total_bytes;
    store_update_limit(store);
    pthread_mutex_unlock(&store->lock);
    residency->stuck_until = 0;
    store->reclaims++; /* so that writers who found the volume full meanwhile try again */
}

/* Going down */

/* Chunks that cannot be evicted are no failure: they stay, and so does their memory. */
static int evict_to(struct store *store, uint64_t limit, bool mapped)
{
    set_limit(store, limit);
    int status = evict(store, (struct eviction){0, UINT64_MAX, .shrinks = true, .mapped = mapped});
    balance_give_up(store, 0);
    return status == -ENOSPC ? 0 : status;
}

static bool is_sleeping(const struct store *store)
{
    return !store->residency.ceilings[CEILING_SLEEP] && !store->residency.waking;
}

static int descend(struct store *store, uint64_t limit, bool promptly,
                   const struct store_progress *progress)
{
    bool backed = store->residency.settings.backed, mapped = is_sleeping(store) && !backed;
    uint64_t from = residency_card_bytes(store), at = from;
    int status;
    do {
        at = backed
                 ? limit
                 : max_u64(limit, sub_or_zero(at - min_u64(at, residency_room(store)), STEP_BYTES));
        status = evict_to(store, at, mapped);
        if (!status)
            status = progress_report(progress, sub_or_zero(from, at), sub_or_zero(from, limit));
    } while (!status && at > limit);
    if (status || store->arena_bytes || !balance_surplus_beyond(store, limit) ||
        (!promptly && balance_exactly(store, 0)))
        return status;
    /* Part of an arena cannot be given back, so a whole one goes, and the rest is taken again. */
    uint64_t arena_bytes =
        min_u64(device_arena_bytes(store->device), device_capacity(store->device));
    for (at = limit; !status && at && balance_surplus_beyond(store, limit);)
        status =
            evict_to(store, at = sub_or_zero(at, max_u64(arena_bytes / 4, CHUNK_BYTES)), mapped);
    return status;
}

/* Whether the card has no chunk, apart from the copies that programs have mapped. */
static bool is_vacant(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    bool vacant = !store->residency.limit &&
                  store_used_bytes(store) == store->exports.usage.bytes &&
                  !exports_have_chunks(store);
    pthread_mutex_unlock(&store->lock);
    return vacant;
}

/* Runs device_hold_scratch() or device_revive() if the volume has no arena, and no job uses
 * scratch. */
static bool change_scratch(struct store *store, bool revives)
{
    pthread_mutex_lock(&store->growing);
    pthread_mutex_lock(&store->lock);
    bool idle = !store->residency.limit && !store->residency.scratch_users &&
                !device_capacity(store->device);
    pthread_mutex_unlock(&store->lock);
    bool done = idle && (revives ? device_revive(store->device)
                                 : !device_hold_scratch(store->device, false));
    pthread_mutex_unlock(&store->growing);
    return done;
}

/* Starts again on a lost device that had nothing of value. Returns false if it stays lost. */
static bool recover(struct store *store)
{
    struct residency *residency = &store->residency;
    if (!device_lost(store->device))
        return true;
    if (!residency->expendable)
        return false;
    exports_spoil(store);
    evict_to(store, 0, true);
    bool revived = change_scratch(store, true);
    residency->retry_time =
        revived ? 0 : clamp_u64(2 * residency->retry_time, FIRST_RETRY_TIME, LAST_RETRY_TIME);
    pthread_mutex_lock(&store->lock);
    residency->adjust_at = revived ? 0 : clock_now() + residency->retry_time;
    pthread_mutex_unlock(&store->lock);
    return revived;
}

/* Brings the volume's memory in step with its ceilings and its size. */
static int apply(struct store *store, bool promptly, const struct store_progress *progress)
{
    uint64_t limit = residency_ceiling(store);
    if (!recover(store))
        return store->residency.expendable ? 0 : -EIO;
    if (store->residency.pages &&
        min_u64(limit, store->total_bytes) <= residency_card_bytes(store) &&
        (limit < store->total_bytes || store->residency.settings.backed)) {
        int status = descend(store, min_u64(limit, store->total_bytes), promptly, progress);
        if (status)
            return status;
    }
    set_limit(store, limit);
    if (promptly)
        balance_refill(store);
    else
        balance_exactly(store, 0);
    if (is_vacant(store) && !store->residency.waking)
        residency_set_expendable(store, true);
    change_scratch(store, false);
    return 0;
}

/* Makes sure that the disk has room for what would leave the card. */
static int prepare_disk(struct store *store, uint64_t limit, struct error *error)
{
    if (store->residency.settings.backed || limit >= residency_card_bytes(store))
        return 0;
    int status = spill_open(store, NULL, error);
    if (status)
        return status;
    uint64_t card_bytes,
        disk_bytes =
            evict_spill_bytes(store, (struct eviction){.mapped = is_sleeping(store)}, &card_bytes);
    uint64_t leaving = sub_or_zero(residency_card_bytes(store) - residency_room(store), limit);
    if (leaving < card_bytes)
        disk_bytes = (uint64_t)((double)disk_bytes * (double)leaving / (double)card_bytes);
    status = disk_bytes ? spill_reserve(store, disk_bytes) : 0;
    if (!status)
        return 0;
    return error_set(error, status == -ENOMEM ? status : -ENOSPC,
                     "cannot put %s in %.400s: %s; nothing has changed, so free some space there "
                     "or choose another folder with --spill",
                     size_format(disk_bytes).text, store->residency.spill.folder,
                     strerror(-status));
}

static int explain(struct store *store, int status, struct error *error)
{
    if (status == -ENOMEM)
        return error_no_memory(error);
    if (store_lost(store))
        return error_set(error, -EIO, "the volume has lost its device");
    return error_set(error, status == -EDQUOT ? -ENOSPC : status,
                     "cannot move the files to %.400s: %s; they stay on the card",
                     store->residency.spill.folder ? store->residency.spill.folder : "the disk",
                     strerror(status == -EDQUOT ? ENOSPC : -status));
}

int residency_set_ceiling(struct store *store, enum ceiling ceiling, uint64_t bytes, bool promptly,
                          const struct store_progress *progress, struct error *error)
{
    uint64_t *place = &store->residency.ceilings[ceiling], before = *place;
    *place = bytes == NO_LIMIT ? bytes : round_down(bytes, CHUNK_BYTES);
    int status = prepare_disk(store, residency_ceiling(store), error);
    bool moves = !status;
    if (moves && (status = apply(store, promptly, progress)))
        status = explain(store, status, error);
    if (status && bytes < before) {
        *place = before;
        if (moves && !apply(store, false, NULL))
            fetch_spilled(store, NULL);
    }
    spill_trim(store);
    return status;
}

void residency_resize(struct store *store)
{
    if (store->residency.pages)
        apply(store, false, NULL);
}

/* Whether the volume holds more than its limit, as after a mapper has gone. */
static bool is_over_limit(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    uint64_t card_bytes = residency_card_bytes(store);
    bool over =
        store->residency.limited && (!card_bytes || store->limit.taken * CHUNK_BYTES > card_bytes);
    pthread_mutex_unlock(&store->lock);
    return over;
}

void residency_adjust(struct store *store)
{
    struct residency *residency = &store->residency;
    pthread_mutex_lock(&store->lock);
    bool damaged = residency->has_damage;
    residency->has_damage = false;
    residency->adjust_at = 0;
    pthread_mutex_unlock(&store->lock);
    if (damaged)
        evict_damaged(store);
    if (is_over_limit(store) || residency->limit != residency_ceiling(store) ||
        device_lost(store->device))
        apply(store, false, NULL);
    fetch_wanted(store);
    if (spill_trim_due(store))
        spill_trim(store);
}

/* For the layers above */

int store_set_residency(struct store *store, const struct store_residency *settings,
                        struct error *error)
{
    struct residency *residency = &store->residency;
    store_lock_reclaim(store);
    uint64_t held = store->total_bytes;
    pthread_mutex_lock(&store->lock);
    residency->settings = *settings;
    store->total_bytes = settings->total_bytes;
    pthread_mutex_unlock(&store->lock);
    if (settings->most_bytes)
        residency->ceilings[CEILING_OPTION] = settings->most_bytes;
    if (held < min_u64(settings->total_bytes, residency_ceiling(store)))
        residency->ceilings[residency_shortage_ceiling(store)] = held;
    set_limit(store, residency_ceiling(store));
    residency_set_expendable(store, settings->backed);
    int status = settings->backed   ? (use_start(store) ? 0 : error_no_memory(error))
                 : settings->spills ? spill_open(store, NULL, error)
                                    : 0;
    if (!status && settings->keep_free_bytes)
        status = keep_free_start(store, error);
    store_unlock_reclaim(store);
    return status;
}

void store_set_volume(struct store *store, dev_t volume)
{
    store->residency.volume = volume;
}

bool store_lost(struct store *store)
{
    return device_lost(store->device) && !store->residency.expendable;
}

int store_hold_scratch(struct store *store, struct error *error)
{
    if (store->residency.expendable && device_lost(store->device)) {
        store_lock_reclaim(store);
        apply(store, false, NULL);
        store_unlock_reclaim(store);
    }
    pthread_mutex_lock(&store->growing);
    int status = device_hold_scratch(store->device, true);
    pthread_mutex_lock(&store->lock);
    store->residency.scratch_users += !status;
    pthread_mutex_unlock(&store->lock);
    pthread_mutex_unlock(&store->growing);
    if (!status)
        return 0;
    return error_set(error, -ENOMEM,
                     "the volume has given its device memory back, and the card has not got the %s "
                     "free that a job needs",
                     size_format(device_missing_scratch(store->device)).text);
}

void store_put_scratch(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    if (!--store->residency.scratch_users && !store->residency.limit)
        residency_poke(store);
    pthread_mutex_unlock(&store->lock);
}
