/* The life of exports: finding and making them, their holders, and freeing them. */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/size.h"
#include "store/export/internal.h"
#include "store/residency/internal.h"

/*
 * The pauses between tries to get memory from the driver. A program that was killed may hold on to
 * an export's memory for a moment after its socket.
 */
#define FIRST_RETRY_TIME (100 * MILLISECOND)
#define LAST_RETRY_TIME (5 * SECOND)

/* An export is freed for its room only if that gains this much, or an eighth of its size. */
#define WORTHWHILE_BYTES (4 * MIB)

/* The files of a model are mapped in a row, and the arenas need only be trimmed after the last. */
#define TRIM_DELAY (100 * MILLISECOND)

void exports_charge(struct store *store, unsigned card, int64_t bytes)
{
    pthread_mutex_lock(&store->lock);
    store->exports.usage.bytes += (uint64_t)bytes;
    store->exports.card_bytes[card] += (uint64_t)bytes;
    store->limit.taken += (uint64_t)(bytes / CHUNK_BYTES);
    store_update_limit(store);
    pthread_mutex_unlock(&store->lock);
}

/* Freeing */

/* Whether the file has changed or gone. The caller holds store->lock. */
static bool is_outdated(const struct store_export *export)
{
    return !export->whole || !export->placements || export->placements < export->moved_in;
}

/* The caller holds store->lock. */
static void schedule_tidying(struct store *store, uint64_t time)
{
    uint64_t *tidy_at = &store->exports.tidy_at;
    *tidy_at = *tidy_at ? min_u64(*tidy_at, time) : time;
    maintenance_poke(store);
}

void exports_forget_placement(struct store *store, uint64_t address)
{
    struct store_export *export = store->exports.list[device_export_number(address)];
    export->placements--;
    if (!export->holders)
        schedule_tidying(store, 1);
}

static struct store_export *export_at(const struct store *store, uint64_t address)
{
    return store->exports.list[device_export_number(address)];
}

void exports_let_go(struct store *store, uint32_t handle)
{
    uint64_t address = placement_of(store, handle)->address;
    if (store->reduction) /* whoever had the export mapped may have written to it */
        detail_of(store, handle)->other_writers |= export_at(store, address)->other_writers;
    exports_forget_placement(store, address);
}

uint64_t exports_rest(const struct store *store, uint64_t address)
{
    const struct store_export *export = export_at(store, address);
    return export->memory.address + export->request.shift + export->size - address;
}

bool exports_have_holders(const struct store *store, const struct placement *placement)
{
    return placement->kind == STORE_EXPORTED && export_at(store, placement->address)->holders;
}

bool exports_have_chunks(const struct store *store)
{
    for (size_t i = 0; i < DEVICE_EXPORTS; i++)
        if (store->exports.list[i] && store->exports.list[i]->placements)
            return true;
    return false;
}

void exports_spoil(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < DEVICE_EXPORTS; i++)
        if (store->exports.list[i])
            store->exports.list[i]->whole = false;
    pthread_mutex_unlock(&store->lock);
}

static void destroy(struct store *store, struct store_export *export)
{
    pthread_mutex_lock(&store->lock);
    store->exports.list[device_export_number(export->memory.address)] = NULL;
    pthread_mutex_unlock(&store->lock);
    device_export_close(store->device, &export->memory);
    free(export);
}

static void tidy_after(struct store *store, uint64_t pause)
{
    pthread_mutex_lock(&store->lock);
    schedule_tidying(store, clock_now() + pause);
    pthread_mutex_unlock(&store->lock);
}

/* Frees the export if it has no holder and, unless `always`, is outdated. True if it did. */
static bool retire(struct store *store, struct store_export *export, bool always)
{
    pthread_mutex_lock(&store->lock);
    bool retires = !export->holders && (always || is_outdated(export));
    pthread_mutex_unlock(&store->lock);
    if (!retires || !export_move_out(store, export))
        return false;
    destroy(store, export);
    pthread_mutex_lock(&store->lock);
    residency_poke(store); /* its chunks may have come back over the limit */
    pthread_mutex_unlock(&store->lock);
    return true;
}

