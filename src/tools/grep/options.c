/* The syntax of grep, which follows GNU grep's. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "text/quote.h"
#include "text/text_file.h"
#include "text/utf8.h"
#include "tools/grep/options.h"

static const struct option_spec options[] = {
    {'G', "basic-regexp", NULL, "patterns are basic regular expressions; the default"},
    {'E', "extended-regexp", NULL, "patterns are extended regular expressions"},
    {'F', "fixed-strings", NULL, "patterns are plain strings"},
    {'F', "fixed-regexp", NULL, NULL},
    {'P', "perl-regexp", NULL, "patterns are Perl-compatible regular expressions"},
    {'e', "regexp", "PATTERN", "look for this; may be repeated"},
    {'f', "file", "FILE", "look for each line of this file"},
    {'i', "ignore-case", NULL, "let upper and lower case match each other"},
    {'y', NULL, NULL, NULL},
    {GREP_KEY_NO_IGNORE_CASE, "no-ignore-case", NULL, "undo -i"},
    {'w', "word-regexp", NULL, "match only whole words"},
    {'x', "line-regexp", NULL, "match only whole lines"},
    {'v', "invert-match", NULL, "select the lines that do not match"},
    {'z', "null-data", NULL, "lines end in a NUL, not a newline"},
    {GREP_KEY_LOCALE, "locale", "NAME", "C, POSIX or a UTF-8 locale"},

    {'c', "count", NULL, "print the number of selected lines of each file"},
    {'l', "files-with-matches", NULL, "print the names of files with a selected line"},
    {'L', "files-without-match", NULL, "print the names of the other files"},
    {'q', "quiet", NULL, "print nothing, and stop at the first selected line"},
    {'q', "silent", NULL, NULL},
    {'m', "max-count", "NUM", "leave a file after this many selected lines"},
    {'o', "only-matching", NULL, "print each match on a line of its own"},
    {'s', "no-messages", NULL, "say nothing of files that cannot be read"},
    {'n', "line-number", NULL, "start each line with its number"},
    {'b', "byte-offset", NULL, "start each line with its offset"},
    {'H', "with-filename", NULL, "start each line with the file's name"},
    {'h', "no-filename", NULL, "leave the name out"},
    {'Z', "null", NULL, "print a NUL after each name"},
    {'A', "after-context", "NUM", "print this many lines after each selected line"},
    {'B', "before-context", "NUM", "print this many lines before it"},
    {'C', "context", "NUM", "both; -NUM is the same"},
    {OPTION_DIGITS, NULL, NULL, NULL},
    {GREP_KEY_GROUP_SEPARATOR, "group-separator", "TEXT",
     "print this between groups of lines, not --"},
    {GREP_KEY_NO_GROUP_SEPARATOR, "no-group-separator", NULL, "print nothing there"},
    {GREP_KEY_COLOR, "color", "[WHEN]", "mark matches: always, never or auto"},
    {GREP_KEY_COLOR, "colour", "[WHEN]", NULL},
    {GREP_KEY_TERMINAL, "tty", NULL, "output goes to a terminal, for --color=auto"},
    {GREP_KEY_PALETTE, "palette", "LIST", "the colours, written as in GREP_COLORS"},
    {GREP_KEY_MATCH_COLOR, "palette-match", "SGR", NULL},

    {'r', "recursive", NULL, "search all files under each directory"},
    {'R', "dereference-recursive", NULL, "the same, and follow all symlinks"},
    {'d', "directories", "ACTION", "read, recurse or skip"},
    {'D', "devices", "ACTION", "read or skip"},
    {GREP_KEY_INCLUDE, "include", "GLOB", "search only files with such a name"},
    {GREP_KEY_EXCLUDE, "exclude", "GLOB", "skip files with such a name"},
    {GREP_KEY_EXCLUDE_FROM, "exclude-from", "FILE", "the same, for each line of this file"},
    {GREP_KEY_EXCLUDE_DIR, "exclude-dir", "GLOB", "skip directories with such a name"},
    {GREP_KEY_BINARY_FILES, "binary-files", "TYPE", "binary, text or without-match"},
    {'a', "text", NULL, "treat binary files as text"},
    {'I', NULL, NULL, NULL},
    {GREP_KEY_DECOMPRESS, "decompress", NULL, "search inside gzip, zstd, lz4, xz and bzip2 files"},
    {GREP_KEY_ERROR_TERMINAL, "stderr-tty", NULL, NULL},

    {'U', "binary", NULL, NULL},
    {GREP_KEY_LINE_BUFFERED, "line-buffered", NULL, NULL},
    {GREP_KEY_LABEL, "label", "LABEL", NULL},
    {'T', "initial-tab", NULL, NULL},
    COMMON_OPTIONS,
};

static void grep_options_free(void *contents)
{
    struct grep_options *grep = contents;
    buf_free(&grep->patterns);
    buf_free(&grep->warnings);
    buf_free(&grep->globs);
}

/* Patterns and globs */

