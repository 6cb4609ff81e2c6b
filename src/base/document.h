/*
 * Writes JSON as it goes, and remembers what is open, so that a job that fails halfway still leaves
 * a whole document. `key` is NULL inside an array and for the outermost value.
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

/* Its contents are added to `out` with json_add_escaped(). */
void document_open_string(struct document *document, const char *key);

/* Closing the outermost value also ends the line. */
void document_close(struct document *document);
void document_close_to(struct document *document, unsigned depth);

void document_string(struct document *document, const char *key, const char *value);
void document_number(struct document *document, const char *key, uint64_t value);
void document_bool(struct document *document, const char *key, bool value);
