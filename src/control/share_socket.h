/* The socket through which programs register their memory; see proto/share.h. */
#pragma once

#include <sys/types.h>

#include "device/foreign.h"
#include "proto/share.h"

struct share_socket;
struct registration;

/* The socket starts to listen at the first share_socket_describe(). Returns NULL without memory. */
struct share_socket *share_socket_create(struct device *device);

/* Closes all connections and releases their memory. No registration may still be borrowed. */
void share_socket_destroy(struct share_socket *share_socket);

/* Gives the address and secret that a client needs to connect. Returns 0 or a negative errno. */
int share_socket_describe(struct share_socket *share_socket, struct share_address *description);

/*
 * For SHARE_CONNECT: takes descriptor `fd` of that process as a new connection. A thread of the
 * process must be waiting for the reply, so that its ID cannot be reused meanwhile.
 */
int share_socket_take_connection(struct share_socket *share_socket, uid_t uid, pid_t process,
                                 int fd);

/*
 * Takes exclusive use of the token's memory until share_socket_return(), first waiting for any
 * other borrower. Returns NULL if the token is not registered.
 */
struct registration *share_socket_borrow(struct share_socket *share_socket,
                                         const struct share_token *token);
const struct device_foreign *registration_memory(const struct registration *registration);
void share_socket_return(struct registration *registration);
