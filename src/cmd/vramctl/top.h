/* vramctl top. */
#pragma once

#include "proto/request.h"

/* Returns an exit status, or a negative errno. */
int top_command(const struct request *request, struct error *error);
