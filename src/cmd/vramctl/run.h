/* vramctl run: executes a command with the library of src/preload/ preloaded. */
#pragma once

#include "proto/request.h"

extern const struct operation operation_run;

/* Returns only with --env, or if the command cannot be started: an exit status, or a negative
 * errno. */
int run_command(const struct request *request, struct error *error);
