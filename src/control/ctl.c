/* The daemon's end of request/protocol.h. */
#include <errno.h>
#include <string.h>

#include "control/internal.h"

/* What is wrong with a request that could be decoded is told in its answer. */
static int start(struct control *control, struct exchange *exchange)
{
    struct ctl_message message;
    int status = ctl_decode(exchange->intake.text.data, exchange->intake.text.length, &message);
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

static int take_piece(struct control *control, struct exchange *exchange, const void *piece,
                      size_t length, bool last)
{
    struct error error;
    int status = exchange->intake.text.length + length > CTL_MESSAGE_MIB * MIB
                     ? -E2BIG
                     : intake_add(&exchange->intake, piece, length, &error);
    if (!status && last)
        status = start(control, exchange);
    if (status || last)
        intake_clear(&exchange->intake);
    return status;
}

static int serve(struct control *control, struct control_handle *handle, unsigned command,
                 const void *in, size_t in_size, void *out, size_t out_size)
{
    struct exchange *exchange = &handle->exchange;
    if (command == CTL_START(in_size) || command == CTL_APPEND(in_size))
        return take_piece(control, exchange, in, in_size, command == CTL_START(in_size));
    if (command != CTL_PROGRESS || out_size != sizeof(struct ctl_progress))
        return -ENOTTY;
    if (!exchange->answer)
        return -ESRCH;
    struct ctl_progress progress = job_progress(exchange->answer);
    memcpy(out, &progress, sizeof progress);
    return 0;
}

const struct file_type ctl_file = {.read = handle_read_answer, .ioctl = serve};
