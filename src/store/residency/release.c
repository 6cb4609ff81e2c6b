/* Giving device memory back on request, and taking it again. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/size.h"
#include "store/residency/internal.h"

#define LEAST_LIMIT_BYTES MIB /* a lower limit is not worth the scratch that comes with it */

static int release(struct store *store, struct store_release request,
                   const struct store_progress *progress, struct error *error)
{
    if (store_lost(store))
        return error_set(error, -EIO, "the volume has lost its device");
    if (request.folder && store->residency.settings.backed)
        return error_set(error, -EINVAL,
                         "a backed volume has its files in the folder, and needs no --spill");
    int status = store->residency.settings.backed ? 0 : spill_open(store, request.folder, error);
    if (status)
        return status;
    uint64_t limit = request.sleep ? 0 : sub_or_zero(residency_held_bytes(store), request.bytes);
    if (store->arena_bytes)
        limit = round_down(limit, store->arena_bytes);
    return residency_set_ceiling(store, request.sleep ? CEILING_SLEEP : CEILING_RELEASE,
                                 limit < LEAST_LIMIT_BYTES ? 0 : limit, false, progress, error);
}

int store_release(struct store *store, struct store_release request,
                  const struct store_progress *progress, struct error *error)
{
    char *folder = NULL;
    int status = request.folder ? spill_resolve(store, request.folder, &folder, error) : 0;
    if (!status) {
        request.folder = folder;
        store_lock_reclaim(store);
        status = release(store, request, progress, error);
        store_unlock_reclaim(store);
    }
    free(folder);
    return status;
}

/* The bytes that a fixed volume could take now, in addition to those that it holds. */
static uint64_t card_room(struct store *store)
{
    uint64_t room = 0;
    pthread_mutex_lock(&store->growing);
    for (unsigned card = 0; card < store->cards; card++)
        room += device_room(store->device, card);
    pthread_mutex_unlock(&store->growing);
    return room;
}

/* Takes as much as the ceilings allow and the card has. Returns what is missing. */
static uint64_t take_memory(struct store *store, enum ceiling lifted, struct error *error)
{
    uint64_t *ceilings = store->residency.ceilings,
             spare = device_sizing(store->device).spare_bytes;
    ceilings[lifted] = NO_LIMIT;
    uint64_t wanted = min_u64(store->total_bytes, residency_ceiling(store));
    uint64_t most = sub_or_zero(
        device_capacity(store->device) + store->exports.usage.bytes + card_room(store), spare);
    enum ceiling shortage = residency_shortage_ceiling(store);
    if (!store->arena_bytes && most < wanted)
        ceilings[shortage] = max_u64(most, residency_held_bytes(store));
    residency_set_ceiling(store, lifted, ceilings[lifted], false, NULL, error);
    if (store->arena_bytes)
        return 0;
    if (balance_missing_bytes(store))
        residency_set_ceiling(
            store, shortage, sub_or_zero(residency_card_bytes(store), balance_missing_bytes(store)),
            false, NULL, error);
    return sub_or_zero(wanted, residency_card_bytes(store));
}

static int reclaim(struct store *store, bool sleep, const struct store_progress *progress,
                   struct error *error)
{
    const struct store_residency *settings = &store->residency.settings;
    if (!sleep)
        store->residency.ceilings[CEILING_SLEEP] = NO_LIMIT;
    uint64_t missing = take_memory(store, sleep ? CEILING_SLEEP : CEILING_RELEASE, error);
    if (device_lost(store->device))
        return error_set(error, -EIO, "%s",
                         store_lost(store)
                             ? "the volume has lost its device"
                             : "the device does not answer, so the files stay on the disk");
    int status = fetch_spilled(store, progress);
    spill_trim(store);
    if (status)
        return error_set(error, status, "cannot bring all files back from the disk: %s",
                         strerror(-status));
    /* A volume that spills or yields is meant to do with what there is. */
    if (!missing || settings->keep_free_bytes || (settings->spills && residency_card_bytes(store)))
        return 0;
    return error_set(error, -ENOSPC,
                     "the card has not got %s more free, so the volume holds %s of it for now: "
                     "close what else uses it, and try again",
                     size_format(missing).text, size_format(residency_card_bytes(store)).text);
}

bool store_wake(struct store *store)
{
    store_lock_reclaim(store);
    bool intact = !store->residency.ceilings[CEILING_SLEEP] && !device_lost(store->device);
    store->residency.waking = intact;
    if (intact)
        residency_set_expendable(store, false);
    store_unlock_reclaim(store);
    return intact;
}

int store_reclaim(struct store *store, bool sleep, const struct store_progress *progress,
                  struct error *error)
{
    store_lock_reclaim(store);
    int status = store->residency.pages ? reclaim(store, sleep, progress, error) : 0;
    store->residency.waking = false;
    store_unlock_reclaim(store);
    return status;
}

bool store_spill_excess(struct store *store)
{
    struct error error;
    store_lock_reclaim(store);
    bool opened = store->residency.spill.fd < 0 && !spill_open(store, NULL, &error);
    store_unlock_reclaim(store);
    return opened;
}
