#include "lib/call.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The kernel faults in all of a read's buffer, so short answers are read with a short one. */
#define FIRST_READ_BYTES (8 * KIB)
#define LARGEST_READ_BYTES MIB

static int explain_send(int code, struct error *error)
{
    if (code == -EPROTONOSUPPORT || code == -ENOTTY)
        return error_set(error, code,
                         "the mount is served by another version of vramfs; use the vramctl or "
                         "the library that came with it");
    if (code == -E2BIG)
        return error_set(error, code,
                         "the request is over the limit of %d MiB; give fewer paths at a time",
                         CTL_MESSAGE_MIB);
    if (code == -EBUSY)
        return error_set(error, code,
                         "unfinished requests have reached their limit of memory; try again later");
    return error_set(error, code, "cannot send the request: %s", strerror(-code));
}

static int send_message(int ctl, const struct ctl_message *message, struct error *error)
{
    struct buf bytes = {0};
    ctl_encode(message, &bytes);
    int status = bytes.failed ? -ENOMEM : 0;
    for (size_t at = 0; !status && at < bytes.length; at += CTL_PIECE_BYTES) {
        size_t left = bytes.length - at;
        unsigned long command =
            left > CTL_PIECE_BYTES ? CTL_APPEND(CTL_PIECE_BYTES) : CTL_START(left);
        if (ioctl(ctl, command, bytes.data + at) < 0)
            status = -errno;
    }
    buf_free(&bytes);
    return status ? explain_send(status, error) : 0;
}

struct answer {
    int ctl;
    const struct listener *listener;
    char *buffer;
    size_t start, end; /* of the bytes not yet used */
    size_t read_bytes;
};

/* Reads more of the answer, unless the buffer still has unused bytes. */
static int fill(struct answer *answer, struct error *error)
{
    if (answer->start < answer->end)
        return 0;
    if (answer->end == answer->read_bytes)
        answer->read_bytes = min_u64(answer->read_bytes * 4, LARGEST_READ_BYTES);
    ssize_t got;
    do {
        if (answer->listener->waiting)
            answer->listener->waiting();
        got = read(answer->ctl, answer->buffer, answer->read_bytes);
    } while (got < 0 && errno == EINTR);
    if (got <= 0)
        return error_set(error, -EIO, "the answer broke off (%s); is the volume still mounted?",
                         got ? strerror(errno) : "end of file");
    answer->start = 0;
    answer->end = (size_t)got;
    return 0;
}

static int take(struct answer *answer, void *data, size_t length, struct error *error)
{
    for (size_t i = 0; i < length; i++) {
        int status = fill(answer, error);
        if (status)
            return status;
        ((char *)data)[i] = answer->buffer[answer->start++];
    }
    return 0;
}

static int pass_frame(struct answer *answer, struct ctl_frame frame, struct error *error)
{
    const struct listener *listener = answer->listener;
    size_t length = frame.length;
    do {
        int status = length ? fill(answer, error) : 0;
        size_t part = min_u64(length, answer->end - answer->start);
        if (!status)
            status = listener->take(listener->context, frame.channel,
                                    answer->buffer + answer->start, part, error);
        if (status)
            return status;
        answer->start += part;
        length -= part;
    } while (length);
    return 0;
}

static int receive_answer(struct answer *answer, struct error *error)
{
    struct ctl_frame frame;
    int status;
    while (!(status = take(answer, &frame, sizeof frame, error)) && frame.channel != CTL_EXIT)
        if ((status = pass_frame(answer, frame, error)))
            return status;
    uint8_t exit_status = 0;
    if (!status)
        status = take(answer, &exit_status, sizeof exit_status, error);
    int *cause = answer->listener->cause;
    uint8_t code = 0;
    if (!status && cause && !*cause) {
        status = take(answer, &code, sizeof code, error);
        *cause = -code;
    }
    return status ? status : exit_status;
}

int call_daemon(int ctl, const struct ctl_message *message, const struct listener *listener,
                struct error *error)
{
    struct answer answer = {ctl, listener, aligned_alloc(4 * KIB, LARGEST_READ_BYTES),
                            .read_bytes = FIRST_READ_BYTES};
    int status = answer.buffer ? send_message(ctl, message, error) : error_no_memory(error);
    if (!status) {
        if (listener->begin)
            listener->begin(ctl, message->operation->name);
        status = receive_answer(&answer, error);
        if (listener->end)
            listener->end();
    }
    free(answer.buffer);
    return status;
}