static void add_pattern(struct grep_options *grep, const char *pattern)
{
    buf_add_string(&grep->patterns, pattern);
    buf_add_char(&grep->patterns, '\n');
    grep->given.patterns = true;
}

static void warn_of_file(struct grep_options *grep, const char *path, const char *text)
{
    struct buf room = {0};
    buf_printf(&grep->warnings, "warning: %s: %s\n", quote_name(path, &room), text);
    buf_free(&room);
}

/*
 * Warns of UTF-16 or a byte order mark. GNU grep takes those literally, and silently matches
 * nothing.
 */
static void check_encoding(struct grep_options *grep, const char *path, const char *text,
                           size_t length)
{
    if (text_is_utf16(text, length))
        warn_of_file(grep, path, "the file seems to be in UTF-16; " TEXT_UTF16_ADVICE);
    else if (utf8_bom_length(text, length))
        warn_of_file(grep, path,
                     "a byte order mark is part of the first pattern; dos2unix removes it");
}

static void check_line_ends(struct grep_options *grep, const char *path, const char *text,
                            size_t length)
{
    size_t line = text_is_utf16(text, length) ? 0 : text_first_carriage_return(text, length);
    char warning[128];
    snprintf(warning, sizeof warning,
             "a carriage return is part of the pattern in line %zu; %s makes plain line ends", line,
             memchr(text, '\n', length) ? "dos2unix" : "mac2unix");
    if (line)
        warn_of_file(grep, path, warning);
}

static int load_patterns(struct request *request, const char *path, struct error *error)
{
    struct buf *patterns = &grep_options(request)->patterns;
    size_t start = patterns->length;
    int status = request_load(request, path, patterns, error);
    check_encoding(grep_options(request), path, buf_string(patterns) + start,
                   patterns->length - start);
    check_line_ends(grep_options(request), path, buf_string(patterns) + start,
                    patterns->length - start);
    if (patterns->length && patterns->data[patterns->length - 1] != '\n')
        buf_add_char(patterns, '\n');
    grep_options(request)->given.patterns = true;
    return status;
}

static int add_glob(struct grep_options *grep, enum grep_glob kind, const char *glob, size_t length,
                    struct error *error)
{
    while (kind == GREP_GLOB_EXCLUDE_DIR && length > 1 && glob[length - 1] == '/')
        length--;
    if (grep->globs.length + length + 2 > GREP_GLOBS_KIB * KIB)
        return error_set(error, -EINVAL, "the globs to include and exclude may take %d KiB in all",
                         GREP_GLOBS_KIB);
    buf_add_char(&grep->globs, (char)kind);
    buf_add(&grep->globs, glob, strnlen(glob, length));
    buf_add_char(&grep->globs, '\0');
    return 0;
}

/* Blanks at the end of a line do not count, nor do empty lines. */
static int load_globs(struct request *request, const char *path, struct error *error)
{
    struct buf text = {0};
    int status = request_load(request, path, &text, error);
    check_encoding(grep_options(request), path, buf_string(&text), text.length);
    for (size_t start = 0, end = 0; !status && start < text.length; start = ++end) {
        while (end < text.length && text.data[end] != '\n')
            end++;
        size_t length = end - start;
        while (length && isspace((unsigned char)text.data[start + length - 1]))
            length--;
        if (length)
            status = add_glob(grep_options(request), GREP_GLOB_EXCLUDE, text.data + start, length,
                              error);
    }
    buf_free(&text);
    return status;
}

