/* What grep's options ask for. */
#pragma once

#include "base/buf.h"
#include "proto/request.h"
#include "tools/grep/options_colors.h"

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
    int syntax;          /* 'G', 'E' or 'F'; 0 means 'G' */
    bool invert, ignore_case, words, whole_lines;
    bool utf8;     /* if false, the C locale */
    char line_end; /* of input and output */
    enum grep_binary binary;
    uint64_t max_count;

    struct buf globs; /* in order; each is an enum grep_glob, a pattern and a NUL */
    bool skip_directories, skip_devices;

    enum grep_report report;
    enum grep_names names;
    bool line_numbers, byte_offsets, only_matching, null_after_names;
    uint64_t before, after;
    const char *group_separator; /* NULL for none */
    bool colored;
    struct grep_colors colors; /* all empty unless `colored` */

    /* What the fields above are worked out from, after the last option. */
    struct {
        bool patterns, null_data, no_separator, terminal;
        struct grep_number max_count, before, after, context;
        enum grep_coloring coloring;
        const char *locale, *palette, *match_color;
    } given;
};

extern const struct operation operation_grep;

static inline struct grep_options *grep_options(const struct request *request)
{
    return request->options;
}

/* GNU grep reads neither patterns nor files when it is plain that no line can be selected. */
bool grep_is_pointless(const struct request *request);
