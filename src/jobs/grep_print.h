/* grep's output, as GNU grep words it or as JSON. */
#pragma once

#include "jobs/grep_text.h"

/* For each file: begin, the pieces of its lines, and end. */
void grep_print_begin(struct job *job, const struct view_entry *entry);
void grep_print_piece(struct job *job, const struct view_entry *entry, const struct piece *piece);
void grep_print_end(struct job *job, const struct window_part *part,
                    const struct scan_result *result);
