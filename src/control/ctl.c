/* The daemon's end of request/protocol.h. */
#include <errno.h>

#include "control/internal.h"

/* What is wrong with a request that could be decoded is told in its answer. */
static int start(struct control *control, struct exchange *exchange)
{
    struct ctl_message message;
    int status = ctl_decode(exchange->text.data, exchange->text.length, &message);
    if (!status) {
        struct job_order order = {
            .operation = message.operation,
            .words = &message.words,
            .caller = &exchange->caller,
            .attachments = &message.attachments,
            .bindings = &message.bindings,
            .framed = true,
        };
        exchange_set_answer(exchange, NULL);
        job_start(control->jobs, &order, &exchange->answer);
        status = exchange->answer ? 0 : -ENOMEM;
    }
    ctl_message_free(&message);
    return status;
}

static int take_piece(struct control *control, struct control_handle *handle, unsigned command,
                      const void *in, size_t in_size)
{
    struct exchange *exchange = &handle->exchange;
    bool last = command == CTL_START(in_size);
    if (!last && command != CTL_APPEND(in_size))
        return -ENOTTY;
    int status = 0;
    if (exchange->text.length + in_size > CTL_MESSAGE_BYTES)
        status = -E2BIG;
    else if (!buf_add(&exchange->text, in, in_size))
        status = -ENOMEM;
    else if (last)
        status = start(control, exchange);
    if (status || last)
        buf_free(&exchange->text);
    return status;
}

const struct file_type ctl_file = {.read = handle_read_answer, .ioctl = take_piece};
