/*
 * A message is a header, the operation's name, the words, for each attachment a 32-bit length and
 * its bytes, and for each binding a 32-bit status and a path. Every string ends in a NUL.
 */
#include "proto/protocol.h"

#include <errno.h>
#include <string.h>

#include "text/words.h"

#define MAX_ERRNO 133

struct header {
    uint32_t version;
    uint32_t words_bytes;
    uint32_t attachment_count;
};

unsigned ctl_progress_percent(struct ctl_progress progress)
{
    double share = (double)progress.done_bytes / (double)max_u64(progress.total_bytes, 1);
    return share < 1 ? (unsigned)(100 * share) : 100;
}

void ctl_encode(const struct ctl_message *message, struct buf *out)
{
    const struct attachment *attachments = BUF_ITEMS(&message->attachments, struct attachment);
    struct header header = {CTL_VERSION, (uint32_t)message->words.length,
                            (uint32_t)BUF_COUNT(&message->attachments, struct attachment)};
    BUF_PUSH(out, header);
    words_add(out, message->operation->name);
    buf_add(out, message->words.data, message->words.length);
    for (size_t i = 0; i < header.attachment_count; i++) {
        uint32_t length = (uint32_t)attachments[i].length;
        BUF_PUSH(out, length);
        buf_add(out, attachments[i].data, length);
    }
    const struct binding *bindings = BUF_ITEMS(&message->bindings, struct binding);
    for (size_t i = 0; i < BUF_COUNT(&message->bindings, struct binding); i++) {
        int32_t status = bindings[i].status;
        BUF_PUSH(out, status);
        words_add(out, status ? "" : bindings[i].path);
    }
}

struct reader {
    const char *at;
    size_t left;
};

/* NULL if there are not that many bytes. */
static const char *take(struct reader *reader, size_t length)
{
    if (length > reader->left)
        return NULL;
    reader->at += length;
    reader->left -= length;
    return reader->at - length;
}

static const char *take_string(struct reader *reader)
{
    return take(reader, strnlen(reader->at, reader->left) + 1);
}

static int decode_attachments(struct reader *reader, uint32_t count, struct buf *attachments)
{
    for (; count; count--) {
        uint32_t length;
        const char *number = take(reader, sizeof length);
        if (!number)
            return -EBADMSG;
        memcpy(&length, number, sizeof length);
        struct attachment attachment = {take(reader, length), length};
        if (!attachment.data)
            return -EBADMSG;
        if (!BUF_PUSH(attachments, attachment))
            return -ENOMEM;
    }
    return 0;
}

static int decode_bindings(struct reader *reader, struct buf *bindings)
{
    while (reader->left) {
        int32_t status;
        const char *number = take(reader, sizeof status);
        const char *path = number ? take_string(reader) : NULL;
        if (!path)
            return -EBADMSG;
        memcpy(&status, number, sizeof status);
        if (status > BINDING_SKIP || status < -MAX_ERRNO)
            return -EBADMSG;
        struct binding binding = {status, path};
        if (!BUF_PUSH(bindings, binding))
            return -ENOMEM;
    }
    return 0;
}

int ctl_decode(const char *data, size_t length, operation_finder *find, struct ctl_message *message)
{
    *message = (struct ctl_message){0};
    struct header header;
    if (length < sizeof header)
        return -EBADMSG;
    memcpy(&header, data, sizeof header);
    if (header.version != CTL_VERSION)
        return -EPROTONOSUPPORT;

    struct reader reader = {data + sizeof header, length - sizeof header};
    const char *name = take_string(&reader);
    const char *words = name ? take(&reader, header.words_bytes) : NULL;
    if (!words || (header.words_bytes && words[header.words_bytes - 1]))
        return -EBADMSG;
    message->operation = find(name);
    if (!message->operation)
        return -EPROTONOSUPPORT;
    if (!buf_add(&message->words, words, header.words_bytes))
        return -ENOMEM;
    int status = decode_attachments(&reader, header.attachment_count, &message->attachments);
    return status ? status : decode_bindings(&reader, &message->bindings);
}

void ctl_message_free(struct ctl_message *message)
{
    buf_free(&message->words);
    buf_free(&message->attachments);
    buf_free(&message->bindings);
}
