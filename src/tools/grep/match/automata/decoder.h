/*
 * The decoder is the part of an automaton that turns UTF-8 bytes into the classes of an alphabet.
 * cl/grep/grep_abi.h has the layout of its symbols and nodes.
 */
#pragma once

#include "tools/grep/match/automata/alphabet.h"

struct decoder {
    uint32_t class_count;
    uint32_t symbols[BYTE_VALUES];
    /* Numbered from 1 in symbols; there are none if single bytes tell all that matters. */
    struct intern nodes;
};

/* Fails with -E2BIG or -ENOMEM. Call decoder_free() either way. */
int decoder_build(struct decoder *decoder, const struct alphabet *alphabet);

void decoder_free(struct decoder *decoder);
