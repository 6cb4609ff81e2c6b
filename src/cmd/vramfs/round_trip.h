/* The last step of --check: a small volume in a temporary folder, written, read and hashed. */
#pragma once

#include "config/options.h"

/*
 * Uses the device that `options` name. `outcome` gets a sentence on success as well as on failure.
 * It forks, so call it before any OpenCL call.
 */
int round_trip(const struct options *options, struct error *outcome);
