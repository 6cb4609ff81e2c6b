/*
 * Command files, such as /.vramfs/grep, which take a command line and give its output.
 *
 * The job starts in the write that brings the line's newline, or else in the next read. It cannot
 * start at the close: the kernel reports that to the daemon later, and discards any error.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "control/internal.h"
#include "text/words.h"

#define LINE_KIB 256

/* Discards the line, makes the error's message the answer, and returns `status`. */
static int refuse(struct control *control, struct control_handle *handle, int status,
                  const struct error *error)
{
    request_buffer_clear(&handle->exchange.request);
    exchange_set_answer(&handle->exchange,
                        job_refuse(control->jobs, handle->operation, error->text));
    return status;
}

static int split_line(const struct exchange *exchange, struct buf *words, struct error *error)
{
    return words_split(buf_string(&exchange->request.text), exchange->request.text.length, words,
                       error);
}

static int start_line(struct control *control, struct control_handle *handle)
{
    struct exchange *exchange = &handle->exchange;
    struct buf words = {0};
    struct error error;
    int status = split_line(exchange, &words, &error);
    if (status == WORDS_IN_QUOTE)
        status = error_set(&error, -EINVAL, "the line ends inside a quote or after a backslash");
    if (status < 0) {
        refuse(control, handle, status, &error);
    } else {
        struct job_order order = {handle->operation, &words, .caller = &exchange->caller};
        request_buffer_clear(&exchange->request);
        exchange_set_answer(exchange, NULL);
        status = job_start(control->jobs, &order, &exchange->answer);
    }
    buf_free(&words);
    return status;
}

/* Checks a line that has not ended yet, and refuses it only if no more text could make it valid. */
static int check_line(struct control *control, struct control_handle *handle)
{
    struct buf words = {0};
    struct error error;
    int status = split_line(&handle->exchange, &words, &error);
    if (status >= 0)
        status = request_check_start(handle->operation, &words, status != WORDS_AFTER_WORD, &error);
    buf_free(&words);
    return status ? refuse(control, handle, status, &error) : 0;
}

static int take_text(struct control *control, struct control_handle *handle, const char *data,
                     size_t length)
{
    struct request_buffer *line = &handle->exchange.request;
    const char *newline = memchr(data, '\n', length);
    size_t kept = newline ? (size_t)(newline - data) : length;
    struct error error;
    int status = 0;
    if (!text_is_blank(data + kept, length - kept))
        status = error_set(&error, -EINVAL, "write one line, and read its answer before the next");
    else if (line->text.length + kept > LINE_KIB * KIB)
        status = error_set(&error, -E2BIG, "the line is over %d KiB; use vramctl", LINE_KIB);
    else
        status = request_buffer_add(line, data, kept, &error);
    if (status)
        return refuse(control, handle, status, &error);
    return newline ? start_line(control, handle) : check_line(control, handle);
}

/*
 * Moves the answer, and a copy of any unfinished line, to the user's mailbox. The handle keeps its
 * own copy of the line to append to, so that the lines of concurrent writers do not mix.
 */
static int post(struct control *control, struct control_handle *handle)
{
    struct exchange *own = &handle->exchange, posted;
    struct error error;
    int status = exchange_init(&posted, control, &own->caller);
    posted.answer = own->answer;
    own->answer = NULL;
    if (!status)
        status = request_buffer_add(&posted.request, own->request.text.data,
                                    own->request.text.length, &error);
    if (!status)
        return mailbox_post(control, handle->operation, &posted);
    exchange_free(&posted);
    return status;
}

static ssize_t write_command(struct control *control, struct control_handle *handle,
                             const char *data, size_t length)
{
    int status = take_text(control, handle, data, length);
    int post_status = handle->access == O_WRONLY ? post(control, handle) : 0;
    if (status || post_status)
        return status ? status : post_status;
    return (ssize_t)length;
}

static int open_command(struct control *control, struct control_handle *handle)
{
    struct exchange posted;
    if (handle->access == O_RDONLY &&
        mailbox_collect(control, handle->operation, handle->exchange.caller.uid, &posted)) {
        exchange_free(&handle->exchange);
        handle->exchange = posted;
    }
    return 0;
}

static void read_command(struct control *control, struct control_handle *handle,
                         struct control_read read)
{
    int status = handle->exchange.request.text.length ? start_line(control, handle) : 0;
    if (status && !handle->exchange.answer)
        read.reply(read.request, NULL, status);
    else
        handle_read_answer(control, handle, read);
}

const struct file_type command_file = {
    .open = open_command,
    .read = read_command,
    .write = write_command,
};
