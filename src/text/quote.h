/* File names in messages, as coreutils writes them in a UTF-8 locale. */
#pragma once

#include "base/buf.h"

/*
 * Returns `name` quoted so that a shell would read it back, with no control character and no
 * unquoted colon. The result is either `name` itself or stored in `room`, which must be empty and
 * which the caller frees. Returns "?" if memory runs out.
 */
const char *quote_name(const char *name, struct buf *room);

/* Gives '?' for a control character, so that another user's text cannot steer a terminal. */
static inline char quote_hide_control(char byte)
{
    return (char)((unsigned char)byte < ' ' || byte == '\x7f' ? '?' : byte);
}
