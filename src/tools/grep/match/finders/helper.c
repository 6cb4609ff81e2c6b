/*
 * The daemon's side of the helper process. The helper runs as the caller, so no reply is trusted.
 */
#include "tools/grep/match/finders/helper.h"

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

/* One request and its reply. After the first failure, each further step does nothing. */
struct exchange {
    struct child *helper;
    struct watch *watch;
    struct error *error;
    int status;
};

static void fail(struct exchange *exchange, int status)
{
    if (!exchange->status)
        exchange->status = program_explain(status, exchange->error);
}

static void report_death(struct exchange *exchange)
{
    int how = child_stop(exchange->helper);
    exchange->status = error_set(
        exchange->error, -EIO, "the process that matches this pattern died (%s); try a simpler one",
        WIFSIGNALED(how) ? strsignal(WTERMSIG(how)) : "it gave up");
}

static void transfer(struct exchange *exchange, short direction, void *data, size_t length)
{
    for (char *at = data; !exchange->status && length;) {
        int socket = exchange->helper->socket;
        ssize_t moved = direction == POLLIN ? recv(socket, at, length, MSG_DONTWAIT)
                                            : send(socket, at, length, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (moved > 0) {
            at += moved;
            length -= (size_t)moved;
        } else if (moved < 0 && (errno == EAGAIN || errno == EINTR)) {
            poll(&(struct pollfd){socket, direction, 0}, 1, STOP_CHECK_MILLISECONDS);
        } else {
            report_death(exchange);
        }
        fail(exchange, watch_ask(exchange->watch));
    }
}

static void send_all(struct exchange *exchange, const void *data, size_t length)
{
    transfer(exchange, POLLOUT, (void *)data, length);
}

static void receive_reply(struct exchange *exchange)
{
    struct helper_reply reply = {0};
    transfer(exchange, POLLIN, &reply, sizeof reply);
    if (exchange->status || !reply.status)
        return;
    exchange->status = reply.status < 0 && reply.status >= -LARGEST_ERRNO ? reply.status : -EPROTO;
    error_format(exchange->error, "%.*s", (int)sizeof reply.error.text - 1, reply.error.text);
}

static int end_exchange(struct exchange *exchange)
{
    if (exchange->status)
        helper_stop(exchange->helper);
    return exchange->status;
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
    struct helper_setup setup = {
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
    struct exchange exchange = {helper, &program->watch, error, 0};
    send_all(&exchange, &setup, sizeof setup);
    send_all(&exchange, caller->groups, caller->group_count * sizeof *caller->groups);
    send_all(&exchange, spec->patterns, spec->length);
    receive_reply(&exchange);
    return end_exchange(&exchange);
}

static void send_lines(struct exchange *exchange, const struct match_line *lines, size_t count)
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
    for (size_t i = 0; !exchange->status && i < count; i++) {
        bool alone = lines[i].length > PIECE_BYTES;
        if (!alone)
            buf_add(&pending, lines[i].text, lines[i].length);
        if (pending.failed)
            fail(exchange, -ENOMEM);
        if (alone || pending.length > PIECE_BYTES || i + 1 == count) {
            send_all(exchange, pending.data, pending.length);
            buf_truncate(&pending, 0);
        }
        if (alone)
            send_all(exchange, lines[i].text, lines[i].length);
    }
    buf_free(&pending);
}

static void receive_into(struct exchange *exchange, struct buf *buf, size_t bytes)
{
    void *room = exchange->status ? NULL : buf_extend(buf, bytes);
    if (room)
        transfer(exchange, POLLIN, room, bytes);
    else
        fail(exchange, -ENOMEM);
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

static void receive_lines(struct exchange *exchange, struct match_line *lines, size_t count,
                          struct buf *spans)
{
    struct buf results = {0};
    size_t total = 0;
    receive_into(exchange, &results, count * sizeof(struct helper_line));
    for (size_t i = 0; !exchange->status && i < count; i++) {
        struct helper_line result = BUF_ITEMS(&results, struct helper_line)[i];
        lines[i].selected = result.selected;
        lines[i].first_span = total;
        lines[i].span_count = result.size;
        total += result.size;
    }
    buf_free(&results);
    if (total > MATCHER_MAX_SPANS)
        fail(exchange, -EPROTO);
    receive_into(exchange, spans, total * sizeof(struct match_span));
    for (size_t i = 0; !exchange->status && i < count; i++)
        if (!spans_are_sound(&lines[i], spans))
            fail(exchange, -EPROTO);
}

int helper_examine(struct child *helper, struct program *program, struct match_line *lines,
                   size_t count, struct buf *spans, struct error *error)
{
    struct exchange exchange = {helper, &program->watch, error, 0};
    send_lines(&exchange, lines, count);
    receive_reply(&exchange);
    receive_lines(&exchange, lines, count, spans);
    return end_exchange(&exchange);
}
