/*
 * A job as its operation sees it. Only the job's own thread uses these fields and functions.
 *
 * Lock order: jobs->lock or the locks of fs/, then a pipe's lock. The workspaces' lock stands
 * alone.
 */
#pragma once

#include "base/document.h"
#include "fs/view.h"
#include "job/runner.h"

enum job_state {
    JOB_QUEUED,
    JOB_RUNNING,
    JOB_DONE, /* from here on it has ended */
    JOB_FAILED,
    JOB_CANCELLED,
};

struct job {
    struct fs *fs;
    struct store *store;
    struct device *device;
    struct workspaces *workspaces;
    uint64_t id;          /* never 0, and never used again */
    struct caller caller; /* a copy that lasts as long as the job */
    bool privileged;      /* root, or the mount's owner */

    struct request request;
    struct view *view;
    size_t first_path; /* of the request, the first that is in the view; the rest follow it */
    char *output_path; /* of the request's output, from the root; NULL if it streams */
    void *prepared;    /* the operation's own */

    struct buf out;           /* standard output that has not been sent yet */
    struct document document; /* writes to `out`; with --json, its outer object is open */
    int exit_status;
    int cause;                   /* the first negative errno that was reported, or 0 */
    const char *ran_on;          /* "gpu", "cpu" or "host"; the operation may change it */
    struct error failure;        /* why `run` gave up, where its errno does not say enough */
    struct claim lines;          /* QUOTA_LINE_BYTES; dropped when the job ends */
    struct claim directories;    /* QUOTA_LIST_BYTES, for those that extract has made; likewise */
    _Atomic uint64_t done_bytes; /* of the view; the operation adds to it, and any thread reads */

    /* Private to jobs.c, registry.c, output.c, status.c and save.c. */
    struct jobs *jobs;
    struct job *next; /* under jobs->lock */
    bool admitted;
    _Atomic unsigned references;
    bool framed;
    char *name; /* of a background job */
    struct claim job_slot, kept_slot, lists, result;
    _Atomic enum job_state state;
    _Atomic uint64_t total_bytes, ended;
    uint64_t started;
    struct error
        final_error; /* why it failed; others may read this and `exit_status` once it has */
    uint64_t sent_bytes;
    struct buf staged; /* ready for the pipe */
    struct pipe pipe;
};

struct job_type {
    bool reads_files; /* gets a view */
    bool uses_kernels;

    /* Optional. The kernels that this tool defines, ended by NULL. Other tools may use them too. */
    const struct kernel *const *kernels;

    /* Optional. Runs before the submitting call returns, so that a bad request can fail it. */
    int (*prepare)(struct job *job, struct error *error);

    /* Optional. As in a view_request, with the job for its context. */
    bool (*wanted)(const char *name, bool directory, bool operand, uint64_t deadline,
                   void *context);

    /* Sets `exit_status` and returns 0, or gives up with a negative errno. */
    int (*run)(struct job *job);

    /* Optional. Frees `prepared`, which may be NULL. */
    void (*release)(struct job *job);
};

/* 0, or the negative errno with which the job must give up. */
static inline int job_stopped(const struct job *job)
{
    return job->pipe.stop;
}

/* What "ran_on" calls the device. */
static inline const char *job_device_type(const struct job *job)
{
    return device_info(job->device)->gpu ? "gpu" : "cpu";
}

/* These two may wait for the reader, so no workspace may be held. They fail if the job is stopped.
 */
int job_flush(struct job *job);
int job_flush_if_full(struct job *job);

/* One CTL_FILE frame; for sink.c. It waits as they do. */
int job_send_file(struct job *job, const void *data, size_t length);

/* A line on standard error, after the operation's name. */
void job_complain(struct job *job, const char *format, ...) PRINTF_LIKE(2, 3);

/* Reports a file that cannot be read, also in the open JSON object, and sets the exit status. */
void job_file_error(struct job *job, const char *name, int error);

/* For jobs.c. `failure` is NULL unless the job gave up. */
void job_begin_output(struct job *job);
void job_end_output(struct job *job, const char *failure);

/* Finds room for all of a background job's output, or else drops that: -EFBIG, with `final_error`.
 */
int job_reserve_result(struct job *job);
