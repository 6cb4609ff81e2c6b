/* How an automaton gets from bytes to the classes of an alphabet. abi.h has the layout. */
#pragma once

#include "tools/grep/match/alphabet.h"

struct decoder {
    uint32_t class_count;
    uint32_t symbols[BYTE_VALUES];
    struct intern nodes; /* node 1 is the first; none if single bytes tell all that matters */
};

/* Fails with -E2BIG or -ENOMEM. Call decoder_free() either way. */
int decoder_build(struct decoder *decoder, const struct alphabet *alphabet);

void decoder_free(struct decoder *decoder);
