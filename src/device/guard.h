/*
 * Notices that a card has lost its memory, which can happen silently during a suspend. A *guard* is
 * a pattern that follows each slab, and scratch, and that nothing else writes. All guards are read
 * back after a device error, and when the clocks show that the machine has slept.
 */
#pragma once

#include "device/internal.h"

#define GUARD_BYTES (4 * KIB) /* so that the next slab starts where any driver allows */

/* Call this once the card's `slab_limit` is set. Returns false if memory runs out. */
bool guards_init(struct card *card);
void guards_free(struct card *card);

/*
 * Writes a guard after the first `bytes` of `buffer`, which must have GUARD_BYTES more. `place` is
 * the slab's number, or SCRATCH_SLAB.
 */
cl_int guard_set(struct card *card, uint32_t place, cl_mem buffer, size_t bytes);

/* Forgets a guard. Call this before its buffer is released. */
void guard_unset(struct card *card, uint32_t place);

/*
 * Whether the card still has its memory; if not, the card is lost. This only reads two
 * clocks, unless there has been an error or a suspend since the last check. Call it after each
 * command completes and before the command's result is used.
 */
bool guards_intact(struct card *card);
