/* Prints the records of a selection: as GNU tar's listings and messages, or as JSON. */
#pragma once

#include "text/document.h"
#include "tools/extract/selection.h"

/* Set the fields before `is_open`, and the rest to zeros. */
struct listing {
    struct document *document; /* text goes to its `out` too; for JSON its outer object is open */
    bool json;
    uint32_t verbosity;

    /* Called after each record. `complaint` is a line for standard error, or NULL. */
    int (*printed)(void *context, const char *complaint);
    void *context;

    /* Private. */
    bool is_open;
    size_t width;
};

/* Fails with -EPROTO unless the bytes are whole records, with -ENOMEM, or as `printed` does. */
int listing_print(struct listing *listing, const struct buf *records);

/* Call it after the last record, before more is added to the document. */
void listing_end(struct listing *listing);
