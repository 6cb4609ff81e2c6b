/*
 * Empties arenas, so that they can be given back to the driver. Their chunks move whole to the
 * card's other arenas, whether they hold raw data, cells or blobs.
 */
#pragma once

#include "store/internal.h"

/*
 * The most arenas to empty in one step. I/O waits during a step, and every step has to scan all
 * placements.
 */
#define EVACUATION_ARENAS 8

/*
 * Puts up to EVACUATION_ARENAS of the card's arenas in `victims`, and returns how many. Together
 * they may be no larger than the card's free chunks. It runs with store->lock held, while no arena
 * can come or go.
 */
typedef size_t evacuation_choice(struct store *store, unsigned card, struct device_range *victims);

/*
 * False for an arena with poisoned data. Moving that could split it into more than POISON_RANGES
 * ranges, which would lose the card. The caller holds store->lock.
 */
bool evacuation_allowed(struct store *store, struct device_range arena);

/*
 * Empties the chosen arenas and releases them. Returns their total size, or 0 if none was chosen or
 * a copy failed. The caller holds store->turn.
 */
uint64_t evacuate(struct store *store, unsigned card, evacuation_choice *choose);
