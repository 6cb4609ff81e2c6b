/*
 * The store keeps the contents of files on the device. A file is divided into *chunks* of 64 KiB,
 * which are shared through reference counts and copied before a write. With compression or
 * deduplication, a written chunk is later *settled*: examined, and then compressed or shared with
 * an equal chunk.
 *
 * The store is thread-safe, but a store_file is not: its owner must not let a change to it run at
 * the same time as another change or a read. Functions return a count or 0, or a negative errno.
 */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "device/device.h"
#include "store/map.h"
#include "store/memory_map.h"

/*
 * The most slabs that a volume with a chosen slab_size may have. The time that a driver takes for
 * each slab grows with their number.
 */
#define STORE_MAX_SLABS 8192
#define STORE_MAX_FILE_BYTES ((uint64_t)INT64_MAX)
#define STORE_BLOCK_BYTES (4 * KIB) /* the grain of st_blocks, SEEK_DATA and SEEK_HOLE */

struct store;
struct store_cache;

struct workspace;

/* What makes the bytes of a file that is not stored, such as the contents of a compressed one. */
struct store_generator {
    /* Returns 0 or a negative errno. It is called from any thread, perhaps with moves forbidden. */
    int (*read)(struct store_generator *generator, uint64_t offset, void *data, size_t length);
    /* A faster way to put whole chunks in a workspace's bounce buffer. False if it did not. */
    bool (*stage)(struct store_generator *generator, struct workspace *workspace,
                  struct byte_range range, uint64_t address);
    /* A read has failed because of the bytes, and not of the device or a disk. */
    atomic_bool damaged;
};

/* The contents of one file. A zeroed struct is an empty file. */
struct store_file {
    struct map map;
    uint64_t size;
    uint64_t blocks;  /* of STORE_BLOCK_BYTES; shared ones count in full */
    uint64_t version; /* changes with the contents */
    /* Set for a file that lies in a backing folder, whose own map is empty; see residency/cache.h.
     */
    struct store_cache *cache;
    /* If set, the file has only this and a size, and is only read. */
    struct store_generator *generator;
    uint32_t poison_epoch; /* failures up to this one have been reported */
    uid_t owner;           /* see store_set_owner() */
    /*
     * A hash of the users besides the owner who may write to the file. Chunks are shared by content
     * only between files for which it is equal. Otherwise such a user could write a guess at the
     * owner's other files, and see whether it gets shared.
     */
    uint32_t other_writers;
    /* Loading an image may have shared its chunks, even without deduplication. */
    bool shared_at_load;
    bool frozen; /* made by store_freeze() */
    /* Tells one reading of the file from the next; see store_begin_pass(). */
    _Atomic uint8_t pass;
    atomic_bool unreadable; /* store_stage() could not read some of it */
};

struct store_features {
    bool compress, dedup;
    uint64_t ignored_fingerprint_bits; /* lets a test make fingerprints collide */
};

/* The device_sizing.extra_scratch that a store with these features needs. */
uint64_t store_scratch_bytes(const struct device *device, struct device_sizing sizing,
                             struct store_features features);

/*
 * Creates a store that manages all memory of a committed device. Its host memory for maps and
 * placements is charged to `budget`. Returns NULL on failure.
 */
struct store *store_create(struct device *device, struct budget *budget,
                           struct store_features features);
void store_destroy(struct store *store);

struct device *store_device(const struct store *store);

/*
 * The bytes that compression, deduplication and the removal of all-zero chunks each save. Chunks
 * that `cp` shares are not counted.
 */
struct store_savings {
    uint64_t compress, dedup, zeros;
};

/* See export/export.h. All counts of bytes but the first are sizes of files. */
struct store_export_usage {
    uint64_t bytes;                  /* the device memory of all exports */
    uint64_t held_files, held_bytes; /* of the exports that have a holder */
    uint64_t holders, holders_bytes; /* the same, with each export counted for every holder */
};

/* See residency/residency.h. */
struct store_residency_usage {
    uint64_t limit_bytes;                   /* the most device memory that chunks may take now */
    uint64_t resident_bytes, spilled_bytes; /* the two parts of the bytes in use */
    uint64_t cached_bytes, kept_bytes;      /* of backed files, as they are in the folder */
    uint64_t hits, misses;                  /* reads of a chunk, from the card and from the disk */
};

struct store_usage {
    uint64_t total_bytes;
    uint64_t used_bytes, card_used_bytes[DEVICE_MAX_CARDS];
    uint64_t stranded_bytes;  /* free, but in part-used chunks */
    uint64_t unsettled_bytes; /* written, and not yet examined for compression and dedup */
    struct store_features features;
    struct store_savings savings;
    struct store_export_usage exports;
    struct store_residency_usage residency;
};

struct store_usage store_usage(struct store *store);

/*
 * Divides a card's memory into at most MEMORY_MAP_CELLS equal parts, and counts the chunks of each
 * by their use. It locks the store only for short steps, so the result is not an atomic snapshot.
 */
