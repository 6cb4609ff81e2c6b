/*
 * Moves a file into an export (see device/export.h), so that programs can map its one copy.
 *
 * An export holds one version of one file, end to end, and zeros everywhere else. The daemon never
 * writes to it again, so it is a snapshot. The file's chunks lie in it, and are copied before a
 * write as if they were shared. They are never really shared with another file, because whoever
 * maps an export could change them.
 *
 * An export counts towards the volume's size, and a fixed volume holds that much less in arenas. It
 * stays after its last holder has gone, for the next one. Its chunks move back to the arenas once
 * the file has changed, or when a writer needs room that they would free.
 */
#pragma once

#include "device/export.h"
#include "store/store.h"

struct store_export;

struct store_export_request {
    uint64_t name;            /* of the file; no other file ever has it */
    unsigned card;            /* from device_export_card() */
    uint32_t shift;           /* where in the export the file starts */
    uint32_t least_alignment; /* an export with holders serves if its shift differs by a multiple */
};

/*
 * Gives the export of the file's present version, and makes the caller one of its holders. If there
 * is none, it moves the file into a new one. The file must not be empty, and must be locked as for
 * a change. Fails with -ENOSPC if the volume lacks room, as for a sparse or compressed file, and
 * with -EBUSY if the file's export has holders and differs from the request.
 */
int store_export_acquire(struct store *store, struct store_file *file,
                         struct store_export_request request, struct store_export **out,
                         struct error *error);

/*
 * After a sleep, points the file's chunks at its export again, if that has a holder and is still
 * the file's present version. The file must be locked as for a change.
 */
void store_export_rejoin(struct store *store, struct store_file *file, uint64_t name);

/* It may wait for the device, so call it with no file locked. */
void store_export_release(struct store *store, struct store_export *export);

/* These do not change while the export has a holder. */
const struct device_export *store_export_memory(const struct store_export *export);
uint32_t store_export_shift(const struct store_export *export);

/*
 * Moves the file's chunks back to the arenas, from any export that has no holder. Returns whether
 * it freed one. It may wait for the device, so call it with no file locked.
 */
bool store_unexport(struct store *store, uint64_t name);

/*
 * Call this when the volume is about to end. Exports are no longer replaced by arenas, which would
 * take the memory twice while programs still have it mapped.
 */
void store_stop_tidying(struct store *store);

/*
 * Frees the exports that are no longer needed, which the maintenance thread would do a moment
 * later. If there are any it waits for the device, so call it with no file locked.
 */
void store_tidy_exports(struct store *store);
