/*
 * vramctl's side of extract. The daemon takes the archives that its kernels can extract, and the
 * helper program vramfs-extract takes the rest.
 */
#pragma once

#include "lib/mount.h"

/* Returns an exit status, or a negative errno. */
int extract_command(struct ctl_message *message, const struct request *request,
                    struct locator *locator, struct error *error);
