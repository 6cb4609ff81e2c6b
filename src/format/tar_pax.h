/* Parses the records of pax extended headers, "LENGTH KEY=VALUE\n", for tar_reader.c. */
#pragma once

#include "format/member.h"

/* Ends each key and value with a NUL, in place. Returns false if a record is malformed. */
bool pax_split(char *text, size_t length);

/* Returns the last value of `key` in records that pax_split() has prepared, or NULL. */
const char *pax_find(const struct buf *records, const char *key);

/* How the member's data is stored, which records may also override. */
struct pax_layout {
    uint64_t stored; /* bytes that follow the header */
    bool sparse;     /* those bytes start with a sparse map, and member.size has been set */
};

/*
 * Applies records that pax_split() has prepared to the member and the layout. Fails as tar_feed()
 * does, and `*key` then names the bad record.
 */
int pax_apply(const struct buf *records, struct member *member, struct pax_layout *layout,
              const char **key);
