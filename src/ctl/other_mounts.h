/* The mounts that keep a daemon running after one of its mounts has gone. */
#pragma once

#include <sys/types.h>

#include "util/base.h"

/* Each names them on standard error, and returns whether there are any. */
bool other_mounts_report(dev_t volume, pid_t daemon);

/* In the mount namespaces of other processes, as far as we may look into those. */
bool other_mounts_report_foreign(dev_t volume, pid_t daemon);
