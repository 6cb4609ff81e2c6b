/*
 * Queues the members of a round. Their data is written to nameless files while the workspace is
 * held, and the files get their names afterwards.
 */
#include <errno.h>
#include <string.h>

#include "job/announcer.h"
#include "job/sink.h"
#include "tools/extract/job.h"

#define MAX_QUEUED_MEMBERS 8192
#define MAX_QUEUED_BYTES (16 * MIB)

/*
 * Records are printed only once it is certain that vramfs-extract will not start again. It also
 * takes an archive with more of them than this, since it prints as it goes.
 */
#define MAX_RECORD_BYTES (64 * MIB)

/* A helper process is started for the events once this many bytes of paths have gathered. */
#define MAX_UNANNOUNCED_BYTES MIB

struct queued {
    struct member member;
    void *file;   /* NULL if the member has no body, or was refused */
    bool skipped; /* the member is not to be made, and is empty here */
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

/* Returns 1 if the member is to be made, 0 if not, or a negative errno. */
static int admit(struct extraction *extraction, const struct member *member)
{
    struct selection *selection = extraction->tree.selection;
    /* If old files are kept, a trial pass has checked this, and it is too late to hand over. */
    bool is_committed = extraction->tree.keep && selection_makes_files(selection->rules);
    if (selection->records.length > MAX_RECORD_BYTES && !is_committed)
        return -ENODATA;
    int status = selection_choose(selection, member);
    if (status <= 0 || (status = selection_note(selection, member)) ||
        (selection->records.length && (status = tree_charge(&extraction->tree))))
        return status;
    return selection_makes_files(selection->rules);
}

/* The body of a member that is not made still needs a place in the queue, to be dropped there. */
static int skip(struct extraction *extraction, const struct member *member)
{
    struct queued queued = {.skipped = true};
    if (member_has_body(member) && !BUF_PUSH(&extraction->queue, queued))
        return -ENOMEM;
    extraction->writing = member_has_body(member);
    return 0;
}

int extract_member(struct extraction *extraction, const struct member *member)
{
    int admitted = admit(extraction, member);
    if (admitted <= 0)
        return admitted ? admitted : skip(extraction, member);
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
    if (!queued->skipped && !member_has_body(&queued->member))
        return tree_add(&extraction->tree, &queued->member);
    return file ? tree_commit(&extraction->tree, &queued->member, file) : 0;
}

static int send_to_vramctl(struct job *job, const struct buf *made)
{
    int status = 0;
    for (size_t at = 0; !status && at < made->length; at += PIPE_BYTES)
        status = job_send_file(job, made->data + at, min_u64(made->length - at, PIPE_BYTES));
    return status;
}

int extract_announce(struct extraction *extraction, bool last)
{
    struct job *job = extraction->job;
    struct buf *made = extraction->tree.made;
    int status = 0;
    if (made->failed)
        status = -ENOMEM;
    else if (job->framed)
        status = send_to_vramctl(job, made);
    else if (!last && made->length < MAX_UNANNOUNCED_BYTES)
        return 0;
    else if (made->length)
        announcer_run(job, extraction->tree.root, strlen(job->output_path), made);
    buf_truncate(made, 0);
    return status;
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
    int sent = extract_announce(extraction, false);
    return status ? status : result ? result : sent;
}

void extract_discard_queue(struct extraction *extraction)
{
    for (size_t i = 0; i < queue_length(extraction); i++)
        discard(extraction, &queue_of(extraction)[i]);
    buf_free(&extraction->queue);
    extraction->writing = false;
}
