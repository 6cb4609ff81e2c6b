/* The framing of an LZ4 file on the host, for lz4_reader.c, whose header describes the failures. */
#pragma once

#include "base/log.h"
#include "format/piece_index.h"

#define LZ4_SPAN_BYTES (4 * MIB) /* decompressed; also the largest block */
#define LZ4_SPAN_COMPRESSED_BYTES                                                                  \
    (LZ4_SPAN_BYTES + KIB) /* with 8 bytes of framing for each 64 KiB */

struct lz4_frame {
    int fd;
    uint64_t size;
    uint32_t block_bytes;
    bool block_sums, content_sum, indexed;
    struct piece_index index;

    /* Changed by lz4_frame_advance(). */
    uint64_t offset, blocks;
    uint32_t order_sum;  /* of those blocks, if there is no `content_sum` */
    uint32_t stated_sum; /* what the file gives for either sum; set with the last span */
};

/* Whole blocks, which decompress to at most LZ4_SPAN_BYTES. */
struct lz4_span {
    uint64_t offset, length, first_block;
    bool last;
};

/* Reads the header and any index. Call lz4_frame_close() either way. */
int lz4_frame_open(struct lz4_frame *frame, int fd, uint64_t size, struct error *error);
void lz4_frame_close(struct lz4_frame *frame);

/* Finds the next span. One thread at a time, and not after the last. */
int lz4_frame_advance(struct lz4_frame *frame, struct lz4_span *span, struct error *error);

/* Reads a span into `compressed` and checks it. Returns the bytes in `plain`. Any thread, any time.
 */
int lz4_frame_decompress(const struct lz4_frame *frame, struct lz4_span span, char *compressed,
                         char *plain, struct error *error);
