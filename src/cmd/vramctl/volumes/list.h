/* `vramctl list`. */
#pragma once

#include "proto/request.h"

extern const struct operation operation_list;

int list_command(const struct request *request, struct error *error);
