/* The daemon's side. The helper runs as the caller, so nothing that it says is trusted. */
#include "tools/grep/match/helper.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define STOP_CHECK_MILLISECONDS 5
#define PIECE_BYTES (64 * KIB) /* shorter lines are sent together */
#define LARGEST_ERRNO 4095

void helper_stop(struct child *helper)
{
    if (helper->pid)
        child_stop(helper);
}

/* One exchange. After its first failure, each step does nothing. */
struct talk {
    struct child *helper;
    struct watch *watch;
    struct error *error;
    int status;
};

static void fail(struct talk *talk, int status)
{
    if (!talk->status)
        talk->status = program_explain(status, talk->error);
}

static void report_death(struct talk *talk)
{
    int how = child_stop(talk->helper);
    talk->status = error_set(talk->error, -EIO,
                             "the process that matches this pattern died (%s); try a simpler one",
                             WIFSIGNALED(how) ? strsignal(WTERMSIG(how)) : "it gave up");
}

static void transfer(struct talk *talk, short direction, void *data, size_t length)
{
    for (char *at = data; !talk->status && length;) {
        int socket = talk->helper->socket;
        ssize_t moved = direction == POLLIN ? recv(socket, at, length, MSG_DONTWAIT)
                                            : send(socket, at, length, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (moved > 0) {
            at += moved;
            length -= (size_t)moved;
        } else if (moved < 0 && (errno == EAGAIN || errno == EINTR)) {
            poll(&(struct pollfd){socket, direction, 0}, 1, STOP_CHECK_MILLISECONDS);
        } else {
            report_death(talk);
        }
        fail(talk, watch_ask(talk->watch));
    }
}

static void say(struct talk *talk, const void *data, size_t length)
{
    transfer(talk, POLLOUT, (void *)data, length);
}

static void hear_reply(struct talk *talk)
{
    struct helper_reply reply = {0};
    transfer(talk, POLLIN, &reply, sizeof reply);
    if (talk->status || !reply.status)
        return;
    talk->status = reply.status < 0 && reply.status >= -LARGEST_ERRNO ? reply.status : -EPROTO;
    error_format(talk->error, "%.*s", (int)sizeof reply.error.text - 1, reply.error.text);
}

static int end_talk(struct talk *talk)
{
    if (talk->status)
        helper_stop(talk->helper);
    return talk->status;
}

int helper_start(struct child *helper, struct program *program, const struct caller *caller,
                 bool decided, struct error *error)
{
    const struct matcher_spec *spec = &program->spec;
    char *arguments[] = {"vramfs", HELPER_ARGUMENT, NULL};
    int status = child_start(helper, "/proc/self/exe", arguments, -1);
    if (status)
        return error_set(error, status, "cannot start a process to match this pattern: %s",
                         strerror(-status));
    struct helper_greeting greeting = {
        .parent = getpid(),
        .uid = caller->uid,
        .gid = caller->gid,
        .group_count = (uint32_t)caller->group_count,
        .pattern_bytes = (uint32_t)spec->length,
        .syntax = spec->syntax,
        .invert = spec->invert,
        .ignore_case = spec->ignore_case,
        .words = spec->words,
        .whole_lines = spec->whole_lines,
        .utf8 = spec->utf8,
        .nul_ends_lines = spec->nul_ends_lines,
        .want_spans = spec->want_spans,
        .decided = decided,
        .line_end = spec->line_end,
    };
    struct talk talk = {helper, &program->watch, error, 0};
    say(&talk, &greeting, sizeof greeting);
    say(&talk, caller->groups, caller->group_count * sizeof *caller->groups);
    say(&talk, spec->patterns, spec->length);
    hear_reply(&talk);
    return end_talk(&talk);
}

static void say_lines(struct talk *talk, const struct match_line *lines, size_t count)
{
    struct helper_batch batch = {count, 0};
    struct buf pending = {0};
    for (size_t i = 0; i < count; i++)
        batch.text_bytes += lines[i].length;
    BUF_PUSH(&pending, batch);
    for (size_t i = 0; i < count; i++) {
        struct helper_line line = {(uint32_t)lines[i].length, lines[i].selected};
        BUF_PUSH(&pending, line);
    }
    for (size_t i = 0; !talk->status && i < count; i++) {
        bool alone = lines[i].length > PIECE_BYTES;
        if (!alone)
            buf_add(&pending, lines[i].text, lines[i].length);
        if (pending.failed)
            fail(talk, -ENOMEM);
        if (alone || pending.length > PIECE_BYTES || i + 1 == count) {
            say(talk, pending.data, pending.length);
            buf_truncate(&pending, 0);
        }
        if (alone)
            say(talk, lines[i].text, lines[i].length);
    }
    buf_free(&pending);
}

static void hear_into(struct talk *talk, struct buf *buf, size_t bytes)
{
    void *room = talk->status ? NULL : buf_extend(buf, bytes);
    if (room)
        transfer(talk, POLLIN, room, bytes);
    else
        fail(talk, -ENOMEM);
}

static bool spans_are_sound(const struct match_line *line, const struct buf *spans)
{
    uint32_t at = 0;
    for (size_t i = 0; i < line->span_count; i++) {
        struct match_span span = BUF_ITEMS(spans, struct match_span)[line->first_span + i];
        if (span.start < at || span.end <= span.start || span.end > line->length)
            return false;
        at = span.end;
    }
    return true;
}

static void hear_lines(struct talk *talk, struct match_line *lines, size_t count, struct buf *spans)
{
    struct buf results = {0};
    size_t total = 0;
    hear_into(talk, &results, count * sizeof(struct helper_line));
    for (size_t i = 0; !talk->status && i < count; i++) {
        struct helper_line result = BUF_ITEMS(&results, struct helper_line)[i];
        lines[i].selected = result.selected;
        lines[i].first_span = total;
        lines[i].span_count = result.size;
        total += result.size;
    }
    buf_free(&results);
    if (total > MATCHER_MAX_SPANS)
        fail(talk, -EPROTO);
    hear_into(talk, spans, total * sizeof(struct match_span));
    for (size_t i = 0; !talk->status && i < count; i++)
        if (!spans_are_sound(&lines[i], spans))
            fail(talk, -EPROTO);
}

int helper_examine(struct child *helper, struct program *program, struct match_line *lines,
                   size_t count, struct buf *spans, struct error *error)
{
    struct talk talk = {helper, &program->watch, error, 0};
    say_lines(&talk, lines, count);
    hear_reply(&talk);
    hear_lines(&talk, lines, count, spans);
    return end_talk(&talk);
}
