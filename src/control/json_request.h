/* Translates a request in JSON into the arguments of the equivalent vramctl command. */
#pragma once

#include "proto/request.h"

#define JSON_REQUEST_MIB 8

/* The state of the search for a request's end, while its text arrives. It starts as all zeros. */
struct json_scanner {
    size_t at;
    unsigned depth;
    bool in_string, escaped;
};

/*
 * `text` is all that has come so far. Returns -EAGAIN if more is needed, and another negative errno
 * if the request is bad. Otherwise sets the operation and adds to `words` (see text/words.h).
 */
int json_request_parse(struct json_scanner *scanner, const struct buf *text,
                       const struct operation **operation, struct buf *words, struct error *error);
