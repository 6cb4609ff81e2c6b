/*
 * Which chunks are *resident*, that is, in device memory.
 *
 * A chunk that is not lies either in the *spill file*, a private file on a disk, or, on a *backed*
 * volume, in the folder that the volume stands in front of (see cache.h). Every call of the store
 * works on such chunks, by going to the disk. A backed chunk becomes resident as it is read, and a
 * spilled one as it is written or shortly after it is read, but only if there is room. Making room
 * means *evicting* other chunks, which needs the store's exclusive locks. So that is a step of its
 * own, store_expect(), which comes first and may fail without harm.
 */
#pragma once

#include "store/store.h"

struct store_residency {
    bool backed;
    /* The volume's size. With `backed`, `spills` or `keep_free_bytes`, the device may hold less. */
    uint64_t total_bytes;
    uint64_t most_bytes;      /* of device memory for chunks, or 0 for no limit */
    uint64_t keep_free_bytes; /* on each card, for other programs */
    bool spills;              /* chunks that do not fit on the card go to the spill file */
    /* For the spill file: the first of these folders that is usable. The list ends with NULL. */
    const char *const *folders;
};

/* Call this once, before any file exists. `folders` must outlive the store. */
int store_set_residency(struct store *store, const struct store_residency *settings,
                        struct error *error);

/* Names the volume's own device number, on which the spill file must not lie. */
void store_set_volume(struct store *store, dev_t volume);

/* Whether the device is lost, and had the only copy of some files. */
bool store_lost(struct store *store);

/*
 * Evicts chunks, if that is needed for `bytes` more to become resident. It may wait for the device
 * and the disk, and moves must not be forbidden.
 */
void store_expect(struct store *store, uint64_t bytes);

/* The bytes of a backed file that are not resident, and 0 for any other file. */
uint64_t store_absent_bytes(const struct store_file *file);

/* The bytes of a frozen file that are only in the spill file. Moves must not be forbidden. */
uint64_t store_spilled_bytes(struct store *store, const struct store_file *file);

/* Like store_expect(), for what a read of that range would bring in. */
void store_expect_read(struct store *store, const struct store_file *file, uint64_t offset,
                       uint64_t length);

/*
 * Call this when the file is opened, or frozen for a job. A chunk that is read in two such *passes*
 * is *hot*, and stays resident in preference to those that were read in only one.
 */
void store_begin_pass(struct store_file *file);

/* How a long call reports its progress, and is stopped. Both may be called from other threads. */
struct store_progress {
    void (*advance)(void *context, uint64_t done_bytes, uint64_t total_bytes);
    int (*stopped)(void *context); /* returns 0, or the negative errno with which to give up */
    void *context;
};

struct store_fetch {
    const struct store_file *file; /* frozen, or locked against changes */
    _Atomic int status;            /* receives 0, -ENOSPC if it did not fit, or the disk's error */
};

/*
 * Makes the files resident and hot, in their order, as far as they fit together. Fails only if it
 * is stopped. `progress` may be NULL. Moves must not be forbidden.
 */
int store_fetch(struct store *store, struct store_fetch *files, size_t count,
                const struct store_progress *progress);

/* Giving memory back. These wait for the device and the disk, so call them with no file locked. */

struct store_release {
    uint64_t bytes;     /* how much to free; UINT64_MAX for all */
    const char *folder; /* for the spill file, or NULL */
    /*
     * Frees all, but leaves the limit of an ordinary release alone, so that store_reclaim() with
     * `sleep` restores it. Files that programs have mapped are copied to the disk too.
     */
    bool sleep;
};

/* Lowers the limit on resident chunks, and frees that memory. After a failure the limit is as
 * before. */
int store_release(struct store *store, struct store_release request,
                  const struct store_progress *progress, struct error *error);

/*
 * Call this before store_reclaim(). Returns true if the volume was released for a sleep, and the
 * device has kept its memory. store_export_rejoin() may then be called.
 */
bool store_wake(struct store *store);

/*
 * Lifts the limit that store_release() set, and brings spilled chunks back. Fails with -ENOSPC if
 * the card had only part of the memory free; the volume then keeps that part.
 */
int store_reclaim(struct store *store, bool sleep, const struct store_progress *progress,
                  struct error *error);

/*
 * The last resort of a write that must not fail: lets writes that go over the volume's size go to
 * the spill file, if the card is full. Returns false if that was so already, or cannot be.
 */
bool store_spill_excess(struct store *store);

/*
 * Bracket any use of the jobs' part of scratch, which a volume with nothing on the card gives up.
 * store_hold_scratch() may wait, and fails if the card is full.
 */
int store_hold_scratch(struct store *store, struct error *error);
void store_put_scratch(struct store *store);