/* Values */

/* A number that is too large becomes the largest. Returns false if `text` is no number. */
static bool read_number(const char *text, long long *number)
{
    char *end;
    *number = strtoll(text, &end, 10);
    return end != text && !*end;
}

static int set_context(struct grep_number *context, const char *text, struct error *error)
{
    long long number;
    if (!read_number(text, &number) || number < 0)
        return error_set(error, -EINVAL, "%.99s: invalid context length argument", text);
    *context = (struct grep_number){true, (uint64_t)number};
    return 0;
}

static int set_max_count(struct grep_options *grep, const char *text, struct error *error)
{
    long long number;
    if (!read_number(text, &number))
        return error_set(error, -EINVAL, "invalid max count");
    grep->given.max_count = (struct grep_number){number >= 0, (uint64_t)number};
    return 0;
}

static int set_binary(struct grep_options *grep, const char *type, struct error *error)
{
    static const char *const types[] = {"binary", "text", "without-match"};
    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        if (!strcmp(type, types[i])) {
            grep->binary = (enum grep_binary)i;
            return 0;
        }
    }
    return error_set(error, -EINVAL, "unknown binary-files type");
}

static int set_coloring(struct grep_options *grep, const char *when, struct error *error)
{
    static const char *const names[][3] = {
        [GREP_COLOR_NEVER] = {"never", "no", "none"},
        [GREP_COLOR_ALWAYS] = {"always", "yes", "force"},
        [GREP_COLOR_ON_TERMINAL] = {"auto", "tty", "if-tty"},
    };
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        for (size_t j = 0; j < ARRAY_LEN(names[i]); j++) {
            if (!strcasecmp(*when ? when : "auto", names[i][j])) {
                grep->given.coloring = (enum grep_coloring)i;
                return 0;
            }
        }
    }
    return error_set(error, -EINVAL, "--color takes always, never or auto, not '%.99s'", when);
}

static int set_directories(struct request *request, const char *action, struct error *error)
{
    size_t length = strlen(action);
    bool read = !strncmp(action, "read", length);
    request->recursive = !strncmp(action, "recurse", length);
    grep_options(request)->skip_directories = !strncmp(action, "skip", length);
    if (read + request->recursive + grep_options(request)->skip_directories == 1)
        return 0;
    return error_set(error, -EINVAL, "--directories takes read, recurse or skip, not '%.99s'",
                     action);
}

static int set_devices(struct grep_options *grep, const char *action, struct error *error)
{
    grep->skip_devices = !strcmp(action, "skip");
    if (grep->skip_devices || !strcmp(action, "read"))
        return 0;
    return error_set(error, -EINVAL, "unknown devices method");
}

static int set_syntax(struct grep_options *grep, int letter, struct error *error)
{
    if (grep->syntax && grep->syntax != letter)
        return error_set(error, -EINVAL, "conflicting matchers specified");
    grep->syntax = letter;
    return 0;
}

static void choose_report(struct grep_options *grep, enum grep_report report)
{
    if (report > grep->report ||
        (report == GREP_REPORT_MATCHING && grep->report == GREP_REPORT_OTHERS))
        grep->report = report;
}

/* Options */

/* Returns the flag that the option sets, if that is all it does, or else NULL. */
static bool *flag_of(struct request *request, int key)
{
    struct grep_options *grep = grep_options(request);
    const struct {
        int key;
        bool *flag;
    } flags[] = {
        {'i', &grep->ignore_case},
        {'y', &grep->ignore_case},
        {'w', &grep->words},
        {'x', &grep->whole_lines},
        {'v', &grep->invert},
        {'z', &grep->given.null_data},
        {'o', &grep->only_matching},
        {'s', &request->silent},
        {'n', &grep->line_numbers},
        {'b', &grep->byte_offsets},
        {'Z', &grep->null_after_names},
        {'T', &grep->given.initial_tab},
        {GREP_KEY_DECOMPRESS, &grep->decompress},
        {GREP_KEY_ERROR_TERMINAL, &grep->error_terminal},
        {GREP_KEY_TERMINAL, &grep->given.terminal},
        {GREP_KEY_NO_GROUP_SEPARATOR, &grep->given.no_separator},
    };
    for (size_t i = 0; i < ARRAY_LEN(flags); i++)
        if (flags[i].key == key)
            return flags[i].flag;
    return NULL;
}

