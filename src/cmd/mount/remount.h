/* `mount -o remount`, which mount(8) leaves to the helper. This process is not the daemon. */
#pragma once

#include "config/options.h"

/* Resizes the volume if there is a size, and then sets the mount's flags to exactly those given. */
int remount(const struct options *options, struct error *error);
