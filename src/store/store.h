/*
 * File contents on the device: chunks, shared by counted references and copied before a write.
 *
 * The store is safe from many threads, but a store_file is not: its owner must keep changes to it
 * apart from each other and from reads. Functions return a count or 0, or a negative errno.
 */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "device/device.h"
#include "store/map.h"
#include "store/memory_map.h"

#define STORE_MAX_SLABS                                                                            \
    8192 /* of a chosen size; a driver's time for each grows with their number */
#define STORE_MAX_FILE_BYTES ((uint64_t)INT64_MAX)
#define STORE_BLOCK_BYTES (4 * KIB) /* the grain of st_blocks, SEEK_DATA and SEEK_HOLE */

struct store;

/* All zeros is an empty file. */
struct store_file {
    struct map map;
    uint64_t size;
    uint64_t blocks;       /* of STORE_BLOCK_BYTES; shared ones count in full */
    uint64_t version;      /* changes with the contents */
    uint32_t poison_epoch; /* failures up to this one have been reported */
    uid_t owner;           /* see store_set_owner() */
    /*
     * Stands for the users beside the owner who may write to the file. Chunks are shared by content
     * only where it is equal, or such a user could test guesses at the owner's other files.
     */
    uint32_t other_writers;
    bool shared_at_load; /* some chunk may be shared by content, even without deduplication */
    bool frozen;
};

struct store_features {
    bool compress, dedup;
    uint64_t ignored_fingerprint_bits; /* lets a test make fingerprints collide */
};

/* The `extra_scratch` that the device needs for these. */
uint64_t store_scratch_bytes(const struct device *device, struct device_sizing sizing,
                             struct store_features features);

/* Manages all of a committed device. Maps and records are charged to `budget`. NULL on failure. */
struct store *store_create(struct device *device, struct budget *budget,
                           struct store_features features);
void store_destroy(struct store *store);

struct device *store_device(const struct store *store);

/* Bytes that would be in use too without each. Chunks that `cp` shares are not counted. */
struct store_savings {
    uint64_t compress, dedup, zeros;
};

struct store_usage {
    uint64_t total_bytes;
    uint64_t used_bytes, card_used_bytes[DEVICE_MAX_CARDS];
    uint64_t stranded_bytes;  /* free, but in part-used chunks */
    uint64_t unsettled_bytes; /* written, and not yet looked at for reduction and sharing */
    struct store_features features;
    struct store_savings savings;
};

struct store_usage store_usage(struct store *store);

/*
 * Cuts the memory that a card holds into at most MEMORY_MAP_CELLS equal parts, and counts their
 * chunks. It holds up nobody for long, so it is not of one moment.
 */
void store_map_memory(struct store *store, unsigned card, struct memory_map *map);

/*
 * Lets changes take the volume that far over its size, until this is called again with 0. Past the
 * device's spare memory, a fixed volume borrows more, and gives that back once it is under its
 * size.
 */
void store_allow_excess(struct store *store, uint64_t bytes);

/* These three wait for the device, so call them with no file locked. */

/*
 * Sets the size, a multiple of CHUNK_BYTES. A fixed volume takes memory for it, or gives back the
 * arenas that are empty and no longer needed. -ENOSPC if more is in use even after reduction.
 */
int store_resize(struct store *store, uint64_t bytes, struct error *error);

/* Compresses and shares what has been written to the file, but for chunks that are reserved or hot.
 */
void store_settle(struct store *store, const struct store_file *file);

/*
 * Compresses, shares and compacts until some room is won or, if `thorough`, until no more can be.
 * Returns whether anybody has won any since the last call with `*wins_seen`, which starts as 0.
 */
bool store_make_room(struct store *store, uint64_t *reclaims_seen, bool thorough);

/* Changing a file */

/*
 * Bytes on the host or, with no `data`, at an address in scratch or foreign memory. For `holder`
 * see device_write(). With `wait`, they are used in place until that has been waited for.
 */
struct store_source {
    const char *data;
    struct staging *holder;
    uint64_t address;
    struct device_wait *wait;
};

static inline struct store_source store_source_after(struct store_source source, uint64_t bytes)
{
    return (struct store_source){source.data ? source.data + bytes : NULL, source.holder,
                                 source.address + bytes, source.wait};
}

/* Stops short when room runs out; -ENOSPC only if nothing fitted. */
ssize_t store_write(struct store *store, struct store_file *file, uint64_t offset,
                    struct store_source source, size_t length);

/*
 * Grows the file towards that size with chunks whose old contents are left, for a kernel to write
 * over. Nobody else may see the file until then. It does nothing if room is short, if chunks would
 * be compressed meanwhile, or once a range is poisoned, which a kernel would not mend.
 */
void store_preallocate(struct store *store, struct store_file *file, uint64_t size);

/* How many of the bytes from `offset` on lie in room that the file has reserved. */
uint64_t store_reserved_bytes(struct store *store, const struct store_file *file, uint64_t offset,
                              uint64_t length);