/* The options that cannot fail. */
static void apply_plain(struct grep_options *grep, int key, const char *value)
{
    switch (key) {
    case 'e':
        add_pattern(grep, value);
        break;
    case GREP_KEY_NO_IGNORE_CASE:
        grep->ignore_case = false;
        break;
    case 'c':
        choose_report(grep, GREP_REPORT_COUNT);
        break;
    case 'l':
    case 'L':
        choose_report(grep, key == 'l' ? GREP_REPORT_MATCHING : GREP_REPORT_OTHERS);
        break;
    case 'q':
        choose_report(grep, GREP_REPORT_NOTHING);
        break;
    case 'H':
    case 'h':
        grep->names = key == 'H' ? GREP_NAMES_ALWAYS : GREP_NAMES_NEVER;
        break;
    case 'a':
    case 'I':
        grep->binary = key == 'a' ? GREP_BINARY_AS_TEXT : GREP_BINARY_NO_MATCH;
        break;
    case OPTION_DIGITS:
        grep->given.context = (struct grep_number){true, strtoull(value, NULL, 10)};
        break;
    case GREP_KEY_GROUP_SEPARATOR:
        grep->group_separator = value;
        grep->given.no_separator = false;
        break;
    case GREP_KEY_LABEL:
        grep->label = value;
        break;
    case GREP_KEY_LOCALE:
        grep->given.locale = value;
        break;
    case GREP_KEY_PALETTE:
        grep->given.palette = value;
        break;
    case GREP_KEY_MATCH_COLOR:
        grep->given.match_color = value;
        break;
    default:
        break;
    }
}

static int apply(struct request *request, int key, const char *value, struct error *error)
{
    struct grep_options *grep = grep_options(request);
    switch (key) {
    case 'G':
    case 'E':
    case 'F':
    case 'P':
        return set_syntax(grep, key, error);
    case 'f':
        return load_patterns(request, value, error);
    case 'm':
        return set_max_count(grep, value, error);
    case 'A':
        return set_context(&grep->given.after, value, error);
    case 'B':
        return set_context(&grep->given.before, value, error);
    case 'C':
        return set_context(&grep->given.context, value, error);
    case GREP_KEY_COLOR:
        return set_coloring(grep, value, error);
    case 'R':
        /* With -R, GNU grep also tries to read the special files that it finds. */
        request->follow = request->special_files = true;
        return set_directories(request, "recurse", error);
    case 'r':
    case 'd':
        return set_directories(request, key == 'r' ? "recurse" : value, error);
    case 'D':
        return set_devices(grep, value, error);
    case GREP_KEY_INCLUDE:
        return add_glob(grep, GREP_GLOB_INCLUDE, value, strlen(value), error);
    case GREP_KEY_EXCLUDE:
        return add_glob(grep, GREP_GLOB_EXCLUDE, value, strlen(value), error);
    case GREP_KEY_EXCLUDE_DIR:
        return add_glob(grep, GREP_GLOB_EXCLUDE_DIR, value, strlen(value), error);
    case GREP_KEY_EXCLUDE_FROM:
        return load_globs(request, value, error);
    case GREP_KEY_BINARY_FILES:
        return set_binary(grep, value, error);
    default:
        break;
    }
    bool *flag = flag_of(request, key);
    if (flag)
        *flag = true;
    else
        apply_plain(grep, key, value);
    return 0;
}

/* After the last option */

bool grep_locale_is_utf8(const char *name)
{
    return strcasestr(name, "UTF-8") || strcasestr(name, "UTF8");
}

/* Returns whether the daemon has the locale. */
static bool resolve_locale(struct grep_options *grep)
{
    const char *name = grep->given.locale;
    if (!name || !strcmp(name, "C") || !strcmp(name, "POSIX"))
        return true;
    grep->utf8 = grep_locale_is_utf8(name);
    return grep->utf8;
}

