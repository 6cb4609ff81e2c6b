/* Puts together the paths to archive from the operands, the lists of -T and the directories of -C.
 */
#pragma once

#include "proto/request.h"

/* All zeros at first. */
struct archive_operands {
    bool null;     /* the names in lists end in NULs */
    bool verbatim; /* a list has no escapes and no options */

    /* Private. */
    struct buf steps;     /* the options -C and -T, in order */
    struct buf directory; /* where those so far have led: empty, or ending in a slash */
    struct buf text;      /* for each operand its path and then its name, each with a NUL */
    struct buf paths, names;
};

/* Takes the option 'C' or 'T', which counts from its place among the request's operands. */
int archive_operands_add_option(struct archive_operands *operands, struct request *request, int key,
                                const char *value, struct error *error);

/* Sets the request's paths and names. Its first operand is the output, and is left out. */
int archive_operands_finish(struct archive_operands *operands, struct request *request,
                            struct error *error);

void archive_operands_free(struct archive_operands *operands);
