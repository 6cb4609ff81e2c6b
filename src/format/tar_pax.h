/* The records of pax headers: "LENGTH KEY=VALUE\n". For tar_reader.c. */
#pragma once

#include "format/member.h"

/* Checks the records, and ends each key and value with a NUL in place. */
bool pax_split(char *text, size_t length);

/* In split records: the last value of `key`, or NULL. */
const char *pax_find(const struct buf *records, const char *key);

/* What records say beside the member's own fields. */
struct pax_layout {
    uint64_t stored; /* bytes that follow the header */
    bool sparse;     /* they start with a map, and member.size is set */
};

/* Overrides fields from split records. Fails as tar_feed() does, and then names the `*key`. */
int pax_apply(const struct buf *records, struct member *member, struct pax_layout *layout,
              const char **key);
