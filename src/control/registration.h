/*
 * Memory that a program registers through the share socket: checking it, charging it to the user's
 * quota, and mapping or importing it.
 */
#pragma once

#include "device/foreign.h"
#include "job/quota.h"
#include "proto/share.h"

struct registered_memory {
    struct device_foreign memory;
    struct claim bytes;
};

/*
 * Maps or imports the memory behind `*fd`, which `offer` describes. `user` is any claim of the
 * registering user, and only names the quota and the uid to charge. On success the descriptor is no
 * longer the caller's to close, and `*fd` becomes -1. Returns 0 or a negative errno.
 */
int registered_memory_init(struct registered_memory *registered, struct device *device,
                           struct claim user, struct share_offer offer, int *fd,
                           struct error *error);
void registered_memory_release(struct registered_memory *registered, struct device *device);
