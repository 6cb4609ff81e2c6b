/*
 * Queues the members of a round. Their data is written to nameless files while the workspace is
 * held, and the files get their names afterwards.
 */
#include <errno.h>
#include <string.h>

#include "job/sink.h"
#include "tools/extract/job.h"

#define MAX_QUEUED_MEMBERS 8192
#define MAX_QUEUED_BYTES (16 * MIB)

struct queued {
    struct member member;
    void *file; /* NULL if the member has no body, or was refused */
};

static struct queued *queue_of(const struct extraction *extraction)
{
    return BUF_ITEMS(&extraction->queue, struct queued);
}

static size_t queue_length(const struct extraction *extraction)
{
    return BUF_COUNT(&extraction->queue, struct queued);
}

static bool replaces_queued(const struct extraction *extraction, const struct buf *name)
{
    size_t length = name->length - (name->length && name->data[name->length - 1] == '/');
    for (size_t i = 0; i < queue_length(extraction); i++) {
        const struct buf *other = &queue_of(extraction)[i].member.name;
        if (length && other->length == length && !memcmp(other->data, name->data, length))
            return true;
    }
    return false;
}

int extract_member(struct extraction *extraction, const struct member *member)
{
    /* A directory is made at once, not queued, since the files that follow are made in it. */
    if (S_ISDIR(member->mode) && !replaces_queued(extraction, &member->name))
        return tree_add(&extraction->tree, member);
    struct queued queued = {0};
    if (member_copy(&queued.member, member) || !BUF_PUSH(&extraction->queue, queued)) {
        member_free(&queued.member);
        return -ENOMEM;
    }
    extraction->queued_bytes += member->name.length + member->link.length + member->xattrs.length;
    extraction->writing = member_has_body(member);
    struct queued *last = queue_of(extraction) + queue_length(extraction) - 1;
    return extraction->writing ? tree_create(&extraction->tree, member, &last->file) : 0;
}

int extract_write(struct extraction *extraction, uint64_t offset, uint64_t address, uint64_t length)
{
    struct queued *last = queue_of(extraction) + queue_length(extraction) - 1;
    struct fs_cancel_check cancel_check = job_cancel_check(extraction->job);
    struct fs_write write = {.offset = offset, .source = address, .length = length};
    ssize_t written = last->file ? fs_write(extraction->job->fs, last->file, &write, &cancel_check)
                                 : (ssize_t)length;
    if (written == (ssize_t)length)
        return 0;
    int stopped = job_stopped(extraction->job);
    return stopped
               ? stopped
               : tree_fail(&extraction->tree, &last->member, written < 0 ? (int)written : -ENOSPC);
}

void extract_end_body(struct extraction *extraction)
{
    void *file =
        extraction->writing ? queue_of(extraction)[queue_length(extraction) - 1].file : NULL;
    if (file)
        fs_trim_unconfirmed(extraction->job->fs, file);
    extraction->writing = false;
}

bool extract_queue_full(const struct extraction *extraction)
{
    return queue_length(extraction) >= MAX_QUEUED_MEMBERS ||
           extraction->queued_bytes >= MAX_QUEUED_BYTES ||
           extraction->target.notifications.length >= MAX_QUEUED_BYTES;
}

static void discard(struct extraction *extraction, struct queued *queued)
{
    if (queued->file)
        tree_discard(&extraction->tree, queued->file);
    member_free(&queued->member);
}

static int commit(struct extraction *extraction, struct queued *queued)
{
    void *file = queued->file;
    queued->file = NULL;
    if (!member_has_body(&queued->member))
        return tree_add(&extraction->tree, &queued->member);
    return file ? tree_commit(&extraction->tree, &queued->member, file) : 0;
}

int extract_commit(struct extraction *extraction, int status)
{
    struct error earlier = extraction->job->failure;
    struct queued *queue = queue_of(extraction);
    size_t whole = queue_length(extraction) - extraction->writing;
    int result = 0;
    extract_target_notify(&extraction->target);
    if (whole) /* wait once for all files, or each would wait for the launches of other jobs */
        device_drain(extraction->job->device);
    extraction->target.drained = whole > 0;
    for (size_t i = 0; i < whole; i++) {
        if (!result && !(result = job_stopped(extraction->job)))
            result = commit(extraction, &queue[i]);
        discard(extraction, &queue[i]);
    }
    if (extraction->writing)
        queue[0] = queue[whole];
    buf_truncate(&extraction->queue, extraction->writing * sizeof *queue);
    extraction->queued_bytes = 0;
    if (status)
        extraction->job->failure = earlier;
    return status ? status : result;
}

void extract_discard_queue(struct extraction *extraction)
{
    for (size_t i = 0; i < queue_length(extraction); i++)
        discard(extraction, &queue_of(extraction)[i]);
    buf_free(&extraction->queue);
    extraction->writing = false;
}
