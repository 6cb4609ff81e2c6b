/* Where vramctl puts a daemon's answer. */
#pragma once

#include "cmd/vramctl/output.h"
#include "lib/call.h"

/* To standard output, standard error and `output`, with a progress bar. */
struct listener printing_listener(struct output *output);

struct collected_answer {
    struct buf output, messages;
};

/* Adds it to `answer`, and prints nothing. */
struct listener collecting_listener(struct collected_answer *answer);