static void resolve_output(struct grep_options *grep)
{
    struct grep_number before = grep->given.before.given ? grep->given.before : grep->given.context;
    struct grep_number after = grep->given.after.given ? grep->given.after : grep->given.context;
    grep->before = before.value;
    grep->after = after.value;
    if (grep->given.no_separator || !(before.given || after.given))
        grep->group_separator = NULL;
    else if (!grep->group_separator)
        grep->group_separator = "--";
    grep->max_count = grep->given.max_count.given ? grep->given.max_count.value : UINT64_MAX;
    grep->line_end = grep->given.null_data ? '\0' : '\n';
    grep->colored = grep->given.coloring == GREP_COLOR_ALWAYS ||
                    (grep->given.coloring == GREP_COLOR_ON_TERMINAL && grep->given.terminal);
    if (grep->colored)
        grep->colors = grep_colors_parse(grep->given.palette, grep->given.match_color);
}

/*
 * Treats an empty list of patterns as the empty pattern, inverted. GNU grep does, and that shows in
 * its context and colours.
 */
static void match_nothing(struct grep_options *grep)
{
    add_pattern(grep, "");
    grep->invert = !grep->invert;
    grep->words = grep->whole_lines = false;
}

static int resolve_operands(struct request *request, struct error *error)
{
    static const char *here[] = {"."}, *standard_input[] = {"-"};
    if (!grep_options(request)->given.patterns) {
        if (!request->path_count)
            return error_set(error, -EINVAL, "no pattern was given");
        add_pattern(grep_options(request), *request->paths++);
        request->path_count--;
    }
    if (!grep_options(request)->patterns.length)
        match_nothing(grep_options(request));
    if (!request->path_count) {
        request->paths = request->recursive ? here : standard_input;
        request->path_count = 1;
        request->implied_path = request->recursive;
    }
    return 0;
}

static int finish_on_host(struct request *request, struct error *error)
{
    struct grep_options *grep = grep_options(request);
    grep->host_only = !resolve_locale(grep) || grep->given.initial_tab;
    int status = resolve_operands(request, error);
    resolve_output(grep);
    request->ends_at_success = grep->report == GREP_REPORT_NOTHING;
    return grep->patterns.failed || grep->warnings.failed || grep->globs.failed
               ? error_no_memory(error)
               : status;
}

static int finish(struct request *request, struct error *error)
{
    const struct grep_options *grep = grep_options(request);
    int status = finish_on_host(request, error);
    if (status)
        return status;
    if (grep->given.initial_tab)
        return error_set(error, -EINVAL, "lining up with tabs (-T) needs vramctl, without --json");
    if (grep->host_only)
        return error_set(error, -EINVAL,
                         "the locale '%.99s' is not supported; try --locale=C or --locale=C.UTF-8",
                         grep->given.locale);
    for (size_t i = 0; i < request->path_count; i++)
        if (!strcmp(request->paths[i], "-"))
            return error_set(error, -EINVAL,
                             "standard input is searched only by vramctl, without --json; give "
                             "the path of a file on a mount");
    return 0;
}

bool grep_is_pointless(const struct request *request)
{
    const struct grep_options *grep = grep_options(request);
    if (grep->report == GREP_REPORT_OTHERS || request->json)
        return false;
    if (!grep->max_count)
        return true;
    return grep->invert && !grep->words && !grep->whole_lines &&
           strspn(grep->patterns.data, "\n") == grep->patterns.length;
}

static const struct json_key json_keys[] = {
    {"pattern", .option = "regexp"},
    {"patterns", .option = "regexp"},
    {"paths", .list = true},
    {0},
};

const struct operation operation_grep = {
    .name = "grep",
    .json_name = "search",
    .json_keys = json_keys,
    .synopsis = "[OPTION]... PATTERN [PATH]...",
    .summary = "print the lines that match a pattern, as GNU grep does",
    .options = options,
    .command_file = true,
    .failure_status = 2,
    .options_bytes = sizeof(struct grep_options),
    .free_options = grep_options_free,
    .apply = apply,
    .finish = finish,
};

const struct operation operation_grep_on_host = {
    .name = "grep",
    .options = options,
    .failure_status = 2,
    .options_bytes = sizeof(struct grep_options),
    .free_options = grep_options_free,
    .apply = apply,
    .finish = finish_on_host,
};
