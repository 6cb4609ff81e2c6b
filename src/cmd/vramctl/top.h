/* vramctl top. */
#pragma once

#include "request/request.h"

/* Returns an exit status, or a negative errno. */
int top_command(const struct request *request, struct error *error);
