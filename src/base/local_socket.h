/*
 * Abstract SOCK_SEQPACKET sockets whose messages may carry a descriptor. Functions return a
 * descriptor, a count or 0, or a negative errno.
 */
#pragma once

#include <sys/types.h>

int local_socket_listen(const char *name);
int local_socket_connect(const char *name);
int local_socket_peer(int socket, uid_t *uid);

/* Never waits. `fd` may be -1. */
int local_socket_send(int socket, const void *data, size_t length, int fd);

/*
 * Returns the message's length, also if that is over `room`. `*fd` becomes its one descriptor or
 * -1; with NULL, none is taken. With `seconds` below 0 it waits for ever.
 */
ssize_t local_socket_receive(int socket, void *data, size_t room, int *fd, int seconds);

/* Until a message arrives or the peer hangs up. */
void local_socket_await(int socket);
