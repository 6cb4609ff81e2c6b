/* Choosing the lines of context, and the separators, that go with each selected line. */
#pragma once

#include "tools/grep/text.h"

/* Set `printer` and `matcher`, and leave the rest zero. Failures land in the printer's status. */
struct context {
    struct printer *printer;
    struct matcher *matcher; /* NULL unless lines of context need their spans */
    struct buf spans;
    bool used; /* some file has had a selected line */

    struct context_place {
        bool printed; /* in this file */
        /* Where the line after the last printed one starts, and how many lines precede it. */
        uint64_t next, lines;
        uint64_t selected_end; /* where the line after the last selected one starts */
        uint64_t pending;      /* lines of trailing context still owed */
    } place;
};

void context_free(struct context *context);

/* Prints a selected line of the printer's file, and all that is due before it. */
void context_select(struct context *context, const struct line *line);

/* Prints the trailing context that is still due at the end of the printer's file. */
void context_end_file(struct context *context);
