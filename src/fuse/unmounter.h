/* Removes the daemon's own mount for a user whom the kernel would not let; see CTL_UNMOUNT. */
#pragma once

#include <pthread.h>

#include "base/base.h"

struct daemon;

/* All zeros at first. */
struct unmounter {
    bool joinable;
    pthread_t thread;
    uint64_t mount_id;
};

/*
 * Starts the tries on a thread, since the caller's descriptor keeps the mount busy until it has its
 * reply. Fails with -EXDEV if `mount_id` is not the mount at the daemon's mount point, and with
 * -EALREADY while earlier tries go on.
 */
int unmounter_start(struct daemon *daemon, uint64_t mount_id);

/* Call it once the workers and the session have ended. */
void unmounter_join(struct unmounter *unmounter);
