#include "preload/copy.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

#include "base/clock.h"
#include "lib/transfer.h"
#include "preload/mappings.h"
#include "preload/source.h"
#include "preload/staging.h"

/* The longest wait for the stream: this, and a nanosecond for each byte. */
#define LEAST_WAIT MILLISECOND

struct attempt {
    struct copy copy;
    const struct cuda *cuda;
    int device;
    struct source source;
    void *event;
};

static enum outcome check(int code, const char *doing)
{
    struct error error;
    return cuda_check(code, doing, &error) ? report_failure(&error) : ON_DEVICE;
}

struct pointer {
    unsigned type, managed; /* `type` is 0 for memory that CUDA does not know */
    int device;
    uint64_t start, bytes; /* of its allocation */
};

static int describe(const struct cuda *cuda, uint64_t address, struct pointer *pointer)
{
    int attributes[] = {CUDA_POINTER_TYPE, CUDA_POINTER_MANAGED, CUDA_POINTER_DEVICE,
                        CUDA_POINTER_RANGE_START, CUDA_POINTER_RANGE_SIZE};
    void *values[] = {&pointer->type, &pointer->managed, &pointer->device, &pointer->start,
                      &pointer->bytes};
    *pointer = (struct pointer){0};
    return cuda->pointer_attributes(ARRAY_LEN(attributes), attributes, values, address);
}

/*
 * A copy from pinned memory, or one in a graph, reads its source later, when that may have changed.
 * A copy that overruns its target must fail as a whole.
 */
static enum outcome check_call(struct attempt *attempt)
{
    const struct cuda *cuda = attempt->cuda;
    struct copy copy = attempt->copy;
    struct pointer from, to;
    int capture = 0, code = cuda->is_capturing(copy.stream, &capture);
    if (code || capture)
        return code && code != CUDA_CAPTURE_IMPLICIT ? check(code, "use the stream") : CAPTURING;
    if (describe(cuda, copy.from, &from) || from.type)
        return SOURCE_PINNED;
    bool plain = !cuda->current_device(&attempt->device) && !describe(cuda, copy.to, &to) &&
                 to.type == CUDA_DEVICE_MEMORY && !to.managed && to.device == attempt->device;
    return plain && copy.bytes <= sub_or_zero(to.start + to.bytes, copy.to) ? ON_DEVICE
                                                                            : OTHER_TARGET;
}

/*
 * Earlier work in the stream may change the source, so that must end first. It may also be waiting
 * for something that the program does only after this call. So the wait is limited to about the
 * time of an ordinary copy, which is made if the stream is still busy then.
 */
static enum outcome await_stream(struct attempt *attempt)
{
    const struct cuda *cuda = attempt->cuda;
    uint64_t deadline = clock_now() + LEAST_WAIT + attempt->copy.bytes;
    int code = cuda->record_event(attempt->event, attempt->copy.stream);
    if (!code)
        while ((code = cuda->query_event(attempt->event)) == CUDA_NOT_READY &&
               clock_now() < deadline)
            sched_yield();
    return code == CUDA_NOT_READY ? STREAM_BUSY : check(code, "wait for the stream");
}

/* Returns once the staging buffer may be filled again. */
static enum outcome copy_out(struct attempt *attempt, uint64_t to, const char *from,
                             uint64_t length)
{
    const struct cuda *cuda = attempt->cuda;
    void *stream = attempt->copy.stream;
    int code = cuda->on_device(to, (uintptr_t)from, length, stream);
    if (code)
        return check(code, "copy on the GPU");
    if (cuda->record_event(attempt->event, stream) || cuda->await_event(attempt->event))
        return check(cuda->await_stream(stream), "copy on the GPU");
    return ON_DEVICE;
}

static bool holds(const struct staging_buffer *buffer, const struct source *source, uint64_t offset)
{
    return !memcmp(&buffer->contents, &source->contents, sizeof source->contents) &&
           buffer->range.start <= offset && offset < buffer->range.end;
}

/*
 * Switching the GPU to the daemon and back takes longer than filling the whole buffer. So it is
 * filled to its end, and the copies of the next tensors mostly find their bytes there.
 */