/* Schedules another try if anything is left that the driver refused the memory for. */
static void retry_if_needed(struct store *store)
{
    struct exports *exports = &store->exports;
    pthread_mutex_lock(&store->lock);
    bool needed = exports->untrimmed || balance_missing_bytes(store);
    for (size_t i = 0; !needed && i < DEVICE_EXPORTS; i++)
        needed = exports->list[i] && !exports->list[i]->holders && is_outdated(exports->list[i]);
    pthread_mutex_unlock(&store->lock);
    exports->retry_time =
        needed ? clamp_u64(2 * exports->retry_time, FIRST_RETRY_TIME, LAST_RETRY_TIME) : 0;
    if (needed && !device_lost(store->device))
        tidy_after(store, exports->retry_time);
}

/* Returns false if the volume is about to end. */
static bool set_tidying(struct store *store, bool tidying)
{
    pthread_mutex_lock(&store->lock);
    bool stopped = store->exports.stopped;
    store->exports.tidying = tidying && !stopped;
    store->exports.tidy_at = tidying ? 0 : store->exports.tidy_at;
    pthread_mutex_unlock(&store->lock);
    return !stopped;
}

bool exports_tidy(struct store *store, bool for_room)
{
    if (!set_tidying(store, true))
        return false;
    struct exports *exports = &store->exports;
    uint64_t missing = balance_missing_bytes(store);
    if (missing || exports->untrimmed)
        exports->untrimmed = !balance_exactly(store, 0) && exports->untrimmed;
    bool gained = balance_missing_bytes(store) < missing;
    for (size_t i = 0; i < DEVICE_EXPORTS; i++) {
        struct store_export *export = exports->list[i];
        bool worthwhile =
            export && export->growth >= min_u64(WORTHWHILE_BYTES, export->memory.bytes / 8);
        gained = (export && retire(store, export, for_room && worthwhile)) || gained;
    }
    retry_if_needed(store);
    set_tidying(store, false);
    return gained;
}

bool store_unexport(struct store *store, uint64_t name)
{
    if (!store_usage(store).exports.bytes)
        return false;
    bool freed = false;
    store_lock_reclaim(store);
    for (size_t i = 0; i < DEVICE_EXPORTS; i++) {
        struct store_export *export = store->exports.list[i];
        freed = (export && export->request.name == name && retire(store, export, true)) || freed;
    }
    retry_if_needed(store);
    store_unlock_reclaim(store);
    return freed;
}

void store_stop_tidying(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    store->exports.stopped = true;
    pthread_mutex_unlock(&store->lock);
}

bool exports_tidy_due(const struct store *store)
{
    return store->exports.tidy_at && store->exports.tidy_at <= clock_now();
}

void store_tidy_exports(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    bool due = store->exports.tidying || exports_tidy_due(store);
    pthread_mutex_unlock(&store->lock);
    if (!due)
        return;
    store_lock_reclaim(store);
    store->reclaims += exports_tidy(store, false);
    store_unlock_reclaim(store);
}

void exports_destroy(struct store *store)
{
    for (size_t i = 0; i < DEVICE_EXPORTS; i++) {
        struct store_export *export = store->exports.list[i];
        while (export && export->memory.held_bytes)
            device_export_shrink(store->device, &export->memory);
        if (export)
            destroy(store, export);
    }
}

/* Holders */

/* Adds a holder, or with -1 removes one. The caller holds store->lock. */
static void count_holder(struct store *store, struct store_export *export, int change)
{
    struct store_export_usage *usage = &store->exports.usage;
    bool held = export->holders;
    export->holders += (uint32_t)change;
    usage->holders += (uint64_t)change;
    usage->holders_bytes += (uint64_t)change * export->size;
    if (held && export->holders)
        return;
    usage->held_files += (uint64_t)change;
    usage->held_bytes += (uint64_t)change * export->size;
}

void store_export_release(struct store *store, struct store_export *export)
{
    pthread_mutex_lock(&store->lock);
    count_holder(store, export, -1);
    if (!export->holders && is_outdated(export))
        schedule_tidying(store, 1);
    residency_poke(store);
    pthread_mutex_unlock(&store->lock);
    store_tidy_exports(store);
}

const struct device_export *store_export_memory(const struct store_export *export)
{
    return &export->memory;
}

uint32_t store_export_shift(const struct store_export *export)
{
    return export->request.shift;
}

/* Finding and making. The caller holds store->turn. */

/*
 * Gives the export that suits the request, or NULL. The file's other exports are freed if they have
 * no holder, so that a file which has changed is not on the card twice while it moves.
 */
