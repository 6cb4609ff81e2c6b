/* The mounts that keep a daemon running after one of its mounts has gone. */
#pragma once

#include <sys/types.h>

#include "base/base.h"

/* Ends the seal that an unmount has left, so that the mounts that stay are writable at once. */
void other_mounts_unseal(dev_t volume, pid_t daemon);

/* Each names them on standard error, and returns whether there are any. */
bool other_mounts_report(dev_t volume, pid_t daemon);

/* In the mount namespaces of other processes, as far as we may look into those. */
bool other_mounts_report_foreign(dev_t volume, pid_t daemon);
