/* Memory that a program has offered: checking it, charging it to its user, and taking it in. */
#pragma once

#include "device/foreign.h"
#include "job/quota.h"
#include "proto/share.h"

struct registered_memory {
    struct device_foreign memory;
    struct claim bytes;
};

/* `user` is any claim of the offerer's. `*fd` becomes -1 if it is no longer the caller's to close.
 */
int registered_memory_init(struct registered_memory *registered, struct device *device,
                           struct claim user, struct share_offer offer, int *fd,
                           struct error *error);
void registered_memory_release(struct registered_memory *registered, struct device *device);
