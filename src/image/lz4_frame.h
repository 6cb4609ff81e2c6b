/*
 * Parses and decompresses an LZ4 frame in a host file, for lz4_reader.c. Failures are as described
 * in lz4_reader.h.
 */
#pragma once

#include "base/log.h"
#include "format/piece_index.h"

#define LZ4_SPAN_BYTES (4 * MIB) /* decompressed; also the largest block */
/* Allows for 8 bytes of framing in each 64 KiB. */
#define LZ4_SPAN_COMPRESSED_BYTES (LZ4_SPAN_BYTES + KIB)

struct lz4_frame {
    int fd;
    uint64_t size;
    uint32_t block_bytes;
    bool block_sums, content_sum, indexed;
    struct piece_index index;

    /* Changed by lz4_frame_advance(). */
    uint64_t offset, blocks;
    uint32_t order_sum; /* piece_order_sum() of the blocks so far, if there is no `content_sum` */
    /* The content checksum or order sum that the file states; set with the last span. */
    uint32_t stated_sum;
};

/* A span is a run of whole blocks that decompress to at most LZ4_SPAN_BYTES. */
struct lz4_span {
    uint64_t offset, length, first_block;
    bool last;
};

/* Reads the header and any index. Call lz4_frame_close() either way. */
int lz4_frame_open(struct lz4_frame *frame, int fd, uint64_t size, struct error *error);
void lz4_frame_close(struct lz4_frame *frame);

/* Finds the next span. Not thread-safe, and not to be called after the last span. */
int lz4_frame_advance(struct lz4_frame *frame, struct lz4_span *span, struct error *error);

/*
 * Reads a span into `compressed`, checks it and decompresses it into `plain`. Returns the number of
 * bytes there. Thread-safe, even during lz4_frame_advance().
 */
int lz4_frame_decompress(const struct lz4_frame *frame, struct lz4_span span, char *compressed,
                         char *plain, struct error *error);
