/*
 * Parses the JSON text of a request, which may arrive in pieces. As in text/json.h, the escape
 * \udcXX stands for the byte XX of a name that is not UTF-8.
 */
#pragma once

#include <jansson.h>

#include "control/json_request.h"

/* As json_request_parse(), but gives the object, which the caller must json_decref(). */
int json_text_parse(struct json_scanner *scanner, const struct buf *text, json_t **object,
                    struct error *error);

/* Appends the bytes that a string from json_text_parse() stands for. None of them is a NUL. */
void json_text_add_bytes(struct buf *out, const json_t *string);
