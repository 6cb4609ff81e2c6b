/* Reading the JSON of a request: in pieces, and with the \udcXX escapes of base/json.h. */
#pragma once

#include <jansson.h>

#include "control/json_request.h"

/* As json_request_parse(), but gives the object, which the caller must json_decref(). */
int json_text_parse(struct json_scanner *scanner, const struct buf *text, json_t **object,
                    struct error *error);

/* Adds the bytes that a string of that object stands for. None of them is a NUL. */
void json_text_add_bytes(struct buf *out, const json_t *string);
