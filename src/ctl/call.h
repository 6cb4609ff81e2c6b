/* One exchange with a daemon. */
#pragma once

#include "request/protocol.h"

/*
 * Sends a message through the descriptor `ctl`, and copies the answer to standard output and
 * standard error. Returns the job's exit status, or a negative errno.
 */
int call_daemon(int ctl, const struct ctl_message *message, struct error *error);
