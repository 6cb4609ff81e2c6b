/* Goes through the pieces of a whole file, a round at a time. The file may also be plain. */
#pragma once

#include "tools/extract/round.h"

struct piece_reader {
    const struct piece_index *index; /* NULL for a plain file */
    enum piece_container container;
    uint64_t size; /* once decompressed */
    /* The round's first piece, where its compressed bytes lie, and where its decompressed ones do.
     */
    uint64_t piece, offset, start;
    struct round round;
};

/*
 * Like piece_index_find(), for `extraction->archive`. It also takes a zstd file that has no seek
 * table, if that has several frames and each states its size.
 */
int pieces_find(struct extraction *extraction, struct piece_index *index,
                enum piece_container *container);

/* Waits until the kernels are ready. `container` is ignored if `index` is NULL. */
int pieces_open(struct piece_reader *reader, struct extraction *extraction,
                const struct piece_index *index, enum piece_container container);

/*
 * Runs a round from the piece that holds that decompressed byte, which may not lie before `start`.
 * Call round_end() whether or not this succeeds.
 */
int pieces_decompress_from(struct piece_reader *reader, uint64_t position);

/*
 * Decompresses all from the reader's place to the end, and checks all checksums. Call it for gzip
 * only from the start. If `take` is given, it is called for each round.
 */
int pieces_read_rest(struct piece_reader *reader, int (*take)(void *context, struct round *round),
                     void *context);

void pieces_rewind(struct piece_reader *reader);

/* Moves past the pieces of the last round. */
void pieces_skip_round(struct piece_reader *reader);
