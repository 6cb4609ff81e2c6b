/* Sends one request to a daemon, and reads the frames of its answer. */
#pragma once

#include "proto/protocol.h"

/* The callbacks that receive an answer. All but `take` are optional. */
struct listener {
    /*
     * Gets all or part of a frame; `length` is 0 only for an empty frame. A negative errno ends the
     * call.
     */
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
