/*
 * What the files of the extract tool share; job.c has a map of them.
 *
 * These functions fail with -ENODATA for an archive that is not, or is no longer, as vramfs wrote
 * it. vramfs-extract then extracts that archive from its start, and has the last word on whether it
 * is damaged. Other failures are explained in `job->failure`.
 *
 * A round takes a workspace, decompresses and checks some pieces in its scratch, copies them into
 * nameless files, releases the workspace, and only then names the files that are complete.
 */
#pragma once

#include "format/piece_index.h"
#include "job/job.h"
#include "job/workspace.h"
#include "tools/extract/extractor.h"
#include "tools/extract/target.h"

struct extraction {
    struct job *job;
    const struct store_file *archive;
    struct extract_target target;
    struct tree tree;
    unsigned warnings; /* a mask of enum extract_warning */

    /* Private to files.c. */
    struct buf queue; /* members that wait for their names, in order */
    uint64_t queued_bytes;
    bool writing; /* the body of the last queued member is still incomplete */
};

/* job.c */

/* A piece_read_fn, with an extraction for its context. */
int extract_read(void *context, uint64_t offset, void *data, size_t length);

/* Explains in `job->failure` that the archive is damaged, and returns -EBADMSG. */
int extract_damaged(struct extraction *extraction, const char *format, ...) PRINTF_LIKE(2, 3);

/*
 * Has vramctl do the work on the host, since it has the caller's exact rights and namespaces.
 * vramctl also prints the result. Returns 0.
 */
int extract_leave_to_client(struct job *job);

/* tar.c and zip.c */

/* If `index` is NULL, the archive is a plain tar and `container` is ignored. */
int extract_tar(struct extraction *extraction, const struct piece_index *index,
                enum piece_container container);
int extract_zip(struct extraction *extraction);

/*
 * files.c. The caller may hold a workspace, after workspace_allow_moves(), except in
 * extract_commit(), extract_announce() and extract_discard_queue().
 */

/*
 * Takes the next member. If it has a body, call extract_write() for its runs, with device
 * addresses, and then extract_end_body().
 */
int extract_member(struct extraction *extraction, const struct member *member);
int extract_write(struct extraction *extraction, uint64_t offset, uint64_t address,
                  uint64_t length);
void extract_end_body(struct extraction *extraction);

/* Whether the round should end before another member is taken. */
bool extract_queue_full(const struct extraction *extraction);

/*
 * Names the complete members in the queue, even if `status` tells of an earlier failure. Returns
 * `status`, or if that is 0 its own result.
 */
int extract_commit(struct extraction *extraction, int status);

/*
 * Has inotify events raised for what has been made: by vramctl, or else by a helper process, which
 * may be put off until the `last` call.
 */
int extract_announce(struct extraction *extraction, bool last);

void extract_discard_queue(struct extraction *extraction);
