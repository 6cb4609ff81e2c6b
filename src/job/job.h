/*
 * A job is one request being carried out on a thread of its own. This header is what a tool sees of
 * it. Only the job's own thread may use these fields and functions, except where noted.
 *
 *   runner.c      admits a job, takes its view, starts its thread and ends it
 *   registry.c    the state that all jobs of a volume share, and the list of jobs
 *   quota.c       limits on what each user may hold in the daemon
 *   load.c        reads the files that options name, such as grep's -f
 *   workspace.c   lends a job the memory in which its kernels run
 *   window.c      cuts the job's files into batches, one for each kernel launch
 *   sink.c        the output file of a tool that writes one
 *   announcer.c   raises inotify events for the files that a job has made
 *   output.c      standard output, messages and JSON, on their way to the pipe
 *   pipe.c        the queue of bytes between a job and its client
 *   status.c      progress reports, and the `jobs` command
 *   link_speed.c  measures the link between the host and each card
 *
 * Lock order: jobs->lock or the locks of fs/, then a pipe's lock. The workspaces' lock is never
 * held together with another.
 */
#pragma once

#include "fs/view.h"
#include "job/runner.h"
#include "text/document.h"

enum job_state {
    JOB_QUEUED,
    JOB_RUNNING,
    JOB_DONE, /* this state and the later ones mean that the job has ended */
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
    /* The job's input files, frozen at its start (fs/view.h); NULL unless it `reads_files`. */
    struct view *view;
    size_t first_path; /* the index in `request.paths` of the first path that the view covers */
    /* `request.output` from the volume's root; NULL if there is no output file on this volume. */
    char *output_path;
    void *prepared; /* private to the tool: set by job_type.prepare, freed by job_type.release */

    struct buf out;           /* standard output that has not been sent yet */
    struct document document; /* writes to `out`; with --json, its outer object is open */
    int exit_status;
    int cause;          /* the first negative errno that was reported to the client, or 0 */
    const char *ran_on; /* "gpu", "cpu" or "host"; the tool may change it */
    /* The tool explains here why `run` failed, if the errno does not say enough. */
    struct error failure;
    struct claim lines; /* QUOTA_LINE_BYTES, for grep; released when the job ends */
    /* QUOTA_LIST_BYTES, for extract's list of directories; released when the job ends. */
    struct claim directories;
    /* Progress through the view; the tool adds to it, and any thread may read it. */
    _Atomic uint64_t done_bytes;

    /* Private to this folder, but for `jobs`, `lends_input` and `total_bytes`, which some tools use
     * too. */
    struct jobs *jobs;
    struct job *next; /* under jobs->lock */
    bool admitted;
    bool lends_input;      /* see WORKSPACE_KEPT_INPUT_BYTES */
    bool holds_scratch;    /* see store_hold_scratch() */
    uint64_t absent_bytes; /* of the view, that were only in the backing folder at the start */
    _Atomic unsigned references;
    bool framed; /* see struct job_order */
    char *name;  /* the ID of a background job; NULL for any other */
    /* Charges for QUOTA_JOBS or QUOTA_REPORTS, _KEPT_JOBS, _LIST_BYTES and _RESULT_BYTES. */
    struct claim job_slot, kept_slot, lists, result;
    _Atomic enum job_state state;
    _Atomic uint64_t total_bytes, ended;
    uint64_t started;
    /*
     * Why the job failed, as its client is told. Other threads may read this and `exit_status`
     * once `state` shows that the job has ended.
     */
    struct error final_error;
    uint64_t sent_bytes;
    struct buf staged; /* output, in frames if `framed`, that is ready to be written to the pipe */
    struct pipe pipe;
};

/* What a tool provides to be run as a job. tools/table.h lists the tools. */
struct job_type {
    bool reads_files; /* the job gets a view of the request's paths */
    bool uses_kernels;
    bool patient; /* see struct view_request */

    /* Optional. The kernels that this tool defines, ended by NULL. Other tools may use them too. */
    const struct kernel *const *kernels;

    /* Optional. Runs before the submitting call returns, so that a bad request can fail it. */
    int (*prepare)(struct job *job, struct error *error);

    /* Optional. Chooses the files of the view: see `wanted` in fs/view.h. `context` is the job. */
    bool (*wanted)(const char *name, bool directory, bool operand, uint64_t deadline,
                   void *context);

    /* Sets `exit_status` and returns 0, or gives up with a negative errno. */
    int (*run)(struct job *job);

    /* Optional. Frees `prepared`, which may be NULL. */
    void (*release)(struct job *job);
};

/* Returns 0, or the negative errno with which the job must give up. Any thread may call it. */
static inline int job_stopped(const struct job *job)
{
    return job->pipe.stop;
}

/* Lets a long call into the store report the job's progress, and give up once it is stopped. */
struct store_progress job_store_progress(struct job *job);

/* What "ran_on" calls the device. */
static inline const char *job_device_type(const struct job *job)
{
    return device_info(job->device)->gpu ? "gpu" : "cpu";
}

/*
 * Send the pending output to the pipe: always, or only once much has piled up. Both may wait for
 * the client to read, so the caller must hold no workspace. Both fail if the job has been stopped.
 */
int job_flush(struct job *job);
int job_flush_if_full(struct job *job);

/* For sink.c: sends part of the output file as one CTL_FILE frame. Waits as job_flush() does. */
int job_send_file(struct job *job, const void *data, size_t length);

/* Prints a line on standard error, prefixed with the operation's name. */
void job_complain(struct job *job, const char *format, ...) PRINTF_LIKE(2, 3);

/*
 * As job_complain(), for advice. It is dropped if the client has no standard error, as with a
 * command file, where it would be mixed into the output of a job that succeeds.
 */
void job_advise(struct job *job, const char *text);

/*
 * Adds a string for each entry of the view with VIEW_LOOP to the open JSON array. Waits and fails
 * as job_flush() does.
 */
int job_describe_loops(struct job *job);

/* Reports a file that cannot be read, also in the open JSON object, and sets the exit status. */
void job_file_error(struct job *job, const char *name, int error);

/* For runner.c: start and end the job's answer. `failure` is NULL unless the job gave up. */
void job_begin_output(struct job *job);
void job_end_output(struct job *job, const char *failure);

/*
 * Charges all of a background job's output to its user. If that is over a limit, discards the
 * output, explains in `final_error` and returns -EFBIG.
 */
int job_reserve_result(struct job *job);
