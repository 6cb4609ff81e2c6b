/*
 * Files that options name, such as grep's -f. vramctl reads them with the user's rights and
 * attaches them to the request, since the daemon opens no host path that a request names.
 */
#pragma once

#include "proto/protocol.h"

/* The loader reads any host file, or standard input for "-", and also adds it to `message`. */
struct request_loader attachments_loader(struct ctl_message *message);

/* Frees the attachments that the loader has added. */
void attachments_free(struct ctl_message *message);
