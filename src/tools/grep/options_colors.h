/* grep's colours, as the variables GREP_COLORS and GREP_COLOR set them. */
#pragma once

#include "base/base.h"

/* The parameters of a terminal's SGR sequence, such as "01;31". Empty for no colour. */
struct grep_color {
    const char *text;
    size_t length;
};

struct grep_colors {
    struct grep_color selected_match, context_match, selected_line, context_line;
    struct grep_color name, line_number, byte_offset, separator;
    bool reverse;           /* with -v, the two kinds of line swap colours */
    bool no_erase;          /* do not erase the rest of the terminal's line after each sequence */
    const char *deprecated; /* GREP_COLOR, if it has an effect */
};

/* Takes GREP_COLORS and GREP_COLOR, which may be NULL and must outlive the result. */
struct grep_colors grep_colors_parse(const char *palette, const char *match_color);
