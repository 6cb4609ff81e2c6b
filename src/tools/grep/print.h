/* grep's output, as GNU grep words it or as JSON. */
#pragma once

#include "tools/grep/options.h"
#include "tools/grep/text.h"

/* Set the first three fields, and leave the rest zero. */
struct printer {
    struct job *job;
    const struct grep_options *options;
    struct reader *reader;
    int status; /* the first failure, after which no more text is printed */

    const struct view_entry *entry; /* the file at hand */
    bool held_back; /* some of that file's text was not printed, because it is not valid UTF-8 */
};

/* The result for one whole file. */
struct grep_outcome {
    uint64_t selected;
    bool binary;
    int error; /* a negative errno */
};

/*
 * For each file: call grep_print_begin(), print its lines and separators, and call
 * grep_print_end().
 */
void grep_print_begin(struct printer *printer, const struct view_entry *entry);
void grep_print_separator(struct printer *printer);
void grep_print_end(struct printer *printer, struct grep_outcome outcome);

/* Returns false if the line, or the rest of its matches, was held back. */
bool grep_print_line(struct printer *printer, const struct line *line, bool selected);
