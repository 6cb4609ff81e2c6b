/*
 * A *cache* holds the resident chunks of one version of one file in a backing folder. The file and
 * its frozen copies all refer to it, so eviction frees the memory at once. A frozen copy is
 * therefore no snapshot: it sees later writes, as a program that reads the file would.
 */
#pragma once

#include "store/residency/residency.h"

#define ORIGIN_ALIGNMENT (4 * KIB)

enum origin_use {
    ORIGIN_PASS,  /* the bytes will not stay on the card */
    ORIGIN_CACHE, /* they will, so the host need not keep them */
    ORIGIN_BULK,  /* the same, for much of the file; all three arguments are aligned */
};

/* The file in the folder. It must outlive its caches. */
struct store_origin {
    /*
     * Like pread(), but short only at the end of the file, and with a negative errno. It is called
     * from any thread, perhaps with the file locked or moves forbidden.
     */
    ssize_t (*read)(struct store_origin *origin, void *data, size_t length, uint64_t offset,
                    enum origin_use use);
};

/*
 * Gives the file a new, empty cache for a version of `size` bytes. `name` is as in struct
 * store_export_request. After -ENOMEM the file has no cache, and must not be read.
 */
int store_cache_renew(struct store *store, struct store_file *file, struct store_origin *origin,
                      uint64_t name, uint64_t size);

/*
 * Call this after the range has changed in the folder, and the file has got that size. It may wait
 * for jobs' launches, and moves must not be forbidden.
 */
void store_cache_drop(struct store *store, struct store_file *file, struct byte_range range,
                      uint64_t size);

/* Evicts all of the file's chunks, except those that programs have mapped. Moves must not be
 * forbidden. */
void store_cache_evict(struct store *store, const struct store_file *file);

/* A cache that is *kept* loses chunks only when the volume gives memory back. */
void store_cache_keep(struct store *store, const struct store_file *file, bool kept);

/* Counts a read of the whole file, if all of it is resident and it has at most `most` bytes. */
void store_cache_use(struct store *store, const struct store_file *file, uint64_t most);

/* How many of the file's bytes are resident. */
uint64_t store_cached_bytes(const struct store_file *file);
