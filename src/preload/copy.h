/* Carries out a host-to-device copy inside the GPU, if its source is a mapped file of a volume. */
#pragma once

#include "base/base.h"

struct copy {
    uint64_t to, from, bytes;
    void *stream;       /* never NULL: the default streams have handles of their own */
    bool any_direction; /* the call is one that tells the direction from the addresses */
};

/*
 * Returns true once the bytes have arrived, in order with the stream's earlier work. Otherwise the
 * caller must make the program's own call, which overwrites whatever part has been copied.
 */
bool copy_on_device(struct copy copy);

/* The size of the staging buffer on the current CUDA device, which the program may count as free.
 */
uint64_t copy_reclaimable_bytes(void);
