/* vramctl top: a live view of a volume on a terminal, and otherwise one printed frame. */
#pragma once

#include "proto/request.h"

/* Returns an exit status, or a negative errno. */
int top_command(const struct request *request, struct error *error);
