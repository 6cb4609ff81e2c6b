/* The socket for registering memory and holding GPU mappings; see proto/share.h. */
#pragma once

#include <sys/types.h>

#include "device/foreign.h"
#include "fs/gpu_mapping.h"
#include "proto/share.h"

struct share_socket;
struct registration;

/* The socket starts to listen at the first share_socket_describe(). Returns NULL without memory. */
struct share_socket *share_socket_create(struct fs *fs);

/*
 * Closes all connections and releases their memory, as the volume ends. No registration may still
 * be borrowed.
 */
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
 * Takes exclusive use of the token's registration until share_socket_return(), first waiting for
 * any other borrower. Returns NULL unless the token is of memory or, with `maps`, of a
 * SHARE_MAPPING that has no mapping yet.
 */
struct registration *share_socket_borrow(struct share_socket *share_socket,
                                         const struct share_token *token, bool maps);
const struct device_foreign *registration_memory(const struct registration *registration);

/* The mapping is released when the connection closes. */
void registration_set_mapping(struct registration *registration, struct gpu_mapping *mapping);
void share_socket_return(struct registration *registration);
