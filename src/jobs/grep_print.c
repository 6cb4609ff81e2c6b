#include "jobs/grep_print.h"

#include <errno.h>

#include "util/json.h"

static void print_name_prefix(struct job *job, const struct view_entry *entry)
{
    enum grep_names names = job->request.grep.names;
    bool several = job->request.path_count > 1 || job->view->descended;
    if (names == GREP_NAMES_ALWAYS || (names == GREP_NAMES_IF_SEVERAL && several)) {
        buf_add_string(&job->out, entry->name);
        buf_add_char(&job->out, ':');
    }
}

static void print_number(struct job *job, uint64_t number, char after)
{
    buf_add_number(&job->out, number);
    buf_add_char(&job->out, after);
}

void grep_print_begin(struct job *job, const struct view_entry *entry)
{
    if (!job->request.json)
        return;
    document_open_object(&job->document, NULL);
    document_string(&job->document, "name", entry->name);
    if (job->request.grep.report == GREP_REPORT_LINES)
        document_open_array(&job->document, "lines");
}

static void print_text_piece(struct job *job, const struct view_entry *entry,
                             const struct piece *piece)
{
    if (piece->first) {
        print_name_prefix(job, entry);
        if (job->request.grep.line_numbers)
            print_number(job, piece->line.number, ':');
        if (job->request.grep.byte_offsets)
            print_number(job, piece->line.start, ':');
    }
    buf_add(&job->out, piece->data, piece->length);
    if (piece->last)
        buf_add_char(&job->out, '\n');
}

static void print_json_piece(struct document *document, const struct piece *piece)
{
    if (piece->first) {
        document_open_object(document, NULL);
        document_number(document, "line", piece->line.number);
        document_number(document, "offset", piece->line.start);
        document_open_string(document, "text");
    }
    json_add_escaped(document->out, piece->data, piece->length);
    if (piece->last)
        document_close_to(document, document->depth - 2);
}

void grep_print_piece(struct job *job, const struct view_entry *entry, const struct piece *piece)
{
    if (job->request.json)
        print_json_piece(&job->document, piece);
    else
        print_text_piece(job, entry, piece);
}

static void print_text_result(struct job *job, const struct view_entry *entry,
                              const struct scan_result *result)
{
    enum grep_report report = job->request.grep.report;
    if (report == GREP_REPORT_COUNT) {
        print_name_prefix(job, entry);
        print_number(job, result->selected, '\n');
    } else if (report == (result->selected ? GREP_REPORT_MATCHING : GREP_REPORT_OTHERS)) {
        buf_add_string(&job->out, entry->name);
        buf_add_char(&job->out, '\n');
    } else if (report == GREP_REPORT_LINES && result->binary && result->selected) {
        job_complain(job, "%s: binary file matches", entry->name);
    }
}

static void print_json_result(struct job *job, const struct scan_result *result)
{
    enum grep_report report = job->request.grep.report;
    document_bool(&job->document, "matched", result->selected);
    if (report == GREP_REPORT_LINES && result->binary)
        document_bool(&job->document, "binary", true);
    else if (report == GREP_REPORT_LINES || report == GREP_REPORT_COUNT)
        document_number(&job->document, "count", result->selected);
}

void grep_print_end(struct job *job, const struct window_part *part,
                    const struct scan_result *result)
{
    bool json = job->request.json;
    if (json && job->request.grep.report == GREP_REPORT_LINES)
        document_close(&job->document);
    if (part->error)
        job_file_error(job, part->entry->name, part->error);
    if (json) {
        if (!part->error)
            print_json_result(job, result);
        document_close(&job->document);
    } else if (!part->error || part->error == -EISDIR) { /* GNU grep takes that as an empty file */
        print_text_result(job, part->entry, result);
    }
}
