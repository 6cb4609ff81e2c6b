/* Why the OpenCL loader may have passed a driver over, which it does without a word. */
#pragma once

#include "base/log.h"

/* `certain` is false for what may be the remains of a driver that nobody misses. */
typedef void driver_fault(void *context, bool certain, const struct error *fault);

/* Reads the .icd files as the loader does, and tries their libraries. Reports each fault. */
void drivers_examine(driver_fault *report, void *context);
