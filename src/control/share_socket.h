/* The socket through which programs register their memory; see proto/share.h. */
#pragma once

#include <sys/types.h>

#include "device/foreign.h"
#include "proto/share.h"

struct share_socket;
struct registration;

/* It opens only when it is first described. NULL without memory. */
struct share_socket *share_socket_create(struct device *device);

/* With no memory borrowed. Lets go of all that is registered. */
void share_socket_destroy(struct share_socket *share_socket);

int share_socket_describe(struct share_socket *share_socket, struct share_address *description);

/* Waits for any other borrower of that memory. NULL if it is not registered. */
struct registration *share_socket_borrow(struct share_socket *share_socket,
                                         const struct share_token *token);
const struct device_foreign *registration_memory(const struct registration *registration);
void share_socket_return(struct registration *registration);
