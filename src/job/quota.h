/* What one user, and all together, may hold in the daemon. Safe from many threads. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/log.h"

#define JOBS_PER_USER 64

/* quota.c has the other limits. */
enum quota_kind {
    QUOTA_JOBS,      /* running, or with an answer that is still open */
    QUOTA_REPORTS,   /* the same for jobs that read no files, which must work past that limit */
    QUOTA_KEPT_JOBS, /* in the job directory */
    QUOTA_HANDLES,
    QUOTA_REQUEST_BYTES, /* of requests on their way in */
    QUOTA_LIST_BYTES,    /* of the arguments and file lists of running jobs */
    QUOTA_RESULT_BYTES,
    QUOTA_LINE_BYTES,   /* of the lines that grep examines, and their matches */
    QUOTA_MEMORIES,     /* that libvramfs has registered */
    QUOTA_SHARED_BYTES, /* of those, in host memory */
    QUOTA_GPU_BYTES,
    QUOTA_KINDS,
};

struct quota {
    pthread_mutex_t lock; /* guards the rest; no other is taken inside it */
    uint64_t used[QUOTA_KINDS];
    struct buf accounts;
};

void quota_init(struct quota *quota);
void quota_destroy(struct quota *quota);

/* One holder's share, which starts at 0. All zeros is allowed for claim_drop(). */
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

/* Sets the share. Past a limit it stays as it was: -EBUSY, and `error` names the limit. */
int claim_set(struct claim *claim, uint64_t amount, struct error *error);
void claim_drop(struct claim *claim);
