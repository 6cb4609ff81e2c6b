/* The listeners (see lib/call.h) with which vramctl takes a daemon's answer. */
#pragma once

#include "cmd/vramctl/output.h"
#include "lib/call.h"

/* Writes the answer to standard output, standard error and `output`, and shows a progress bar. */
struct listener printing_listener(struct output *output);

/* Writes an answer of vramctl's own to standard output. Fails with -ENOMEM if `text` has failed. */
int print_answer(const struct buf *text, struct error *error);

struct collected_answer {
    struct buf output, messages;
};

/* Adds the answer to `answer`, whose buffers the caller frees, and prints nothing. */
struct listener collecting_listener(struct collected_answer *answer);
