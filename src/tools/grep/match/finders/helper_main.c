/* The helper process itself (see helper.h). It exits when the daemon closes the socket. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/grep/match/finders/finder.h"
#include "tools/grep/match/finders/helper.h"

static void receive(void *data, size_t length)
{
    if (!child_receive(data, length))
        _exit(EXIT_SUCCESS);
}

static void receive_into(struct buf *buf, size_t length)
{
    if (!child_receive_into(buf, length))
        _exit(buf->failed ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void send_all(const void *data, size_t length)
{
    if (!child_send(STDIN_FILENO, data, length))
        _exit(EXIT_SUCCESS);
}

static void answer(const struct helper_reply *reply)
{
    send_all(reply, sizeof *reply);
    if (reply->status)
        _exit(EXIT_FAILURE);
}

static int confine(const struct helper_setup *setup, struct error *error)
{
    struct buf groups = {0};
    receive_into(&groups, setup->group_count * sizeof(gid_t));
    struct child_rights rights = {setup->uid, setup->gid, BUF_ITEMS(&groups, gid_t),
                                  setup->group_count};
    bool confined = child_confine(setup->parent, &rights, SIGKILL);
    int status = confined ? 0
                          : error_set(error, -EPERM,
                                      "cannot confine the process that matches this pattern: %s",
                                      strerror(errno));
    buf_free(&groups);
    return status;
}

static int open_finder(const struct helper_setup *setup, const struct buf *patterns,
                       struct program *program, struct finder **finder, struct error *error)
{
    struct matcher_spec spec = {
        .patterns = patterns->data,
        .length = patterns->length,
        .syntax = setup->syntax,
        .invert = setup->invert,
        .ignore_case = setup->ignore_case,
        .words = setup->words,
        .whole_lines = setup->whole_lines,
        .utf8 = setup->utf8,
        .line_end = setup->line_end,
        .nul_ends_lines = setup->nul_ends_lines,
        .want_spans = setup->want_spans,
    };
    int status = program_parse(program, &spec, NULL, error);
    if (status)
        return status;
    if (spec.syntax == MATCH_PERL)
        return finder_open_perl(program, finder, error);
    if (setup->decided || program->pattern.library_selects)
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
        receive(&batch, sizeof batch);
        receive_into(&lines, batch.line_count * sizeof(struct helper_line));
        receive_into(&text, batch.text_bytes);
        buf_truncate(&spans, 0);
        const char *at = text.data;
        for (size_t i = 0; !reply.status && i < batch.line_count; i++) {
            struct helper_line *item = &BUF_ITEMS(&lines, struct helper_line)[i];
            struct match_line line = {.text = at, .length = item->size, .selected = item->selected};
            reply.status =
                program_explain(finder_examine(finder, &line, decided, &spans), &reply.error);
            if (finder->failure.text[0])
                reply.error = finder->failure;
            *item = (struct helper_line){(uint32_t)line.span_count, line.selected};
            at += line.length;
        }
        answer(&reply);
        send_all(lines.data, lines.length);
        send_all(spans.data, spans.length);
    }
}

void matcher_helper_main(int argc, char *argv[])
{
    if (argc != 2 || strcmp(argv[1], HELPER_ARGUMENT) != 0)
        return;
    struct helper_setup setup;
    struct helper_reply reply = {0};
    struct program program;
    struct buf patterns = {0};
    struct finder *finder = NULL;
    receive(&setup, sizeof setup);
    reply.status = confine(&setup, &reply.error);
    receive_into(&patterns, setup.pattern_bytes);
    if (!reply.status)
        reply.status = open_finder(&setup, &patterns, &program, &finder, &reply.error);
    buf_free(&patterns);
    answer(&reply);
    if (!finder)
        _exit(EXIT_FAILURE);
    serve(finder, setup.decided);
}
