/* grep's output, as GNU grep words it or as JSON. */
#pragma once

#include "tools/grep/list.h"
#include "tools/grep/options.h"
#include "tools/grep/reader.h"

/* Set the first four fields, and leave the rest zero. */
struct printer {
    struct job *job;
    const struct grep_options *options;
    struct reader *reader;
    struct buf *out; /* the job's, or the text of a draft */
    int status;      /* the first failure, after which no more text is printed */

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

/* The output for some lines of one file, made before their turn. All zeros is empty. */
struct grep_draft {
    struct buf text;
    uint64_t selected; /* how many lines it stands for */
    bool held_back;
};

/* Whether the output for a line does not depend on the lines before it, as drafts require. */
bool grep_can_draft(const struct job *job);

/*
 * Drafts the output for those lines that are not `rejected`. All must have `text`. Returns false if
 * the output is too long for a draft, or memory is lacking. Any thread may call it.
 */
bool grep_print_draft(struct job *job, const struct view_entry *entry, const struct line *lines,
                      size_t count, struct grep_draft *draft);

void grep_print_drafted(struct printer *printer, const struct grep_draft *draft);
