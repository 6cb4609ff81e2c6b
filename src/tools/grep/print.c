#include "tools/grep/print.h"

#include <errno.h>
#include <string.h>

#include "text/json.h"
#include "text/utf8.h"

#define PIECE_BYTES (256 * KIB)
#define DRAFT_BYTES (128 * KIB)
#define LONGEST_CHARACTER 6 /* see character_length() */

/* The text of a line. `from` and `to` count from the line's start. */

/*
 * Gives the first bytes from `from` up to `to`, without cutting a character in two, and returns
 * how many. Returns 0 at the end and after a failure.
 */
static size_t next_piece(struct printer *printer, const struct line *line, uint64_t from,
                         uint64_t to, const char **data)
{
    size_t length = min_u64(to - from, PIECE_BYTES);
    if (!length || printer->status)
        return 0;
    if (line->text)
        *data = line->text + from;
    else if ((printer->status =
                  reader_get(printer->reader, line->file, line->start + from, length, data)))
        return 0;
    for (size_t back = 1; from + length < to && back < LONGEST_CHARACTER; back++)
        if ((uint8_t)(*data)[length - back] >= 0xc0)
            return length - back;
    return length;
}

/*
 * Returns the length of a valid non-ASCII character, or 0. GNU grep asks glibc, whose UTF-8 goes on
 * past Unicode to 31 bits.
 */
static size_t character_length(const uint8_t *bytes, size_t length)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000, 0x200000, 0x4000000};
    size_t count = 0;
    while (bytes[0] << count & 0x80)
        count++;
    if (count < 2 || count > LONGEST_CHARACTER || count > length)
        return 0;
    uint32_t code = bytes[0] & (0x7fU >> count);
    for (size_t i = 1; i < count; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    return code < smallest[count] || (code >= 0xd800 && code < 0xe000) ? 0 : count;
}

static bool is_well_encoded(const uint8_t *bytes, size_t length)
{
    for (size_t at = 0, step; at < length; at += step) {
        uint64_t word = UINT64_MAX;
        if (length - at >= sizeof word)
            memcpy(&word, bytes + at, sizeof word);
        if (!(word & 0x8080808080808080U))
            step = sizeof word;
        else if (!(step = bytes[at] < 0x80 ? 1 : character_length(bytes + at, length - at)))
            return false;
    }
    return true;
}

static bool may_print(struct printer *printer, const struct line *line, uint64_t from, uint64_t to)
{
    if (!printer->options->utf8 || printer->options->binary == GREP_BINARY_AS_TEXT ||
        (line->text && utf8_is_ascii(line->text + from, to - from)))
        return true;
    const char *data;
    for (size_t length; (length = next_piece(printer, line, from, to, &data)); from += length) {
        if (!is_well_encoded((const uint8_t *)data, length)) {
            printer->held_back = true;
            return false;
        }
    }
    return true;
}

static void flush_if_full(struct printer *printer)
{
    if (printer->status)
        return;
    if (printer->out == &printer->job->out)
        printer->status = job_flush_if_full(printer->job);
    else if (printer->out->length > DRAFT_BYTES)
        printer->status = -E2BIG;
}

/* buf_add(), with its usual case inline, since a line may be printed in a dozen tiny pieces. */
static inline void put(struct printer *printer, const char *data, size_t length)
{
    struct buf *out = printer->out;
    if (length >= out->capacity - out->length || out->failed) {
        buf_add(out, data, length);
        return;
    }
    char *added = out->data + out->length;
    out->length += length;
    added[length] = '\0';
    memcpy(added, data, length);
}

static inline void put_char(struct printer *printer, char byte)
{
    put(printer, &byte, 1);
}

/* Flushes only within a long text; the caller flushes after it. */
static void print_text(struct printer *printer, const struct line *line, uint64_t from, uint64_t to)
{
    struct job *job = printer->job;
    if (line->text && to - from <= PIECE_BYTES && !job->request.json) {
        if (from < to)
            put(printer, line->text + from, to - from);
        return;
    }
    const char *data;
    for (size_t length; (length = next_piece(printer, line, from, to, &data)); from += length) {
        if (job->request.json)
            json_add_escaped(printer->out, data, length);
        else
            put(printer, data, length);
        flush_if_full(printer);
    }
}

/* Colours and prefixes */

static void print_sequence(struct printer *printer, const char *parameters, size_t length)
{
    put(printer, "\33[", 2);
    if (length)
        put(printer, parameters, length);
    if (printer->options->colors.no_erase)
        put_char(printer, 'm');
    else
        put(printer, "m\33[K", 4);
}

