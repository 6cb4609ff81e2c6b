/* The system's grep, which does the searches that no daemon can. */
#pragma once

#include "base/buf.h"
#include "base/log.h"

/*
 * Sets `path` to the program. The `grep` in PATH may be vramctl, or a script that runs it, so this
 * leaves a note in the environment which makes such a descendant take the next one.
 */
int system_grep_find(struct buf *path, struct error *error);

/*
 * For an option that GNU grep lacks, puts its effect, if any, into the environment, and returns 1.
 * Returns 0 for any other option, and -ENOMEM on failure.
 */
int system_grep_absorb(int key, const char *value);
