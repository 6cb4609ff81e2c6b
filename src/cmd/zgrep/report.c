#include "cmd/zgrep/report.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "os/io.h"

#define HELD_BYTES (8 * MIB)
#define WARNING_PREFIX "grep: warning: "

/* The greps of other tasks end by themselves, once their pipes are closed. */
static _Noreturn void give_up(const char *what, const char *reason)
{
    fprintf(stderr, "grep: %s%s\n", what, reason);
    _exit(operation_grep.failure_status);
}

static void write_output(const char *data, size_t length)
{
    int status = io_write_all(STDOUT_FILENO, data, length);
    if (status)
        give_up("write error: ", strerror(-status));
}

static void write_separator(const struct grep_options *options)
{
    struct grep_color color = options->colors.separator;
    const char *erase = options->colors.no_erase ? "" : "\33[K";
    struct buf line = {0};
    if (color.length)
        buf_printf(&line, "\33[%.*sm%s%s\33[m%s\n", (int)color.length, color.text, erase,
                   options->group_separator, erase);
    else
        buf_printf(&line, "%s\n", options->group_separator);
    if (line.failed)
        give_up("", "out of host memory");
    write_output(line.data, line.length);
    buf_free(&line);
}

/* No task knows of the groups of lines before its own, so the separator is added here. */
static void write_in_turn(struct section *section, const char *data, size_t length)
{
    const struct grep_options *options = grep_options(section->report->request);
    if (!length)
        return;
    if (!section->begun && section->report->found && options->group_separator &&
        options->report == GREP_REPORT_LINES)
        write_separator(options);
    section->begun = true;
    write_output(data, length);
}

void section_await_turn(struct section *section)
{
    struct report *report = section->report;
    pthread_mutex_lock(&report->lock);
    while (report->turn != section->turn)
        pthread_cond_wait(&report->turn_passed, &report->lock);
    pthread_mutex_unlock(&report->lock);
    write_in_turn(section, section->held.data, section->held.length);
    buf_free(&section->held);
}

void section_print(struct section *section, const char *data, size_t length)
{
    if (section->report->turn != section->turn && section->held.length + length < HELD_BYTES &&
        buf_add(&section->held, data, length))
        return;
    section_await_turn(section);
    write_in_turn(section, data, length);
}

void section_file_error(struct section *section, const char *name, const char *reason)
{
    section->failed = true;
    if (!section->report->request->silent)
        buf_printf(&section->messages, "grep: %s: %s\n", name, reason);
}

void section_fatal(struct section *section, const char *reason)
{
    section->fatal = true;
    buf_printf(&section->messages, "grep: %s\n", reason);
}

/* Every task warns of the same patterns again. */
static void write_messages(struct report *report, const struct buf *messages)
{
    for (const char *line = buf_string(messages), *end; *line; line = end) {
        end = strchrnul(line, '\n');
        end += !!*end;
        size_t length = (size_t)(end - line);
        if (!strncmp(line, WARNING_PREFIX, strlen(WARNING_PREFIX))) {
            if (memmem(buf_string(&report->warnings), report->warnings.length, line, length))
                continue;
            buf_add(&report->warnings, line, length);
        }
        fwrite(line, 1, length, stderr);
    }
    if (messages->failed)
        give_up("", "out of host memory");
}

void section_end(struct section *section)
{
    struct report *report = section->report;
    section_await_turn(section);
    write_messages(report, &section->messages);
    buf_free(&section->messages);
    if (section->fatal)
        _exit(operation_grep.failure_status);
    if (section->found && report->request->ends_at_success)
        _exit(0);
    report->found |= section->found;
    report->failed |= section->failed;
    pthread_mutex_lock(&report->lock);
    report->turn++;
    pthread_cond_broadcast(&report->turn_passed);
    pthread_mutex_unlock(&report->lock);
}
