/*
 * Unix sockets of type SOCK_SEQPACKET in the abstract namespace, whose messages may each carry one
 * descriptor. Functions return a descriptor, a count or 0 on success, and a negative errno on
 * failure.
 */
#pragma once

#include <sys/types.h>

int local_socket_listen(const char *name);
int local_socket_connect(const char *name);
int local_socket_peer(int socket, uid_t *uid);

/* Sends one message without blocking. `fd` is a descriptor to pass along, or -1. */
int local_socket_send(int socket, const void *data, size_t length, int fd);

/*
 * Receives one message, and returns its full length even if only `room` bytes fitted. `*fd` becomes
 * the descriptor that came with it, or -1; if `fd` is NULL, no descriptor is accepted. Gives
 * -ETIMEDOUT after `seconds`, or waits for ever if that is negative.
 */
ssize_t local_socket_receive(int socket, void *data, size_t room, int *fd, int seconds);

/* Blocks until a message arrives or the peer hangs up. */
void local_socket_await(int socket);
