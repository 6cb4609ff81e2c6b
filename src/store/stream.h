/*
 * Reads on behalf of an open descriptor. One that reads a file in order is lent a few pinned
 * blocks, which are fetched ahead of it and replied from directly. A block is used only while the
 * file's version is the one that it was fetched at, so it cannot outlive a write.
 */
#pragma once

#include <sys/uio.h>

#include "store/store.h"

/* One for each descriptor, all zeros at first. Reads that use its blocks take turns. */
struct stream_reader {
    _Atomic uint64_t expected; /* where the last read ended */
    _Atomic int streak;        /* reads in order; below zero, it is being left alone for a while */
    struct stream *_Atomic stream;
};

struct stream_read {
    /* Set by the caller, with the rest zero. */
    struct stream_reader *reader; /* NULL to fetch nothing ahead */
    uint64_t offset;
    size_t length; /* at most STAGING_BYTES */
    void *buffer;
    bool spacious; /* the buffer has STAGING_BYTES, whatever the length */

    /* The bytes, up to the end of the file: in `buffer`, or in lent blocks. */
    struct iovec parts[2];
    int part_count;

    /* Private. */
    struct stream *stream;
    struct device_wait *waits[2];
    struct device_wait own_wait;
    uint32_t blob_bytes; /* if not 0, that is what is being fetched */
};

/* The only step that needs the file to stand still. Take no lock from here to stream_end(). */
void stream_begin(struct store *store, const struct store_file *file, struct stream_read *read);

/* Returns how many bytes `parts` now holds, or -EIO. */
ssize_t stream_wait(struct store *store, struct stream_read *read);

/* Gives up `parts`. The reader and its file may already be gone. */
void stream_end(struct stream_read *read);

void stream_reader_close(struct stream_reader *reader);
