/* File names in messages, as coreutils writes them in a UTF-8 locale. */
#pragma once

#include "base/buf.h"

/*
 * Returns a form of `name` that a shell reads back, and that holds no control character and no bare
 * colon. That is `name` itself, or lies in `room`, which must be empty and which the caller frees.
 * Without memory it is "?".
 */
const char *quote_name(const char *name, struct buf *room);
