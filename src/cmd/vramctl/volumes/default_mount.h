/* Lets a command leave out its MOUNT where there is only one volume. */
#pragma once

#include "proto/request.h"

/*
 * Puts that volume in front of `words`, if the operation takes a MOUNT and they have none. Fails
 * with -EINVAL if there is no volume, or more than one.
 */
int default_mount_supply(const struct operation *operation, struct buf *words, struct error *error);
