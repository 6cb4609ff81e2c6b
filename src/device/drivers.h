/* Finds out why the OpenCL loader may have skipped a driver, which it does silently. */
#pragma once

#include "base/log.h"

/* `certain` is false if the fault may only be a leftover of a driver that was uninstalled. */
typedef void driver_fault(void *context, bool certain, const struct error *fault);

/* Reads the .icd files as the loader does, and tries their libraries. Reports each fault. */
void drivers_examine(driver_fault *report, void *context);
