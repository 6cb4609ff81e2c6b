/* How GNU tar matches, prints and reads the names of members, whatever the archive's format. */
#pragma once

#include "base/buf.h"
#include "base/log.h"

/* The limit on one request's patterns together, since every name is matched against each. */
#define TAR_PATTERNS_KIB 256

/* Whether the glob matches the name, or a directory above it. A wildcard matches a slash too. */
bool tar_name_matches(const char *glob, const char *name);

/* Both add to a list of exclusions, which starts empty, and fail with -EINVAL or -ENOMEM. */
int tar_exclusions_add(struct buf *exclusions, const char *glob, struct error *error);

/* `text` has a glob on each line, and is overwritten. `file` is its name, for messages. */
int tar_exclusions_add_lines(struct buf *exclusions, struct buf *text, const char *file,
                             struct error *error);

/* Whether a glob matches from the start of any part of `name`, which must not end in a slash. */
bool tar_exclusions_match(const struct buf *exclusions, const char *name);

/* The length of `name` without the slashes at its end. The name "/" keeps its slash. */
size_t tar_name_length(const char *name);

/* Returns what follows the first `count` parts of the name, or NULL if nothing does. */
const char *tar_name_strip(const char *name, uint64_t count);

/* Adds the name with C's escapes for backslashes, control characters and what is not UTF-8. */
void tar_name_escape(struct buf *out, const char *name);

/* Undoes that in place. A backslash that starts no escape stays. */
void tar_name_unescape(char *name);
