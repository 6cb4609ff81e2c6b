/* The syntax of grep, which follows GNU grep's. */
#include <errno.h>

#include "request/operations.h"

static const struct option_spec options[] = {
    {'F', "fixed-strings", NULL, "patterns are plain strings"},
    {'e', "regexp", "PATTERN", "look for this; may be repeated"},
    {'v', "invert-match", NULL, "select the lines that do not match"},
    {'c', "count", NULL, "print the number of selected lines of each file"},
    {'l', "files-with-matches", NULL, "print the names of files with a selected line"},
    {'L', "files-without-match", NULL, "print the names of the other files"},
    {'q', "quiet", NULL, "print nothing, and stop at the first selected line"},
    {'q', "silent", NULL, NULL},
    {'s', "no-messages", NULL, "say nothing of files that cannot be read"},
    {'n', "line-number", NULL, "start each line with its number"},
    {'b', "byte-offset", NULL, "start each line with its offset"},
    {'H', "with-filename", NULL, "start each line with the file's name"},
    {'h', "no-filename", NULL, "leave the name out"},
    {'r', "recursive", NULL, "search all files under each directory"},
    {'a', "text", NULL, "treat a file with NUL bytes as text"},
    COMMON_OPTIONS,
};

static void add_pattern(struct grep_options *grep, const char *pattern)
{
    buf_add_string(&grep->patterns, pattern);
    buf_add_char(&grep->patterns, '\n');
}

static void choose_report(struct grep_options *grep, enum grep_report report)
{
    if (report > grep->report ||
        (report == GREP_REPORT_MATCHING && grep->report == GREP_REPORT_OTHERS))
        grep->report = report;
}

static int apply(struct request *request, int key, const char *value, struct error *error)
{
    struct grep_options *grep = &request->grep;
    switch (key) {
    case 'F':
        grep->fixed = true;
        break;
    case 'e':
        add_pattern(grep, value);
        break;
    case 'v':
        grep->invert = true;
        break;
    case 'c':
        choose_report(grep, GREP_REPORT_COUNT);
        break;
    case 'l':
        choose_report(grep, GREP_REPORT_MATCHING);
        break;
    case 'L':
        choose_report(grep, GREP_REPORT_OTHERS);
        break;
    case 'q':
        choose_report(grep, GREP_REPORT_NOTHING);
        break;
    case 's':
        request->silent = true;
        break;
    case 'n':
        grep->line_numbers = true;
        break;
    case 'b':
        grep->byte_offsets = true;
        break;
    case 'H':
        grep->names = GREP_NAMES_ALWAYS;
        break;
    case 'h':
        grep->names = GREP_NAMES_NEVER;
        break;
    case 'r':
        request->recursive = true;
        break;
    case 'a':
        grep->text = true;
        break;
    default:
        break;
    }
    return grep->patterns.failed ? error_no_memory(error) : 0;
}

static int finish(struct request *request, struct error *error)
{
    static const char *here[] = {"."};
    if (!request->grep.patterns.length) {
        if (!request->path_count)
            return error_set(error, -EINVAL, "no pattern was given");
        add_pattern(&request->grep, *request->paths++);
        request->path_count--;
    }
    if (!request->path_count && request->recursive) {
        request->paths = here;
        request->path_count = 1;
        request->implied_path = true;
    }
    return request->grep.patterns.failed ? error_no_memory(error) : 0;
}

const struct operation operation_grep = {
    .id = OPERATION_GREP,
    .name = "grep",
    .json_name = "search",
    .synopsis = "[OPTION]... PATTERN PATH...",
    .summary = "print the lines that hold a string, as GNU grep does",
    .options = options,
    .command_file = true,
    .failure_status = 2,
    .apply = apply,
    .finish = finish,
};
