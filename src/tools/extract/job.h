/*
 * What the files of extract share. Its functions give -ENODATA for an archive that is not, or is no
 * longer, as we wrote it: that is then extracted from its start by vramfs-extract, which also has
 * the last word on whether it is damaged. Other failures are explained in `job->failure`.
 *
 * A round takes a workspace, unpacks and checks some pieces in its scratch, copies them into
 * nameless files, gives the workspace back, and only then names the files that are whole.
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
    unsigned warnings; /* of enum extract_warning */

    /* Private to files.c. */
    struct buf queue; /* members that wait for their names, in order */
    uint64_t queued_bytes;
    bool writing; /* the last of them */
};

/* extract.c */

/* A piece_read_fn, with an extraction for its context. */
int extract_read(void *context, uint64_t offset, void *data, size_t length);

int extract_damaged(struct extraction *extraction, const char *format, ...) PRINTF_LIKE(2, 3);

/* tar.c and zip.c */

/* With no index, it is a plain tar. */
int extract_tar(struct extraction *extraction, const struct piece_index *index,
                enum piece_container container);
int extract_zip(struct extraction *extraction);

/* files.c. A workspace may be held, but not pinned, for all but the last two. */

/* After a member with a body come extract_write() for its runs, and extract_end_body(). */
int extract_member(struct extraction *extraction, const struct member *member);
int extract_write(struct extraction *extraction, uint64_t offset, uint64_t address,
                  uint64_t length);
void extract_end_body(struct extraction *extraction);

/* Whether the round should end before another member is taken. */
bool extract_queue_full(const struct extraction *extraction);

/* Names what is whole, even after the failure `status`. Returns that, or its own. */
int extract_commit(struct extraction *extraction, int status);
void extract_discard_queue(struct extraction *extraction);
