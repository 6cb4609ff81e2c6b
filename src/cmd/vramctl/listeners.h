/* Where vramctl puts a daemon's answer. */
#pragma once

#include "cmd/vramctl/output.h"
#include "lib/call.h"

/* To standard output, standard error and `output`, with a progress bar. */
struct listener relay_to(struct output *output);

struct kept_answer {
    struct buf output, messages;
};

/* Adds it to `kept`, and prints nothing. */
struct listener relay_keep(struct kept_answer *kept);
