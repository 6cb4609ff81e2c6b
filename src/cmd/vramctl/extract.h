/* vramctl's side of extract: the daemon gets what kernels can unpack, and vramfs-extract the rest.
 */
#pragma once

#include "lib/mount.h"

/* Returns an exit status, or a negative errno. */
int extract_command(struct ctl_message *message, const struct request *request,
                    struct locator *locator, struct error *error);