void store_map_memory(struct store *store, unsigned card, struct memory_map *map);

/*
 * Lets changes take the volume `bytes` over its size, until this is called again with 0. Once the
 * device's spare memory is used up, a volume that is not elastic allocates more arenas, and gives
 * them back when it is under its size again.
 */
void store_allow_excess(struct store *store, uint64_t bytes);

/*
 * Sets the volume's size, a multiple of CHUNK_BYTES. A volume that is not elastic allocates the
 * memory, or gives back the arenas that are empty and no longer needed. Returns -ENOSPC if more is
 * in use even after data reduction. It waits for the device, so call it with no file locked.
 */
int store_resize(struct store *store, uint64_t bytes, struct error *error);

/*
 * Settles what has been written to the file, except for chunks that are reserved or are rewritten
 * often. It waits for the device, so call it with no file locked.
 */
void store_settle(struct store *store, const struct store_file *file);

/*
 * Settles, compacts and frees exports until some room is reclaimed or, if `thorough`, until no more
 * can be. Returns whether any thread has reclaimed room since the last call with the same
 * `*reclaims_seen`, which starts as 0. It waits for the device, so call it with no file locked.
 */
bool store_make_room(struct store *store, uint64_t *reclaims_seen, bool thorough);

/* Changing a file */

/*
 * The source of a write: `data` on the host or, if that is NULL, `address` in scratch or foreign
 * memory. For `holder` see device_write(). If `wait` is set, the bytes are used in place and must
 * stay unchanged until it has been waited for.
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

/*
 * Returns the bytes written, which are fewer than `length` if room runs out, or -ENOSPC if none
 * fitted.
 */
ssize_t store_write(struct store *store, struct store_file *file, uint64_t offset,
                    struct store_source source, size_t length);

/*
 * Grows the file towards `size` with uninitialised chunks, for a kernel to write into. Nobody else
 * may see the file until it has done so. This does nothing if room is short, if data reduction
 * could change the chunks meanwhile, or if any range was ever poisoned, since a kernel's writes do
 * not clear poison.
 */
void store_preallocate(struct store *store, struct store_file *file, uint64_t size);

/*
 * Returns how many of the `length` bytes at `offset` lie in reserved room, up to the first that
 * does not.
 */
uint64_t store_reserved_bytes(struct store *store, const struct store_file *file, uint64_t offset,
                              uint64_t length);

/*
 * Changes the file's owner. Deduplication shares chunks only between files of one owner, so on a
 * volume that has it, this copies the chunks that are shared or compressed. On other volumes it
 * copies the shared chunks of a file that is `shared_at_load`. Exported chunks are always copied,
 * since the old owner's programs could still write to them. After -ENOSPC the owner is unchanged,
 * and another call continues where this one stopped. It waits for the device if the volume has
 * exports.
 */
int store_set_owner(struct store *store, struct store_file *file, uid_t owner);

/*
 * Sets the file's size. That needs no device memory, so it works on a full volume. A failure
 * changes no contents.
 */
int store_truncate(struct store *store, struct store_file *file, uint64_t size);

/* Makes sure that writing the range will need no more room. Leaves the size alone. */
int store_reserve(struct store *store, struct store_file *file, uint64_t offset, uint64_t length);

/*
 * Makes the range read as zeros and, with `release`, frees its whole chunks. Only the chunk in
 * which the range ends can need new room. The whole chunks are cleared first, which may free that
 * room; after a failure, they are all that has been cleared.
 */
int store_clear(struct store *store, struct store_file *file, uint64_t offset, uint64_t length,
                bool release);

/*
 * Copies a range, by sharing the chunks that line up and copying the rest on the device. Reserved
 * chunks are copied too, since writing a shared chunk would need room. So are exported chunks and,
 * with deduplication, the chunks of another owner. `to` and `from` may be the same file if the
 * ranges do not overlap. It waits for the device if the volume has exports.
 */
ssize_t store_copy(struct store *store, struct store_file *to, uint64_t to_offset,
                   const struct store_file *from, uint64_t from_offset, uint64_t length);

enum store_trust {
    STORE_CONFIRMED,   /* a write may have been confirmed already, so the move is waited for */
    STORE_UNCONFIRMED, /* the caller will check the file for damage afterwards */
};

/* Moves a short last chunk into the smallest size class that holds it, if there is room. */
void store_trim(struct store *store, struct store_file *file, enum store_trust trust);

/* Empties the file and releases its chunks. */
void store_file_release(struct store *store, struct store_file *file);

/*
 * Returns a snapshot of the file, in constant time. Later changes to the file do not affect it.
 * Release it with store_file_release().
 */
struct store_file store_freeze(struct store *store, const struct store_file *file);

/* A counter that changes whenever store_damaged() may have new answers. While it is 0, all are no.
 */
