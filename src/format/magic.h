/* Tells compressed streams by their first bytes. */
#pragma once

#include <stddef.h>

#define MAGIC_BYTES 10

/* The name of the format's own program, such as "gzip", or NULL if the bytes are not compressed. */
const char *magic_compressor(const char *bytes, size_t length);
