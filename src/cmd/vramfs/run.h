/* A mount's life, from opening the device to giving it back. */
#pragma once

#include "config/options.h"

/*
 * Mounts, calls `ready`, serves until unmounted or told to stop, and cleans up. If `ready` returns
 * false, it stops at once.
 */
int daemon_run(struct options *options, bool (*ready)(void), struct error *error);