static void start_color(struct printer *printer, struct grep_color color)
{
    if (color.length)
        print_sequence(printer, color.text, color.length);
}

static void end_color(struct printer *printer, struct grep_color color)
{
    if (color.length)
        print_sequence(printer, "", 0);
}

static void print_colored(struct printer *printer, struct grep_color color, const char *text)
{
    start_color(printer, color);
    put(printer, text, strlen(text));
    end_color(printer, color);
}

static void print_separator(struct printer *printer, char separator)
{
    start_color(printer, printer->options->colors.separator);
    put_char(printer, separator);
    end_color(printer, printer->options->colors.separator);
}

static void print_name_prefix(struct printer *printer, char separator)
{
    const struct grep_options *options = printer->options;
    struct job *job = printer->job;
    bool several = job->request.path_count > 1 || job->view->descended;
    if (options->names == GREP_NAMES_NEVER || (options->names == GREP_NAMES_IF_SEVERAL && !several))
        return;
    print_colored(printer, options->colors.name, printer->entry->name);
    if (options->null_after_names)
        put_char(printer, '\0');
    else
        print_separator(printer, separator);
}

static void print_number_prefix(struct printer *printer, struct grep_color color, uint64_t number,
                                char separator)
{
    start_color(printer, color);
    buf_add_number(printer->out, number);
    end_color(printer, color);
    print_separator(printer, separator);
}

/* Prints what goes before that range of the line, unless the range must be held back. */
static bool print_head(struct printer *printer, const struct line *line, uint64_t from, uint64_t to,
                       bool selected)
{
    const struct grep_options *options = printer->options;
    char separator = selected ? ':' : '-';
    if (!may_print(printer, line, from, to))
        return false;
    print_name_prefix(printer, separator);
    if (options->line_numbers)
        print_number_prefix(printer, options->colors.line_number, line->number, separator);
    if (options->byte_offsets)
        print_number_prefix(printer, options->colors.byte_offset, line->start + from, separator);
    return true;
}

/* Lines */

static void print_range(struct printer *printer, struct grep_color color, const struct line *line,
                        uint64_t from, uint64_t to)
{
    start_color(printer, color);
    print_text(printer, line, from, to);
    end_color(printer, color);
}

static struct grep_color match_color(const struct printer *printer, bool selected)
{
    const struct grep_colors *colors = &printer->options->colors;
    return selected ? colors->selected_match : colors->context_match;
}

static bool print_matches(struct printer *printer, const struct line *line, bool selected)
{
    for (size_t i = 0; i < line->span_count && !printer->status; i++) {
        struct match_span span = line->spans[i];
        if (!print_head(printer, line, span.start, span.end, selected))
            return false;
        print_range(printer, match_color(printer, selected), line, span.start, span.end);
        put_char(printer, printer->options->line_end);
        flush_if_full(printer);
    }
    return true;
}

/* A carriage return at the end is left without colour. */
static void print_tail(struct printer *printer, struct grep_color color, const struct line *line,
                       uint64_t from)
{
    uint64_t length = line->end - line->start, to = length;
    const char *last;
    if (color.length && from < to && next_piece(printer, line, to - 1, to, &last) && *last == '\r')
        to--;
    if (from < to)
        print_range(printer, color, line, from, to);
    print_text(printer, line, to, length);
}

static bool print_whole_line(struct printer *printer, const struct line *line, bool selected)
{
    const struct grep_options *options = printer->options;
    if (!print_head(printer, line, 0, line->end - line->start, selected))
        return false;
    bool swap = options->invert && options->colors.reverse;
    struct grep_color color =
        selected != swap ? options->colors.selected_line : options->colors.context_line;
    struct grep_color marked = match_color(printer, selected);
    uint64_t at = 0;
    for (size_t i = 0; marked.length && i < line->span_count && !printer->status; i++) {
        start_color(printer, color);
        print_text(printer, line, at, line->spans[i].start);
        at = line->spans[i].end;
        print_range(printer, marked, line, line->spans[i].start, at);
        flush_if_full(printer);
    }
    print_tail(printer, color, line, at);
    put_char(printer, options->line_end);
    return true;
}

static void print_json_line(struct printer *printer, const struct line *line, bool selected)
{
    struct document *document = &printer->job->document;
    unsigned depth = document->depth;
    document_open_object(document, NULL);
    document_number(document, "line", line->number);
    document_number(document, "offset", line->start);
    if (!selected)
        document_bool(document, "context", true);
    document_open_string(document, "text");
    print_text(printer, line, 0, line->end - line->start);
    document_close(document);
    if (line->span_count)
        document_open_array(document, "matches");
    for (size_t i = 0; i < line->span_count && !printer->status; i++) {
        document_open_object(document, NULL);
        document_number(document, "start", line->spans[i].start);
        document_number(document, "end", line->spans[i].end);
        document_close(document);
        flush_if_full(printer);
    }
    document_close_to(document, depth);
}

