/* One exchange with a daemon. */
#pragma once

#include "proto/protocol.h"

/* Whoever gets the answer. Only `take` is needed. */
struct listener {
    /* Some bytes of a frame; none for an empty one. A negative errno ends the call. */
    int (*take)(void *context, enum ctl_channel channel, const char *data, size_t length,
                struct error *error);
    void *context;

    void (*begin)(int ctl, const char *operation); /* once the job has started */
    void (*waiting)(void);                         /* before each read, and after a signal */
    void (*end)(void);
    int *cause; /* if it holds 0, gets the negative errno of the job's first failure */
};

/* Sends a message through the descriptor `ctl`. Returns the job's exit status, or a negative errno.
 */
int call_daemon(int ctl, const struct ctl_message *message, const struct listener *listener,
                struct error *error);
