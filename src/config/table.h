/* The table of options, from which this folder parses, records and describes them. */
#pragma once

#include "config/options.h"

struct option_row {
    /* How the option is written. It has at least one of the first three. */
    const char *name;      /* -o NAME, also in fstab */
    const char *long_name; /* --LONG_NAME */
    char letter;
    const char *opposite; /* -o OPPOSITE, which clears `flag` */
    const char *value;    /* what the help calls its value; NULL if it takes none */
    bool path;            /* the value is a path on the host; the option then needs a `long_name` */

    /* What it does. With none of these it is accepted and ignored. */
    int (*parse)(struct options *options, const char *value, struct error *error);
    size_t flag; /* FLAG(field): the bool in struct options that it sets */
    void (*set)(struct options *options);
    enum action action; /* what to do in place of mounting */

    /* How --help lists it. With none of these it is left out of the lists. */
    const char *help;
    const char *mount_help; /* for the -o form, if "as --LONG_NAME" does not say enough */
    bool standard;          /* it is only named, since mount(8) or fuse(8) describes it */
};

/* The most rows that the table may have. */
#define OPTION_ROWS_MAX 64

extern const struct option_row option_rows[];
extern const struct option_row *const option_rows_end;

/* `on` is false if the option was written as its opposite. */
int option_row_apply(struct options *options, const struct option_row *row, bool on,
                     const char *value, struct error *error);
