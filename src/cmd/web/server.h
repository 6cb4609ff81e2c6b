/* The HTTP server. It lets a request reach its route only after checking who may have sent it. */
#pragma once

#include <stdint.h>

#include "base/log.h"

#define SECRET_LENGTH 32

struct server {
    char secret[SECRET_LENGTH + 1]; /* the first part of every path */
    uint16_t port;

    /* Private. */
    struct MHD_Daemon *daemon;
    _Atomic uint64_t last_use;
    _Atomic unsigned under_way;
};

/* Listens on the loopback address, at `server->port` or, if that is 0, at any free port. */
int server_start(struct server *server, struct error *error);

/* Nanoseconds for which no request has been under way. */
uint64_t server_idle_time(const struct server *server);

void server_stop(struct server *server);