/*
 * Deduplication shares chunks only between files of one owner, so with it this copies those that
 * are shared or compressed. Without it, this copies the shared chunks of a file that is
 * `shared_at_load`. After -ENOSPC the owner is as before, and another call carries on.
 */
int store_set_owner(struct store *store, struct store_file *file, uid_t owner);

/* Needs no device memory, so it works on a full volume. If it fails, nothing is cut. */
int store_truncate(struct store *store, struct store_file *file, uint64_t size);

/* Makes sure that writing the range will need no more room. Leaves the size alone. */
int store_reserve(struct store *store, struct store_file *file, uint64_t offset, uint64_t length);

/*
 * Makes the range read as zeros and, with `release`, frees its whole chunks. Only the chunk in
 * which it ends can need room. Whole chunks go first, to make some, and are all that a failure has
 * cleared.
 */
int store_clear(struct store *store, struct store_file *file, uint64_t offset, uint64_t length,
                bool release);

/*
 * Shares the chunks that line up and copies the rest on the device; reserved chunks are copied too,
 * or they could no longer be written for free, and with deduplication so are those of another
 * owner. The files may be one if the ranges do not overlap.
 */
ssize_t store_copy(struct store *store, struct store_file *to, uint64_t to_offset,
                   const struct store_file *from, uint64_t from_offset, uint64_t length);

enum store_trust {
    STORE_CONFIRMED,   /* somebody may count on the bytes, so a copy is waited for */
    STORE_UNCONFIRMED, /* the caller will yet look for damage */
};

/* Moves a short last chunk into the smallest size class that holds it, if there is room. */
void store_trim(struct store *store, struct store_file *file, enum store_trust trust);

/* Empties the file. */
void store_drop(struct store *store, struct store_file *file);

/* A copy that later changes do not reach, in constant time. End it with store_drop(). */
struct store_file store_freeze(struct store *store, const struct store_file *file);

/* Whether a completed transfer failed and left part of the chunks [first, end) unreadable. */
bool store_damaged(struct store *store, const struct store_file *file, uint64_t first,
                   uint64_t end);

/* Reading a file */

/* Queues a read of a range within the size. `data` is filled once device_wait() has returned. */
void store_read(struct store *store, const struct store_file *file, uint64_t offset, void *data,
                size_t length, struct device_wait *wait);

/* The same to host memory or, with no `data`, to an address in foreign memory. */
struct store_target {
    char *data;
    uint64_t address;
};
void store_read_to(struct store *store, const struct store_file *file, uint64_t offset,
                   struct store_target target, size_t length, struct device_wait *wait);

/* The next data, or else hole, at or after `offset`; -ENXIO as for lseek. */
int64_t store_seek(const struct store_file *file, uint64_t offset, bool data);

enum store_kind {
    STORE_RAW,
    STORE_LZ4,
    STORE_ZERO,
    STORE_KIND_COUNT,
};

/* One chunk of a file. All after its first `stored` bytes are zeros. */
struct store_chunk {
    uint64_t index;
    enum store_kind kind;
    uint64_t address;
    struct device_blob blob; /* STORE_LZ4 */
    uint32_t stored;
    uint32_t capacity; /* if raw, a power of two from 1 KiB on, and `address` is a multiple */
    bool reserved;
    bool shared; /* with another chunk, of any file */
};

/*
 * Keeps all chunks where they are, from looking at them until the work on them is queued. Reduction
 * waits meanwhile, so keep it brief; and a thread must not hold it twice.
 */
void store_forbid_moves(struct store *store);
void store_allow_moves(struct store *store);

/* Scratch for blobs once decompressed and for chunks of other cards, and its size; which may be 0.
 */
#define STORE_BOUNCE_BUFFERS 2
uint64_t store_bounce_buffer(const struct store *store, unsigned index, uint64_t *bytes);

/* Visits the chunks that are no holes, in order. The store must be pinned during each step. */
struct store_iter {
    struct store *store;
    struct map_cursor cursor;
    uint64_t next;
    uint32_t own_references; /* of a placement that is not shared */
};

void store_iter_init(struct store_iter *iter, struct store *store, const struct store_file *file,
                     uint64_t first_index);
bool store_iter_next(struct store_iter *iter, struct store_chunk *chunk);

/*
 * Passes over up to `most` chunks that are whole and raw, and lie end to end from `address` on.
 * Returns how many, which may be fewer than there are.
 */
uint32_t store_iter_skip_extent(struct store_iter *iter, uint64_t address, uint32_t most);

/* The longest such run from `offset` on that is in one slab, up to `most` bytes. It may be empty.
 */
struct device_range store_extent(struct store *store, const struct store_file *file,
                                 uint64_t offset, uint64_t most);

/* Checking */

/*
 * With nothing changing any file: begin, give every file (frozen ones too) to store_check_file(),
 * and end. Each disagreement adds a line to `problems`.
 */
struct store_check;
struct store_check *store_check_begin(struct store *store, struct buf *problems);
void store_check_file(struct store_check *check, const struct store_file *file, uint64_t name);
int store_check_end(struct store_check *check);
