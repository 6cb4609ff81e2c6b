/* Brings the headers of a tar from a round's scratch to the host, and leaves the bodies there. */
#pragma once

#include "archive/archive_abi.h"
#include "tools/extract/round.h"

/* The state for one round. Set `round`, and the rest to zeros. */
struct headers {
    struct round *round;

    /* Private. Positions are in tar blocks from the round's start. */
    uint32_t scan_first, scan_end;
    bool dense;                     /* a scan has found more headers than it has slots */
    uint64_t found[TAR_SCAN_SLOTS]; /* block << 32 | slot, rising */
    uint32_t found_count, next;
    uint32_t read_first, read_end;
};

/*
 * Gives the stream from `offset` in the round: at least one block, which must lie wholly within the
 * round. Offsets must rise from call to call. The bytes are valid until the next call.
 */
int headers_fetch(struct headers *headers, uint32_t offset, const void **data, size_t *length);