uint32_t store_damage_epoch(const struct store *store);

/*
 * Whether a completed transfer failed and left part of the chunks [first, end) unreadable, or
 * store_stage() has failed on the file.
 */
bool store_damaged(struct store *store, const struct store_file *file, uint64_t first,
                   uint64_t end);

/* Reading a file */

/*
 * Queues a read of a range within the size. `data` is filled once device_wait() has returned.
 * Chunks that are not resident are read from the disk at once, and `wait` gets any error.
 */
void store_read(struct store *store, const struct store_file *file, uint64_t offset, void *data,
                size_t length, struct device_wait *wait);

/*
 * Where store_read_to() puts the bytes: `data` on the host or, if that is NULL, `address` in
 * foreign memory.
 */
struct store_target {
    char *data;
    uint64_t address;
};
void store_read_to(struct store *store, const struct store_file *file, uint64_t offset,
                   struct store_target target, size_t length, struct device_wait *wait);

/*
 * Like store_read_to(), into scratch, for a frozen file. If the disk fails, the range gets zeros
 * and only this file counts as damaged.
 */
void store_stage(struct store *store, const struct store_file *file, struct byte_range range,
                 uint64_t address, struct device_wait *wait);

/*
 * Like lseek() with SEEK_DATA if `data`, and otherwise with SEEK_HOLE. Fails with -ENXIO as that
 * does. A file in a backing folder counts as having no holes.
 */
int64_t store_seek(const struct store_file *file, uint64_t offset, bool data);

enum store_kind {
    STORE_RAW,      /* stored as it is */
    STORE_LZ4,      /* compressed into a blob */
    STORE_ZERO,     /* all zeros; takes no device memory */
    STORE_EXPORTED, /* raw, in memory that programs may map and that no kernel may read */
    STORE_SPILLED,  /* raw or compressed, in the spill file */
    STORE_BACKED,   /* only in the backing folder; it has no placement */
    STORE_KIND_COUNT,
};

static inline bool store_is_resident(enum store_kind kind)
{
    return kind < STORE_SPILLED;
}

/* One chunk of a file. Everything after its first `stored` bytes reads as zeros. */
struct store_chunk {
    uint64_t index;
    enum store_kind kind;
    uint64_t address;
    struct device_blob blob; /* STORE_LZ4 */
    uint32_t stored;
    uint32_t capacity; /* if raw, a power of two from 1 KiB on, of which `address` is a multiple */
    bool reserved;
    bool shared; /* with another chunk, of any file */
};

/*
 * Keeps all chunks where they are. Hold this from looking up their addresses until the work on them
 * is queued. Data reduction and compaction wait meanwhile, so keep it brief. A thread must not hold
 * it twice.
 */
void store_forbid_moves(struct store *store);
void store_allow_moves(struct store *store);

/*
 * A *bounce buffer* is an area of scratch in which a job puts chunks that its kernel cannot read in
 * place: blobs, once decompressed, exported chunks, and chunks from other cards or from the disk.
 * store_bounce_buffer() returns the address of one and gives its size.
 */
#define STORE_BOUNCE_BUFFERS 2
uint64_t store_bounce_buffer(const struct store *store, unsigned index, uint64_t *bytes);

/*
 * Visits a file's chunks in order, and skips holes. Moves must be forbidden during each step; see
 * store_forbid_moves().
 */
struct store_iter {
    /* If the caller sets this, resident chunks count as read. */
    bool reads;
    /* If the caller sets this, STORE_BACKED chunks are skipped too. */
    bool skips_backed;

    /* Private. */
    struct store *store;
    const struct store_file *file;
    struct map_cursor cursor;
    uint64_t next;
    uint32_t own_references; /* the reference count of a placement that only this file uses */
};

void store_iter_init(struct store_iter *iter, struct store *store, const struct store_file *file,
                     uint64_t first_index);
bool store_iter_next(struct store_iter *iter, struct store_chunk *chunk);

/*
 * Skips up to `most` chunks that are whole and raw, and lie end to end from `address` on. Returns
 * how many it skipped, and may stop before the end of such a run.
 */
uint32_t store_iter_skip_extent(struct store_iter *iter, uint64_t address, uint32_t most);

/*
 * Returns the device range that holds the file's bytes from `offset` on, as far as they lie in
 * whole raw chunks that are adjacent in one slab, and up to `most` bytes. The range may be empty.
 */
struct device_range store_extent(struct store *store, const struct store_file *file,
                                 uint64_t offset, uint64_t most);

/* Checking */

/*
 * The consistency check. While no file can change, call store_check_begin(), pass every file
 * (frozen ones too) to store_check_file(), and call store_check_end(). Each inconsistency adds a
 * line to `problems`.
 */
struct store_check;
struct store_check *store_check_begin(struct store *store, struct buf *problems);
void store_check_file(struct store_check *check, const struct store_file *file, uint64_t name);
int store_check_end(struct store_check *check);