bool grep_print_line(struct printer *printer, const struct line *line, bool selected)
{
    bool printed = true;
    if (printer->status)
        return false;
    if (printer->job->request.json)
        print_json_line(printer, line, selected);
    else if (printer->options->only_matching)
        printed = print_matches(printer, line, selected);
    else
        printed = print_whole_line(printer, line, selected);
    flush_if_full(printer);
    return printed;
}

void grep_print_separator(struct printer *printer)
{
    const struct grep_options *options = printer->options;
    if (!options->group_separator || printer->job->request.json)
        return;
    print_colored(printer, options->colors.separator, options->group_separator);
    buf_add_char(&printer->job->out, '\n');
}

/* Drafts */

bool grep_can_draft(const struct job *job)
{
    const struct grep_options *options = grep_options(&job->request);
    return !job->request.json && !options->before && !options->after && !options->group_separator;
}

bool grep_print_draft(struct job *job, const struct view_entry *entry, const struct line *lines,
                      size_t count, struct grep_draft *draft)
{
    struct printer printer = {
        .job = job, .options = grep_options(&job->request), .out = &draft->text, .entry = entry};
    buf_truncate(&draft->text, 0);
    draft->selected = 0;
    for (const struct line *line = lines; line < lines + count && !printer.status; line++) {
        if (line->repeats)
            return false;
        if (!line->rejected)
            grep_print_line(&printer, line, true);
        draft->selected += !line->rejected;
    }
    draft->held_back = printer.held_back;
    if (!printer.status && !draft->text.failed)
        return true;
    buf_free(&draft->text);
    return false;
}

void grep_print_drafted(struct printer *printer, const struct grep_draft *draft)
{
    printer->held_back = printer->held_back || draft->held_back;
    buf_add(printer->out, draft->text.data, draft->text.length);
    flush_if_full(printer);
}

/* Files */

void grep_print_begin(struct printer *printer, const struct view_entry *entry)
{
    struct job *job = printer->job;
    printer->entry = entry;
    printer->held_back = false;
    if (!job->request.json)
        return;
    document_open_object(&job->document, NULL);
    document_string(&job->document, "name", entry->name);
    if (printer->options->report == GREP_REPORT_LINES)
        document_open_array(&job->document, "lines");
}

static void print_text_outcome(struct printer *printer, struct grep_outcome outcome)
{
    const struct grep_options *options = printer->options;
    struct job *job = printer->job;
    if (options->report == GREP_REPORT_COUNT) {
        print_name_prefix(printer, ':');
        buf_add_number(&job->out, outcome.selected);
        buf_add_char(&job->out, '\n');
    } else if (options->report == (outcome.selected ? GREP_REPORT_MATCHING : GREP_REPORT_OTHERS)) {
        print_colored(printer, options->colors.name, printer->entry->name);
        buf_add_char(&job->out, options->null_after_names ? '\0' : '\n');
    } else if (options->report == GREP_REPORT_LINES && options->binary == GREP_BINARY_NOTIFY &&
               (printer->held_back || (outcome.binary && outcome.selected))) {
        job_complain(job, "%s: binary file matches", printer->entry->name);
    }
}

static void print_json_outcome(struct job *job, struct grep_outcome outcome)
{
    enum grep_report report = grep_options(&job->request)->report;
    document_bool(&job->document, "matched", outcome.selected);
    if (report == GREP_REPORT_LINES && outcome.binary)
        document_bool(&job->document, "binary", true);
    else if (report == GREP_REPORT_LINES || report == GREP_REPORT_COUNT)
        document_number(&job->document, "count", outcome.selected);
}

void grep_print_end(struct printer *printer, struct grep_outcome outcome)
{
    struct job *job = printer->job;
    bool json = job->request.json;
    if (printer->status)
        return;
    if (json && printer->options->report == GREP_REPORT_LINES)
        document_close(&job->document);
    if (outcome.error)
        job_file_error(job, printer->entry->name, outcome.error);
    if (json) {
        if (!outcome.error)
            print_json_outcome(job, outcome);
        document_close(&job->document);
        /* GNU grep treats a directory as an empty file. */
    } else if (!outcome.error || outcome.error == -EISDIR) {
        print_text_outcome(printer, outcome);
    }
    flush_if_full(printer);
}
