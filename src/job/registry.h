/* The state that all jobs of a volume share, and the list of admitted jobs. Thread-safe. */
#pragma once

#include "job/job.h"
#include "job/link_speed.h"

struct jobs {
    struct fs *fs;
    uid_t owner;   /* who mounted the volume */
    uid_t manager; /* the user of uid=, or else `owner` */
    job_type_finder *type_of;
    const char *mountpoint; /* or NULL */
    struct image *image;
    struct workspaces *workspaces;
    struct quota quota;
    _Atomic uint64_t last_id;
    struct link_meter link;

    pthread_mutex_t lock;
    pthread_cond_t emptied;
    struct job *admitted; /* under the lock; oldest first */
};

static inline bool jobs_privileged(const struct jobs *jobs, uid_t uid)
{
    return uid == 0 || uid == jobs->owner;
}

/*
 * Whether the user may save, resize, release, reclaim and unmount. That is no right to read the
 * files of others, or to have the daemon use a host path.
 */
static inline bool jobs_may_manage(const struct jobs *jobs, uid_t uid)
{
    return jobs_privileged(jobs, uid) || uid == jobs->manager;
}

/* Call it before the volume is mounted. */
void jobs_set_manager(struct jobs *jobs, uid_t uid);

void registry_add(struct job *job);

/* `job->jobs` may be freed as soon as this has returned. */
void registry_remove(struct job *job);

/* Whether the caller of `job` may know of `other`. */
static inline bool registry_may_see(const struct job *job, const struct job *other)
{
    return job->caller.uid == 0 || job->caller.uid == other->caller.uid;
}

/* Visits the admitted jobs, oldest first, under jobs->lock. */
void registry_visit(struct jobs *jobs, void (*visit)(const struct job *job, void *context),
                    void *context);
