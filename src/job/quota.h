/* Limits on what one user, and all users together, may hold in the daemon. Thread-safe. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/log.h"

#define JOBS_PER_USER 64
#define GPU_MAPPINGS_IN_ALL 4096

/* The limit for each kind is in the table in quota.c. */
enum quota_kind {
    QUOTA_JOBS, /* jobs that are running, or whose answer is still open */
    /*
     * Jobs that read no files, such as stats; counted apart so that they work when QUOTA_JOBS is
     * used up.
     */
    QUOTA_REPORTS,
    QUOTA_KEPT_JOBS,     /* jobs kept in the job directory */
    QUOTA_HANDLES,       /* open control files */
    QUOTA_REQUEST_BYTES, /* requests that are still being received */
    QUOTA_LIST_BYTES,    /* the arguments and file lists of running jobs */
    QUOTA_RESULT_BYTES,  /* the kept results of background jobs */
    QUOTA_LINE_BYTES,    /* the lines that grep examines on the host, and their matches */
    QUOTA_MEMORIES,      /* pieces of memory that libvramfs has registered */
    QUOTA_SHARED_BYTES,  /* registered host memory */
    QUOTA_GPU_BYTES,     /* registered GPU memory */
    QUOTA_GPU_MAPPINGS,  /* files whose own memory programs have mapped */
    QUOTA_KINDS,
};

struct quota {
    pthread_mutex_t lock; /* guards the rest; no other is taken inside it */
    uint64_t used[QUOTA_KINDS];
    struct buf accounts;
};

void quota_init(struct quota *quota);
void quota_destroy(struct quota *quota);

/*
 * The amount of one kind that one holder has charged to a user. It starts at 0. claim_drop() also
 * accepts a struct of all zeros.
 */
struct claim {
    struct quota *quota;
    uid_t uid;
    enum quota_kind kind;
    uint64_t amount;
};

static inline struct claim claim_begin(struct quota *quota, uid_t uid, enum quota_kind kind)
{
    return (struct claim){quota, uid, kind, 0};
}

/*
 * Changes the amount. Past a limit, leaves it unchanged and fails with -EBUSY, and `error` names
 * the limit. May also fail with -ENOMEM.
 */
int claim_set(struct claim *claim, uint64_t amount, struct error *error);
void claim_drop(struct claim *claim);
