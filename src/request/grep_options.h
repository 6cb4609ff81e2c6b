/* What grep's options ask for. */
#pragma once

#include "util/buf.h"

/* In rising order of precedence, but for the two lists, of which the later wins. */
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

struct grep_options {
    struct buf patterns; /* each followed by a newline */
    enum grep_report report;
    enum grep_names names;
    bool fixed, invert, text, line_numbers, byte_offsets;
};
