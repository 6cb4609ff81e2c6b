#include "ctl/call.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "ctl/progress.h"

/* The kernel faults in all of a read's buffer, so short answers are read with a short one. */
#define FIRST_READ_BYTES (8 * KIB)
#define LARGEST_READ_BYTES MIB

static int explain_send(int code, struct error *error)
{
    if (code == -EPROTONOSUPPORT || code == -ENOTTY)
        return error_set(error, code,
                         "the mount is served by another version of vramfs; use the vramctl that "
                         "came with it");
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
    char *buffer;
    size_t start, end; /* of the bytes not yet used */
    size_t read_bytes;
};

/* Makes sure that some bytes are there. */
static int fill(struct answer *answer, struct error *error)
{
    if (answer->start < answer->end)
        return 0;
    if (answer->end == answer->read_bytes)
        answer->read_bytes = min_u64(answer->read_bytes * 4, LARGEST_READ_BYTES);
    ssize_t got;
    do {
        progress_update();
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

static int relay(struct answer *answer, int to, size_t length, struct error *error)
{
    while (length) {
        int status = fill(answer, error);
        if (status)
            return status;
        size_t part = min_u64(length, answer->end - answer->start);
        progress_make_way(to, answer->buffer + answer->start, part);
        ssize_t written = TEMP_FAILURE_RETRY(write(to, answer->buffer + answer->start, part));
        if (written < 0 && to == STDOUT_FILENO)
            return error_set(error, -EIO, "write error: %s", strerror(errno));
        if (written >= 0)
            part = (size_t)written;
        answer->start += part;
        length -= part;
    }
    return 0;
}

static int relay_file(struct answer *answer, struct output *output, size_t length,
                      struct error *error)
{
    do {
        int status = length ? fill(answer, error) : 0;
        size_t part = min_u64(length, answer->end - answer->start);
        if (!status)
            status = output_take(output, answer->buffer + answer->start, part, error);
        if (status)
            return status;
        answer->start += part;
        length -= part;
    } while (length);
    return 0;
}

static int keep(struct answer *answer, struct buf *kept, size_t length, struct error *error)
{
    void *place = buf_extend(kept, length);
    return place ? take(answer, place, length, error) : error_no_memory(error);
}

static int receive_answer(int ctl, struct output *output, struct kept_answer *kept,
                          struct error *error)
{
    static _Alignas(4096) char buffer[LARGEST_READ_BYTES];
    struct answer answer = {.ctl = ctl, .buffer = buffer, .read_bytes = FIRST_READ_BYTES};
    struct ctl_frame frame;
    int status;
    while (!(status = take(&answer, &frame, sizeof frame, error)) && frame.channel != CTL_EXIT) {
        int to = frame.channel == CTL_STDOUT ? STDOUT_FILENO : STDERR_FILENO;
        if (kept)
            status = keep(&answer, to == STDOUT_FILENO ? &kept->output : &kept->messages,
                          frame.length, error);
        else if (frame.channel == CTL_FILE)
            status = relay_file(&answer, output, frame.length, error);
        else
            status = relay(&answer, to, frame.length, error);
        if (status)
            return status;
    }
    uint8_t exit_status = 0;
    if (!status)
        status = take(&answer, &exit_status, sizeof exit_status, error);
    return status ? status : exit_status;
}

int call_daemon(int ctl, const struct ctl_message *message, struct output *output,
                struct error *error)
{
    int status = send_message(ctl, message, error);
    if (status)
        return status;
    progress_begin(ctl, message->operation->name);
    status = receive_answer(ctl, output, NULL, error);
    progress_end();
    return status;
}

int call_daemon_quietly(int ctl, const struct ctl_message *message, struct kept_answer *kept,
                        struct error *error)
{
    int status = send_message(ctl, message, error);
    return status ? status : receive_answer(ctl, NULL, kept, error);
}
