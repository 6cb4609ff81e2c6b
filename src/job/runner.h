/*
 * Runs each request as a job: on a thread of its own, with its caller's rights, and on a view,
 * which is a frozen snapshot of the files that it names. This header is for those who start jobs;
 * job.h is for the tools that run as jobs.
 *
 * All functions are thread-safe, and only jobs_await() and jobs_destroy() wait for a job.
 */
#pragma once

#include "fs/fs.h"
#include "job/pipe.h"
#include "job/quota.h"
#include "proto/protocol.h"
#include "text/document.h"

#define JOB_RESULT_MIB 64 /* the most output that a background job may keep; see also quota.h */

struct jobs;
struct job;
struct job_type;
struct image;

/* Returns the job type that carries out an operation. */
typedef const struct job_type *job_type_finder(const struct operation *operation);

/* Also sets aside pinned memory and device scratch for the workspaces. NULL without memory. */
struct jobs *jobs_create(struct fs *fs, uid_t owner, job_type_finder *type_of);

/* Both wait for the threads of all jobs to end. Every job must have been closed first. */
void jobs_await(struct jobs *jobs);
void jobs_destroy(struct jobs *jobs);

/*
 * Tells child processes of jobs where the volume is mounted. Call it before any job starts. `path`
 * is not copied.
 */
void jobs_set_mountpoint(struct jobs *jobs, const char *path);

struct quota *jobs_quota(struct jobs *jobs);

/* The volume's image, or NULL. It is set before the first job, and outlives the last. */
struct image *jobs_image(const struct jobs *jobs);
void jobs_set_image(struct jobs *jobs, struct image *image);

/* What job_start() is to run. Nothing that it points to is needed once that call has returned. */
struct job_order {
    const struct operation *operation;
    const struct buf *words; /* the arguments; see words.h */
    const struct caller *caller;

    /*
     * Of struct attachment: the contents of the files that options name, as the client sent them.
     * If NULL, those files are read from the volume.
     */
    const struct buf *attachments;

    /* Both optional: how the request's paths map to files. By default they start at the root. */
    /* Of struct binding, as in struct ctl_message. */
    const struct buf *bindings;
    struct inode *inode; /* stands in for the only path */

    /*
     * Answer in the frames of proto/protocol.h. Otherwise output and messages form one plain text.
     */
    bool framed;

    /* If set, the ID of a background job, which runs with no reader and keeps its result. */
    const char *name;
};

/*
 * Takes the view and starts the job. Returns a negative errno if the request is bad or refused, or
 * if none of its paths can be read and it is no background job; the answer then says why. `*out` is
 * NULL only without memory.
 */
int job_start(struct jobs *jobs, const struct job_order *order, struct job **out);

/* Makes a job that has already failed with this message. Returns NULL without memory. */
struct job *job_refuse(struct jobs *jobs, const struct operation *operation, const char *message);

/* The pipe that carries the job's answer. The caller may read it and set its deadline. */
struct pipe *job_pipe(struct job *job);

struct ctl_progress job_progress(const struct job *job);

/* Adds one object: what status.json holds. */
void job_print_status(const struct job *job, struct document *document);

/* The clock_now() at which the job ended, or 0 if it has not. */
uint64_t job_ended_at(const struct job *job);

bool job_succeeded(const struct job *job);

/* Why it failed, or was refused or cancelled. NULL if it has succeeded, or has not ended. */
const char *job_failure(const struct job *job);

/* Tells the job to stop. Its answer stays readable, and ends once the job has stopped. */
void job_cancel(struct job *job);

/* Cancels the job if it is still running, and releases the caller's reference. NULL is allowed. */
void job_close(struct job *job);

/* Calls pipe_interrupt() on the pipe of every job. */
void jobs_interrupt(struct jobs *jobs, void *request);
