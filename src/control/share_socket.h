/* The socket through which programs register their memory; see proto/share.h. */
#pragma once

#include <sys/types.h>

#include "device/foreign.h"
#include "proto/share.h"

struct door;
struct guest;

/* It opens only when it is first described. NULL without memory. */
struct door *door_create(struct device *device);

/* With no memory borrowed. Lets go of all that is registered. */
void door_destroy(struct door *door);

int door_describe(struct door *door, struct share_door *description);

/* Waits for any other borrower of that memory. NULL if it is not registered. */
struct guest *door_borrow(struct door *door, const struct share_token *token);
const struct device_foreign *guest_memory(const struct guest *guest);
void door_return(struct guest *guest);
