/* `vramctl enable` and `disable`: volumes that the user's systemd mounts at login. */
#pragma once

#include "proto/request.h"

extern const struct operation operation_enable, operation_disable;

int enable_command(const struct request *request, struct error *error);
int disable_command(const struct request *request, struct error *error);
