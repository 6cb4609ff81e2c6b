/*
 * Runs requests, each on a thread of its own, with its caller's rights and on a frozen view.
 *
 * Functions are safe from many threads and never wait for a job, but for jobs_await() and
 * jobs_destroy().
 */
#pragma once

#include "base/document.h"
#include "fs/fs.h"
#include "job/pipe.h"
#include "job/quota.h"
#include "proto/protocol.h"

#define JOB_RESULT_MIB 64 /* of a job that keeps its result; see also quota.h */

struct jobs;
struct job;
struct job_type;
struct image;

/* Gives the job that carries out an operation. */
typedef const struct job_type *job_type_finder(const struct operation *operation);

/* Sets aside pinned memory and the device's scratch. NULL without memory. */
struct jobs *jobs_create(struct fs *fs, uid_t owner, job_type_finder *type_of);

/* For these two, every job must have been closed. They wait for their threads. */
void jobs_await(struct jobs *jobs);
void jobs_destroy(struct jobs *jobs);

/* Where a process that a job starts finds the volume. Set it before any job; it is not copied. */
void jobs_set_mountpoint(struct jobs *jobs, const char *path);

struct quota *jobs_quota(struct jobs *jobs);

/* The volume's image, or NULL. It is set before the first job, and outlives the last. */
struct image *jobs_image(const struct jobs *jobs);
void jobs_set_image(struct jobs *jobs, struct image *image);

/* Nothing that it points to is needed once job_start() has returned. */
struct job_order {
    const struct operation *operation;
    const struct buf *words; /* the arguments; see words.h */
    const struct caller *caller;

    /* Of struct attachment: the files that options name. With NULL, the volume is read. */
    const struct buf *attachments;

    /* What the paths mean. With neither of these, they start at the root. */
    const struct buf *bindings; /* of struct binding */
    struct inode *inode;        /* stands in for the only path */

    /* Answer in the frames of protocol.h. Otherwise output and messages are one text. */
    bool framed;

    /* The ID of a background job. It runs with nobody reading, and its pipe keeps the result. */
    const char *name;
};

/*
 * Takes the view and starts the job. Returns a negative errno if the request is bad or refused, or
 * if none of its paths can be read and it is no background job; the answer then says why. `*out` is
 * NULL only without memory.
 */
int job_start(struct jobs *jobs, const struct job_order *order, struct job **out);

/* A job that has failed with this message. NULL without memory. */
struct job *job_refuse(struct jobs *jobs, const struct operation *operation, const char *message);

/* Its answer. The caller may read it and set its deadline. */
struct pipe *job_pipe(struct job *job);

struct ctl_progress job_progress(const struct job *job);

/* Adds one object: what status.json holds. */
void job_print_status(const struct job *job, struct document *document);

/* The clock_now() of its end, or 0. */
uint64_t job_ended_at(const struct job *job);

bool job_succeeded(const struct job *job);

/* Why it failed, or was refused or cancelled. NULL if it has succeeded, or has not ended. */
const char *job_failure(const struct job *job);

/* Tells the job to stop. Its answer stays readable, and ends when it has. */
void job_cancel(struct job *job);

/* Cancels the job if it is still running, and gives it up. NULL is allowed. */
void job_close(struct job *job);

/* pipe_interrupt() for all jobs. */
void jobs_interrupt(struct jobs *jobs, void *request);
