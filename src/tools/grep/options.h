/* What grep's options ask for. */
#pragma once

#include "base/buf.h"
#include "proto/request.h"
#include "tools/grep/options_colors.h"

/* The options that have no letter. */
enum grep_key {
    GREP_KEY_NO_IGNORE_CASE = OPTION_HELP + 1,
    GREP_KEY_BINARY_FILES,
    GREP_KEY_INCLUDE,
    GREP_KEY_EXCLUDE,
    GREP_KEY_EXCLUDE_FROM,
    GREP_KEY_EXCLUDE_DIR,
    GREP_KEY_GROUP_SEPARATOR,
    GREP_KEY_NO_GROUP_SEPARATOR,
    GREP_KEY_COLOR,
    GREP_KEY_LOCALE,
    GREP_KEY_TERMINAL,
    GREP_KEY_PALETTE,
    GREP_KEY_MATCH_COLOR,
    GREP_KEY_LINE_BUFFERED,
    GREP_KEY_LABEL,
    GREP_KEY_DECOMPRESS,
    GREP_KEY_ERROR_TERMINAL,
};

/*
 * What to print: lines, -c, -l, -L or -q. Of several options the higher value wins, except that
 * between -l and -L the later option does.
 */
enum grep_report {
    GREP_REPORT_LINES,
    GREP_REPORT_COUNT,
    GREP_REPORT_MATCHING,
    GREP_REPORT_OTHERS,
    GREP_REPORT_NOTHING,
};

enum grep_names {
    GREP_NAMES_IF_SEVERAL,
    GREP_NAMES_ALWAYS,
    GREP_NAMES_NEVER,
};

/* What becomes of a file that is not text. */
enum grep_binary {
    GREP_BINARY_NOTIFY,
    GREP_BINARY_AS_TEXT,
    GREP_BINARY_NO_MATCH,
};

enum grep_coloring {
    GREP_COLOR_NEVER,
    GREP_COLOR_ALWAYS,
    GREP_COLOR_ON_TERMINAL,
};

struct grep_number {
    bool given;
    uint64_t value;
};

/* The first letter of each item of `globs`. */
enum grep_glob {
    GREP_GLOB_INCLUDE = 'i',
    GREP_GLOB_EXCLUDE = 'x',
    GREP_GLOB_EXCLUDE_DIR = 'd',
};

/*
 * The limit on all globs together. Writers to the volume wait while names are matched against them.
 */
#define GREP_GLOBS_KIB 64

#define GREP_EXIT_NOTHING_FOUND 1

/* Strings point into the request's words. */
struct grep_options {
    struct buf patterns; /* at least one; each is followed by a newline */
    struct buf warnings; /* lines for standard error */
    int syntax;          /* 'G', 'E', 'F' or 'P'; 0 means 'G' */
    bool invert, ignore_case, words, whole_lines;
    bool utf8;     /* if false, the C locale */
    char line_end; /* of input and output */
    enum grep_binary binary;
    uint64_t max_count;

    struct buf globs; /* in order; each is an enum grep_glob, a pattern and a NUL */
    bool skip_directories, skip_devices;
    bool decompress;
    bool error_terminal; /* standard error is a terminal, so someone is there to read hints */
    bool host_only;      /* no daemon can serve these options; see operation_grep_on_host */
    const char *label;   /* the name of standard input, or NULL */

    enum grep_report report;
    enum grep_names names;
    bool line_numbers, byte_offsets, only_matching, null_after_names;
    uint64_t before, after;
    const char *group_separator; /* NULL for none */
    bool colored;
    struct grep_colors colors; /* all empty unless `colored` */

    /* What the fields above are worked out from, after the last option. */
    struct {
        bool patterns, null_data, no_separator, terminal, initial_tab;
        struct grep_number max_count, before, after, context;
        enum grep_coloring coloring;
        const char *locale, *palette, *match_color;
    } given;
};

extern const struct operation operation_grep;

/*
 * The same syntax, for a program that has the system's grep at hand. It also accepts standard
 * input, whose path is "-", and the options and locales that set `host_only`.
 */
extern const struct operation operation_grep_on_host;

static inline struct grep_options *grep_options(const struct request *request)
{
    return request->options;
}

/* GNU grep reads neither patterns nor files when it is plain that no line can be selected. */
bool grep_is_pointless(const struct request *request);

bool grep_locale_is_utf8(const char *name);
