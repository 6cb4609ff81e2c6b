/*
 * Splits command lines into words. A list of words is a buffer in which each word is followed by a
 * NUL.
 */
#pragma once

#include "base/buf.h"
#include "base/log.h"

/* How a line ended. */
enum words_end {
    WORDS_AFTER_WORD,
    WORDS_IN_WORD,  /* more text would lengthen the last word */
    WORDS_IN_QUOTE, /* as WORDS_IN_WORD, and a quote or a backslash is still open */
};

/*
 * Splits one line, given without its newline, as a shell would, but expands nothing. A byte order
 * mark is skipped and a carriage return counts as a space. Returns an enum words_end, or a negative
 * errno.
 */
int words_split(const char *line, size_t length, struct buf *words, struct error *error);

void words_add(struct buf *words, const char *word);

/* Returns the words as arguments for exec, or NULL. The caller frees the array alone. */
char **words_to_arguments(const struct buf *words);
