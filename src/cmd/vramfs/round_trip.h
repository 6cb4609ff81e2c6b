/* The last step of --check: a small volume in a temporary folder, written, read and hashed. */
#pragma once

#include "config/options.h"

/* Takes the device from `options`. `outcome` is set either way. Call it before OpenCL. */
int round_trip(const struct options *options, struct error *outcome);
