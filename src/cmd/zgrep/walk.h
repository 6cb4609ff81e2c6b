/* Lists the files of a search, in grep's order, and sorts them into tasks. Not thread-safe. */
#pragma once

#include <fts.h>

#include "lib/mount.h"
#include "proto/request.h"

enum task_kind {
    TASK_NONE,
    TASK_DEVICE, /* files that follow each other, and that one daemon can search */
    TASK_HOST,   /* one other file */
    TASK_ERROR,  /* one file that cannot be searched */
};

struct task {
    enum task_kind kind;
    struct buf paths; /* a list of words; the caller frees it */
    bool standard_input;
    size_t mount; /* of TASK_DEVICE */
    int error;    /* of TASK_ERROR: a negative errno, which is -EDEADLK for a directory loop */
};

/* Set `request`, and leave the rest zero. */
struct walk {
    const struct request *request;
    size_t next_operand;
    FTS *tree; /* of the operand that is being descended */
    struct task ahead;
    struct locator locator;
};

/* Gives TASK_NONE at the end. For lack of memory, `paths` has failed. */
struct task walk_next(struct walk *walk);

void walk_free(struct walk *walk);
