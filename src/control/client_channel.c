/* /.vramfs/ctl, through which vramctl and libvramfs send requests; see proto/protocol.h. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "control/internal.h"
#include "fs/changes.h"
#include "job/registry.h"
#include "tools/table.h"

/*
 * Decodes the request and starts its job. If the request decodes but is refused, this still returns
 * 0, and the job's answer tells the client why.
 */
static int start(struct control *control, struct exchange *exchange)
{
    struct ctl_message message;
    int status = ctl_decode(exchange->request.text.data, exchange->request.text.length,
                            operation_find, &message);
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
    int status = exchange->request.text.length + length > CTL_MESSAGE_MIB * MIB
                     ? -E2BIG
                     : request_buffer_add(&exchange->request, piece, length, &error);
    if (!status && last)
        status = start(control, exchange);
    if (status || last)
        request_buffer_clear(&exchange->request);
    return status;
}

static void lift_seal(struct control *control, struct control_handle *handle)
{
    if (handle->sealing)
        changes_unseal_at(control->fs, 0);
    handle->sealing = false;
}

static int serve_seal(struct control *control, struct control_handle *handle, unsigned command)
{
    if (!jobs_may_manage(control->jobs, handle->exchange.caller.uid))
        return -EPERM;
    if (command == CTL_SEAL) {
        int status = changes_seal(control->fs);
        if (!status) {
            handle->sealing = true;
            control->seal_lingers = false;
        }
        return status;
    }
    if (!handle->sealing && !(command == CTL_UNSEAL && control->seal_lingers))
        return -ESRCH;
    handle->sealing = false;
    control->seal_lingers = command == CTL_LINGER;
    changes_unseal_at(control->fs,
                      command == CTL_LINGER ? clock_now() + CTL_LINGER_SECONDS * SECOND : 0);
    return 0;
}

static int serve(struct control *control, struct control_handle *handle, unsigned command,
                 const void *in, size_t in_size, void *out, size_t out_size)
{
    struct exchange *exchange = &handle->exchange;
    if (command == CTL_START(in_size) || command == CTL_APPEND(in_size))
        return take_piece(control, exchange, in, in_size, command == CTL_START(in_size));
    if (command == CTL_SEAL || command == CTL_UNSEAL || command == CTL_LINGER)
        return serve_seal(control, handle, command);
    if (command == CTL_PID)
        return getpid();
    if (command != CTL_PROGRESS || out_size != sizeof(struct ctl_progress))
        return -ENOTTY;
    if (!exchange->answer)
        return -ESRCH;
    struct ctl_progress progress = job_progress(exchange->answer);
    memcpy(out, &progress, sizeof progress);
    return 0;
}

const struct file_type ctl_file = {.read = handle_read_answer, .ioctl = serve, .close = lift_seal};
