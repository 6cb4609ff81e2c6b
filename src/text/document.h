/*
 * A streaming JSON writer. It remembers which objects, arrays and strings are open, so that a job
 * that fails halfway can still leave a well-formed document. Pass NULL as `key` inside an array and
 * for the outermost value.
 */
#pragma once

#include "base/buf.h"

#define DOCUMENT_DEPTH 8

/* Set `out` and leave the rest zero. */
struct document {
    struct buf *out;
    unsigned depth;
    char closers[DOCUMENT_DEPTH];
    bool needs_comma;
};

void document_open_object(struct document *document, const char *key);
void document_open_array(struct document *document, const char *key);

/* Opens a string value. Add its contents to `out` with json_add_escaped(), and then close it. */
void document_open_string(struct document *document, const char *key);

/* Closes the innermost open value. Closing the outermost one also ends the line. */
void document_close(struct document *document);

/* Closes values until only `depth` of them are open. */
void document_close_to(struct document *document, unsigned depth);

void document_string(struct document *document, const char *key, const char *value);
void document_number(struct document *document, const char *key, uint64_t value);
void document_bool(struct document *document, const char *key, bool value);
