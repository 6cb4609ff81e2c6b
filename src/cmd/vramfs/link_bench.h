/* vramfs --bench: what the device and its link can do, with no filesystem in the way. */
#pragma once

#include <stdio.h>

#include "base/log.h"

/* `spec` is as for device_open(). */
int link_bench(const char *spec, FILE *out, struct error *error);
