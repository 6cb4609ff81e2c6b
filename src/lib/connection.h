/* One connection to a daemon's share socket; see proto/share.h. */
#pragma once

#include <sys/types.h>

#include "proto/share.h"

/* Fails unless the descriptor is of a file on a volume. */
bool connection_find_address(int fd, struct share_address *address, struct error *reason);

struct connection {
    int socket; /* -1 if there is none */
    pid_t pid;
    ino_t socket_inode;
};

/*
 * Connects to the daemon that serves `file`, and makes the offer. `offered` is the descriptor that
 * goes with it, or -1. If that fails or is refused there is no socket, and the answer says why.
 */
struct connection connection_open(int file, const struct share_address *address,
                                  struct share_offer offer, int offered,
                                  struct share_answer *answer);

/*
 * Receives one answer and, unless `fd` is NULL, its descriptor or -1. Returns whether the answer is
 * a success.
 */
bool connection_receive(const struct connection *connection, struct share_answer *answer, int *fd);

/* Waits for the daemon to release what the connection stood for. It may have no socket. */
void connection_close(const struct connection *connection);
