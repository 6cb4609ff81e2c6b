/* The helper's side. When the daemon stops listening, it just exits. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tools/grep/match/finder.h"
#include "tools/grep/match/helper.h"

static void hear(void *data, size_t length)
{
    for (char *at = data; length;) {
        ssize_t got = TEMP_FAILURE_RETRY(recv(STDIN_FILENO, at, length, MSG_WAITALL));
        if (got <= 0)
            _exit(EXIT_SUCCESS);
        at += got;
        length -= (size_t)got;
    }
}

static void hear_into(struct buf *buf, size_t length)
{
    buf_truncate(buf, 0);
    if (!buf_extend(buf, length))
        _exit(EXIT_FAILURE);
    hear(buf->data, length);
}

static void say(const void *data, size_t length)
{
    for (const char *at = data; length;) {
        ssize_t sent = TEMP_FAILURE_RETRY(send(STDIN_FILENO, at, length, MSG_NOSIGNAL));
        if (sent <= 0)
            _exit(EXIT_SUCCESS);
        at += sent;
        length -= (size_t)sent;
    }
}

static void answer(const struct helper_reply *reply)
{
    say(reply, sizeof *reply);
    if (reply->status)
        _exit(EXIT_FAILURE);
}

static int confine(const struct helper_greeting *greeting, struct error *error)
{
    struct buf groups = {0};
    hear_into(&groups, greeting->group_count * sizeof(gid_t));
    struct child_rights rights = {greeting->uid, greeting->gid, BUF_ITEMS(&groups, gid_t),
                                  greeting->group_count};
    bool confined = child_confine(greeting->parent, &rights, SIGKILL);
    int status = confined ? 0
                          : error_set(error, -EPERM,
                                      "cannot confine the process that matches this pattern: %s",
                                      strerror(errno));
    buf_free(&groups);
    return status;
}

static int open_finder(const struct helper_greeting *greeting, const struct buf *patterns,
                       struct program *program, struct finder **finder, struct error *error)
{
    struct matcher_spec spec = {
        .patterns = patterns->data,
        .length = patterns->length,
        .syntax = greeting->syntax,
        .invert = greeting->invert,
        .ignore_case = greeting->ignore_case,
        .words = greeting->words,
        .whole_lines = greeting->whole_lines,
        .utf8 = greeting->utf8,
        .line_end = greeting->line_end,
        .nul_ends_lines = greeting->nul_ends_lines,
        .want_spans = greeting->want_spans,
    };
    int status = program_parse(program, &spec, NULL, error);
    if (status)
        return status;
    if (greeting->decided || program->pattern.library_selects)
        return finder_open_library(program, finder, error);
    status = program_prepare(program);
    return program_explain(status ? status : finder_open(program, finder), error);
}

static _Noreturn void serve(struct finder *finder, bool decided)
{
    struct buf lines = {0}, text = {0}, spans = {0};
    for (;;) {
        struct helper_batch batch;
        struct helper_reply reply = {0};
        hear(&batch, sizeof batch);
        hear_into(&lines, batch.line_count * sizeof(struct helper_line));
        hear_into(&text, batch.text_bytes);
        buf_truncate(&spans, 0);
        const char *at = text.data;
        for (size_t i = 0; !reply.status && i < batch.line_count; i++) {
            struct helper_line *item = &BUF_ITEMS(&lines, struct helper_line)[i];
            struct match_line line = {.text = at, .length = item->size, .selected = item->selected};
            reply.status =
                program_explain(finder_examine(finder, &line, decided, &spans), &reply.error);
            *item = (struct helper_line){(uint32_t)line.span_count, line.selected};
            at += line.length;
        }
        answer(&reply);
        say(lines.data, lines.length);
        say(spans.data, spans.length);
    }
}

void matcher_helper_main(int argc, char *argv[])
{
    if (argc != 2 || strcmp(argv[1], HELPER_ARGUMENT) != 0)
        return;
    struct helper_greeting greeting;
    struct helper_reply reply = {0};
    struct program program;
    struct buf patterns = {0};
    struct finder *finder = NULL;
    hear(&greeting, sizeof greeting);
    reply.status = confine(&greeting, &reply.error);
    hear_into(&patterns, greeting.pattern_bytes);
    if (!reply.status)
        reply.status = open_finder(&greeting, &patterns, &program, &finder, &reply.error);
    buf_free(&patterns);
    answer(&reply);
    serve(finder, greeting.decided);
}
