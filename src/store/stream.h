/*
 * Reads on behalf of an open descriptor, with read-ahead. A descriptor that reads sequentially
 * borrows a *stream*: a few pinned host buffers, called blocks, which are fetched ahead of it and
 * replied from directly. A block is used only while the file's version is the one that it was
 * fetched at, so no read sees bytes from before a write.
 */
#pragma once

#include <sys/uio.h>

#include "store/store.h"

/*
 * The read-ahead state of one descriptor, zeroed at first. Reads that use its stream run one at a
 * time.
 */
struct stream_reader {
    _Atomic uint64_t expected; /* where the last read ended */
    /*
     * Sequential reads in a row. A negative value counts the reads that must pass before read-ahead
     * is tried again.
     */
    _Atomic int streak;
    struct stream *_Atomic stream;
};

struct stream_read {
    /* Set by the caller, with the rest zero. */
    struct stream_reader *reader; /* NULL to fetch nothing ahead */
    uint64_t offset;
    size_t length; /* at most STAGING_BYTES */
    void *buffer;
    bool full_size_buffer; /* the buffer has STAGING_BYTES, whatever the length */

    /*
     * The result, cut at the end of the file. It points into `buffer` or into the stream's blocks.
     */
    struct iovec parts[2];
    int part_count;

    /* Private. */
    struct stream *stream;
    struct device_wait *waits[2];
    struct device_wait own_wait;
    uint32_t blob_bytes; /* if not 0, a blob of this size is fetched and decompressed on the host */
};

/*
 * Queues the read. This is the only step during which the file must not change. It may leave a
 * stream locked, so take no other lock from here until stream_end().
 */
void stream_begin(struct store *store, const struct store_file *file, struct stream_read *read);

/* Returns how many bytes `parts` now holds, or -EIO. */
ssize_t stream_wait(struct store *store, struct stream_read *read);

/*
 * Ends the read, after which `parts` is invalid. The reader and its file may already have been
 * freed.
 */
void stream_end(struct stream_read *read);

void stream_reader_close(struct stream_reader *reader);