static int find(struct store *store, const struct store_file *file,
                struct store_export_request request, struct store_export **out, struct error *error)
{
    *out = NULL;
    for (size_t i = 0; i < DEVICE_EXPORTS; i++) {
        struct store_export *export = store->exports.list[i];
        if (!export || export->request.name != request.name)
            continue;
        bool current = export->whole && export->version == file->version;
        bool same_card = export->request.card == request.card;
        uint32_t difference = export->request.shift - request.shift;
        bool exact = current && same_card && !difference;
        if (!exact && (retire(store, export, true) || !current || !export->whole))
            continue;
        if (!same_card || difference % request.least_alignment)
            return error_set(error, -EBUSY, "the file is already mapped %s",
                             same_card ? "with another alignment" : "on another GPU");
        *out = export;
    }
    return 0;
}

static unsigned unused_number(const struct store *store)
{
    unsigned number = 0;
    while (number < DEVICE_EXPORTS && store->exports.list[number])
        number++;
    return number;
}

static int create(struct store *store, const struct store_file *file,
                  struct store_export_request request, struct store_export **out,
                  struct error *error)
{
    if (file->size > store->total_bytes)
        return error_set(error, -EFBIG,
                         "the file's %s would not fit on the volume uncompressed and without holes",
                         size_format(file->size).text);
    if (file->size > residency_card_bytes(store))
        return error_set(
            error, -EFBIG, "the file has %s, and the volume may hold only %s on the card for now",
            size_format(file->size).text, size_format(residency_card_bytes(store)).text);
    for (size_t i = 0; i < DEVICE_EXPORTS && unused_number(store) == DEVICE_EXPORTS; i++)
        retire(store, store->exports.list[i], true);
    unsigned number = unused_number(store);
    if (number == DEVICE_EXPORTS)
        return error_set(error, -EBUSY, "%d files are mapped already, which is the limit",
                         DEVICE_EXPORTS);
    struct store_export *export = malloc(sizeof *export);
    if (!export)
        return error_no_memory(error);
    *export =
        (struct store_export){.request = request, .version = file->version, .size = file->size};
    int status = device_export_open(store->device, request.card, number, request.shift + file->size,
                                    &export->memory, error);
    if (status) {
        free(export);
        return status;
    }
    pthread_mutex_lock(&store->lock);
    store->exports.list[number] = *out = export;
    pthread_mutex_unlock(&store->lock);
    return 0;
}

static int acquire(struct store *store, struct store_file *file,
                   struct store_export_request request, struct store_export **out,
                   struct error *error)
{
    int status = find(store, file, request, out, error);
    bool moves = !status && !*out;
    if (moves && !(status = create(store, file, request, out, error)))
        status = export_move_in(store, *out, file, error);
    if (status) {
        exports_tidy(store, false); /* which frees a new export that is not whole */
        return status;
    }
    pthread_mutex_lock(&store->lock);
    (*out)->whole = true;
    (*out)->other_writers |= file->other_writers;
    count_holder(store, *out, 1);
    pthread_mutex_unlock(&store->lock);
    store->exports.untrimmed |= moves;
    if (moves)
        tidy_after(store, TRIM_DELAY);
    return 0;
}

void store_export_rejoin(struct store *store, struct store_file *file, uint64_t name)
{
    store_lock_reclaim(store);
    for (size_t i = 0; i < DEVICE_EXPORTS; i++) {
        struct store_export *export = store->exports.list[i];
        pthread_mutex_lock(&store->lock);
        bool rejoins = export && export->request.name == name && export->whole &&
                       export->version == file->version && export->holders && !export->placements;
        if (rejoins)
            export->moved_in = 0;
        pthread_mutex_unlock(&store->lock);
        if (rejoins)
            export_switch_chunks(store, export, file, 0, div_up(file->size, CHUNK_BYTES));
    }
    store_unlock_reclaim(store);
}

int store_export_acquire(struct store *store, struct store_file *file,
                         struct store_export_request request, struct store_export **out,
                         struct error *error)
{
    if (device_lost(store->device))
        return error_set(error, -EIO, "the volume has lost its device");
    store_lock_reclaim(store);
    int status = acquire(store, file, request, out, error);
    store_unlock_reclaim(store);
    return status;
}
