/* A volume's other mounts, such as bind mounts, which keep its daemon running after an unmount. */
#pragma once

#include <sys/types.h>

#include "base/base.h"

/*
 * Lifts the seal (see CTL_SEAL) that an unmount has left, so that the remaining mounts are writable
 * at once.
 */
void other_mounts_unseal(dev_t volume, pid_t daemon);

/* Warns on standard error of each mount in our own namespace. Returns whether there are any. */
bool other_mounts_report(dev_t volume, pid_t daemon);

/* The same for the mount namespaces of other processes, as far as we may look into them. */
bool other_mounts_report_foreign(dev_t volume, pid_t daemon);
