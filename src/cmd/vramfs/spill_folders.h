/* Where a volume's spill file goes. */
#pragma once

#include "base/log.h"

/*
 * Fills a zeroed list with resolved paths to try in turn, which the caller frees: `given` unless it
 * is empty, and otherwise the user's cache folder and then /var/tmp. Call it before mounting. The
 * store opens these under a lock that requests wait for, so none may lead into the volume.
 */
int spill_folders_choose(const char *given, const char *mountpoint, char *folders[4],
                         struct error *error);
