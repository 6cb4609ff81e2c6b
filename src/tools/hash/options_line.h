/* One line of a list of digests: "DIGEST  NAME", "DIGEST *NAME" or "TAG (NAME) = DIGEST". */
#pragma once

#include "tools/hash/options.h"

/* Points into the text of the line. */
struct hash_line {
    enum hash_algorithm algorithm; /* HASH_ALGORITHM_COUNT if the line names none */
    bool reversed;                 /* the digest's lowest byte comes first */
    char *digits;
    size_t digit_count;
    char *name;
};

/* `text` has no newline, and is modified. Returns false if the line is in none of the forms. */
bool hash_line_split(char *text, struct hash_line *line);
