/* vramctl web, which replaces vramctl by the program of src/cmd/web/. Both read this syntax. */
#pragma once

#include "proto/request.h"

struct web_options {
    uint16_t port; /* 0 for any */
    bool no_browser, quiet;
    uint64_t idle_limit; /* in nanoseconds; 0 for none */
};

extern const struct operation operation_web;

/* Returns only on failure, with a negative errno. */
int web_command(const struct request *request, struct error *error);
