/* The files that options name: vramctl reads them as the user, and sends them along. */
#pragma once

#include "proto/protocol.h"

/* Reads any host file, or standard input for "-", and also adds it to `message`. */
struct request_loader attachments_loader(struct ctl_message *message);

/* Frees what that loader has added. */
void attachments_free(struct ctl_message *message);
