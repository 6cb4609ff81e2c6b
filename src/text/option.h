/*
 * A command-line parser that follows getopt_long: clustered letters, options and operands in any
 * order, "--", long forms and their unique abbreviations. Unlike getopt it has no global state, so
 * the daemon's threads can use it.
 */
#pragma once

#include "base/buf.h"
#include "base/log.h"

enum {
    OPTION_OPERAND = 1,     /* the key of a word that is no option */
    OPTION_DIGITS = '0',    /* the key of -NUM, whose value starts with the digits */
    OPTION_LONG_ONLY = 256, /* keys from here on have no letter */
};

/* One option. A table of these ends with a zeroed entry. */
struct option_spec {
    int key;          /* its letter, or a number from OPTION_LONG_ONLY on */
    const char *name; /* NULL if it has no long form; then `help` must be NULL too */
    /*
     * The value's name in the help, in brackets if the value is optional. NULL if the option takes
     * none.
     */
    const char *value;
    const char *help; /* NULL to leave the option out of the help */
};

enum option_fault {
    OPTION_FINE,
    OPTION_UNKNOWN,
    OPTION_AMBIGUOUS,
    OPTION_LACKS_VALUE,
};

struct option_parser {
    const struct option_spec *specs;
    const char *next, *end; /* the words still to be read */
    const char *cluster;    /* letters left in the present word */
    bool only_operands;
    enum option_fault fault;
    char *const *arguments; /* replaces `next` and `end` after option_begin_argv() */
    const char *word;       /* the whole word that held the last option, for messages */
};

/*
 * `words` is a list as in words.h. It must outlive the parser and the values that the parser
 * returns.
 */
struct option_parser option_begin(const struct option_spec *specs, const struct buf *words);

/* Reads the arguments of main() instead. The values that the parser gives point into `argv`. */
struct option_parser option_begin_argv(const struct option_spec *specs, int argc,
                                       char *const argv[]);

/* Returns a key, 0 at the end, or -EINVAL. `*value` is the option's value or the operand, or "". */
int option_next(struct option_parser *parser, const char **value, struct error *error);

/* Adds a line of help for each option. */
void option_describe(const struct option_spec *specs, struct buf *out);