static int64_t fill(struct staging_buffer *buffer, const struct source *source, uint64_t offset)
{
    struct error error;
    struct vramfs_range range = {offset, 0, buffer->memory->bytes};
    int64_t got = transfer_read_directly(source->fd, buffer->memory, range, &error);
    if (got < 0)
        report_failure(&error);
    buffer->contents = source->contents;
    buffer->range = (struct byte_range){offset, offset + (got < 0 ? 0 : (uint64_t)got)};
    return got;
}

static enum outcome copy_pieces(struct attempt *attempt)
{
    const struct source *source = &attempt->source;
    struct staging_buffer *buffer;
    enum outcome outcome = staging_acquire(attempt->device, source->contents.volume, &buffer);
    if (outcome != ON_DEVICE)
        return outcome;
    int64_t got = 1;
    for (uint64_t done = 0, length; outcome == ON_DEVICE && done < attempt->copy.bytes;
         done += length) {
        uint64_t offset = source->offset + done;
        if (!holds(buffer, source, offset))
            got = fill(buffer, source, offset);
        length = min_u64(attempt->copy.bytes - done, buffer->range.end - offset);
        outcome = got < 0 ? FAILED
                  : !got
                      ? PAST_END
                      : copy_out(attempt, attempt->copy.to + done,
                                 buffer->memory->address + (offset - buffer->range.start), length);
    }
    staging_release(attempt->device, source->contents.volume, got == NO_DIRECT_PATH);
    return outcome;
}

static enum outcome run(struct attempt *attempt)
{
    struct byte_range addresses = {attempt->copy.from, attempt->copy.from + attempt->copy.bytes};
    enum outcome outcome = source_open(&attempt->source, addresses);
    if (outcome == ON_DEVICE)
        outcome = check_call(attempt);
    if (outcome == ON_DEVICE)
        outcome = check(attempt->cuda->create_event(&attempt->event, CUDA_EVENT_UNTIMED),
                        "create an event");
    if (outcome == ON_DEVICE) {
        outcome = await_stream(attempt);
        if (outcome == ON_DEVICE)
            outcome = source_prepare(&attempt->source, addresses);
        if (outcome == ON_DEVICE)
            outcome = copy_pieces(attempt);
        attempt->cuda->destroy_event(attempt->event);
    }
    source_close(&attempt->source, outcome, attempt->copy.bytes);
    return outcome;
}

/* In the default mode, our calls would break a graph that another thread is capturing. */
static enum outcome run_relaxed(struct copy copy)
{
    struct error error;
    struct attempt attempt = {copy, .cuda = cuda_load(&error)};
    if (!attempt.cuda)
        return report_failure(&error);
    int mode = CUDA_CAPTURE_RELAXED;
    enum outcome outcome = check(attempt.cuda->exchange_capture_mode(&mode), "use CUDA");
    if (outcome == ON_DEVICE) {
        outcome = run(&attempt);
        attempt.cuda->exchange_capture_mode(&mode);
    }
    return outcome;
}

static bool is_host_to_device(struct copy copy)
{
    if (!copy.any_direction)
        return true;
    const struct cuda *cuda = cuda_load(&(struct error){0});
    struct pointer from, to;
    return cuda && !describe(cuda, copy.from, &from) && !describe(cuda, copy.to, &to) &&
           from.type != CUDA_DEVICE_MEMORY && to.type == CUDA_DEVICE_MEMORY;
}

bool copy_on_device(struct copy copy)
{
    bool mapped = copy.bytes && copy.bytes <= UINT64_MAX - copy.from &&
                  mappings_hold(copy.from, copy.from + 1);
    if (!mapped && !report_wanted())
        return false;
    /* A thread that was cancelled in one of our system calls would keep the staging buffer locked.
     */
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    enum outcome outcome = NOT_MAPPED;
    if (is_host_to_device(copy)) {
        outcome = mapped ? run_relaxed(copy) : NOT_MAPPED;
        report_copy(outcome, copy.bytes);
    }
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return outcome == ON_DEVICE;
}

uint64_t copy_reclaimable_bytes(void)
{
    const struct cuda *cuda = staging_was_used() ? cuda_load(&(struct error){0}) : NULL;
    int device;
    return cuda && !cuda->current_device(&device) ? staging_bytes(device) : 0;
}
