/* One exchange with a daemon. */
#pragma once

#include "ctl/output.h"

/*
 * Sends a message through the descriptor `ctl`, and copies the answer to standard output,
 * standard error and `output`. Returns the job's exit status, or a negative errno.
 */
int call_daemon(int ctl, const struct ctl_message *message, struct output *output,
                struct error *error);

struct kept_answer {
    struct buf output, messages;
};

/* The same, but adds the answer to `kept` and prints nothing. */
int call_daemon_quietly(int ctl, const struct ctl_message *message, struct kept_answer *kept,
                        struct error *error);
