/*
 * Notices that a device has lost its memory, which it may do silently in a suspend. Each slab, and
 * scratch, is followed by a pattern that nothing else writes. They are read back after a device
 * error, and when the clocks show that the machine has slept.
 */
#pragma once

#include "device/internal.h"

#define GUARD_BYTES (4 * KIB) /* so that the next slab starts where any driver allows */

/* Once the card's `slab_limit` is known. Returns false without memory. */
bool guards_init(struct card *card);
void guards_free(struct card *card);

/* `place` is a slab's number, or SCRATCH_SLAB. The buffer has GUARD_BYTES more than `bytes`. */
cl_int guard_set(struct card *card, uint32_t place, cl_mem buffer, size_t bytes);

/* Before its buffer is released. */
void guard_unset(struct card *card, uint32_t place);

/*
 * Whether the card still has its memory; if not, it is lost for good. It costs two looks at a
 * clock unless there is cause for doubt. So ask after a command is complete, and before its result
 * is used.
 */
bool guards_intact(struct card *card);
