/* Runs a request whose paths may lie on several mounts, by asking each daemon in turn. */
#pragma once

#include "lib/call.h"
#include "lib/mount.h"

/* All zeros at first. Fill in the message's operation and words, and parse them into `request`. */
struct command {
    struct ctl_message message;
    struct request request;
    struct place *places; /* one for each path */
    struct locator locator;
};

/* Finds the mounts of the paths. Fails with -ENOMEM. */
int command_locate(struct command *command, struct error *error);

/*
 * Runs the request, for which command_locate() must have found at least one mount. `output` is the
 * binding of the request's output, if it has one. Returns an exit status, or a negative errno.
 */
int command_run(struct command *command, struct binding output, const struct listener *listener,
                struct error *error);

void command_free(struct command *command);
