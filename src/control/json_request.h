/* Requests in JSON, turned into the words of the command that does the same. */
#pragma once

#include "proto/request.h"

#define JSON_REQUEST_MIB 8

/* Finds where a request ends while its text is still arriving. All zeros at first. */
struct json_scanner {
    size_t at;
    unsigned depth;
    bool in_string, escaped;
};

/*
 * `text` is all that has come so far. Returns -EAGAIN if more is needed, and another negative errno
 * if the request is bad. Otherwise sets the operation and adds to `words` (see base/words.h).
 */
int json_request_parse(struct json_scanner *scanner, const struct buf *text,
                       const struct operation **operation, struct buf *words, struct error *error);
