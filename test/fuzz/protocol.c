/*
 * The input's first byte says what the rest is: 'a' a daemon's answer, 's' a transfer of shared
 * memory, and any other a client's message. lib/call.c is compiled to use the two calls below.
 */
#include <stdarg.h>
#include <sys/types.h>

#include "lib/call.h"
#include "proto/share.h"
#include "request_check.h"
#include "stats/options.h"
#include "tools/table.h"

int fuzz_ioctl(int fd, unsigned long command, ...);
ssize_t fuzz_read(int fd, void *data, size_t length);

static struct {
    struct buf heard;
    bool started;
    struct attachment answer;
    size_t reads;
} peer;

int fuzz_ioctl(int fd, unsigned long command, ...)
{
    (void)fd;
    size_t length = _IOC_SIZE(command);
    va_list arguments;
    va_start(arguments, command);
    buf_add(&peer.heard, va_arg(arguments, const char *), length);
    va_end(arguments);
    REQUIRE(!peer.started && (command == CTL_APPEND(length) || command == CTL_START(length)));
    peer.started = command == CTL_START(length);
    return 0;
}

/* In turn: all that is asked for, a few bytes, and an interruption. */
ssize_t fuzz_read(int fd, void *data, size_t length)
{
    (void)fd;
    REQUIRE(peer.started);
    errno = EINTR;
    if (++peer.reads % 3 == 2)
        return -1;
    length = min_u64(peer.reads % 3 ? peer.reads % 11 + 1 : length, peer.answer.length);
    memcpy(data, peer.answer.data, length);
    peer.answer = (struct attachment){peer.answer.data + length, peer.answer.length - length};
    return (ssize_t)length;
}

/* Messages */

static void check_message(const char *data, size_t size)
{
    struct ctl_message message;
    int status = ctl_decode(data, size, operation_find, &message);
    REQUIRE(!status || status == -EBADMSG || status == -EPROTONOSUPPORT);
    if (!status) {
        size_t dropped = 0; /* the path of a binding that has failed is not sent */
        for (size_t i = 0; i < BUF_COUNT(&message.bindings, struct binding); i++) {
            struct binding binding = BUF_ITEMS(&message.bindings, struct binding)[i];
            REQUIRE(binding.status <= BINDING_SKIP && binding.status >= -EHWPOISON);
            dropped += binding.status ? strlen(binding.path) : 0;
        }
        struct buf again = {0};
        ctl_encode(&message, &again);
        REQUIRE(again.length == size - dropped && (dropped || !memcmp(again.data, data, size)));
        buf_free(&again);
        check_request(message.operation, &message.words,
                      message.attachments.length
                          ? *BUF_ITEMS(&message.attachments, struct attachment)
                          : (struct attachment){0});
    }
    ctl_message_free(&message);
}

/* Answers */

struct transcript {
    struct buf bytes;
    uint64_t channel_sum, empty_frames;
};

static int transcribe(void *context, enum ctl_channel channel, const char *data, size_t length,
                      struct error *error)
{
    struct transcript *transcript = context;
    transcript->channel_sum += channel * length;
    transcript->empty_frames += !length;
    return buf_add(&transcript->bytes, data, length) ? 0 : error_no_memory(error);
}

/* The plain way to read frames, with all of them at hand. */
static int expect_answer(const char *data, size_t size, struct transcript *transcript)
{
    struct ctl_frame frame;
    struct error error;
    for (size_t at = 0; at + sizeof frame <= size; at += frame.length) {
        memcpy(&frame, data + at, sizeof frame);
        at += sizeof frame;
        if (frame.channel == CTL_EXIT)
            return at < size ? (uint8_t)data[at] : -EIO;
        if (at < size || !frame.length)
            transcribe(transcript, frame.channel, data + at, min_u64(frame.length, size - at),
                       &error);
    }
    return -EIO;
}

static void check_answer(const char *data, size_t size)
{
    struct transcript got = {0}, expected = {0};
    struct listener listener = {transcribe, .context = &got};
    struct ctl_message message = {.operation = &operation_stats};
    struct buf sent = {0};
    struct error error = {""};
    for (int i = 0; i < 3; i++) /* so that a long input takes several pieces */
        BUF_PUSH(&message.attachments, ((struct attachment){data, size}));
    peer.answer = (struct attachment){data, size};
    int status = explained(call_daemon(-1, &message, &listener, &error), &error);
    ctl_encode(&message, &sent);
    REQUIRE(same_bytes(&peer.heard, &sent));
    REQUIRE(status == expect_answer(data, size, &expected));
    REQUIRE(same_bytes(&got.bytes, &expected.bytes) && got.channel_sum == expected.channel_sum &&
            got.empty_frames == expected.empty_frames);
    buf_free(&got.bytes);
    buf_free(&expected.bytes);
    buf_free(&sent);
    buf_free(&peer.heard);
    memset(&peer, 0, sizeof peer);
    ctl_message_free(&message);
}

/* Transfers */

static void check_transfer(const char *data, size_t size)
{
    struct share_transfer transfer;
    int count = share_decode(data, size, &transfer);
    if (count == -EBADMSG)
        return;
    REQUIRE(count >= 0 && count <= SHARE_RANGES && share_transfer_bytes((size_t)count) == size);
    uint64_t memory_bytes = transfer.token.slot; /* any number will do */
    unsigned __int128 total = 0;
    bool inside = true;
    for (const struct share_range *range = transfer.ranges; range < transfer.ranges + count;
         range++) {
        unsigned __int128 length = range->length;
        inside &= range->memory_offset + length <= memory_bytes &&
                  range->file_offset + length <= INT64_MAX;
        total += length;
    }
    int status = share_check_ranges(transfer.ranges, (size_t)count, memory_bytes, SHARE_HOST_BYTES);
    REQUIRE(!status == (inside && total <= SHARE_HOST_BYTES));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size)
        (*data == 'a'   ? check_answer
         : *data == 's' ? check_transfer
                        : check_message)((const char *)data + 1, size - 1);
    return 0;
}
