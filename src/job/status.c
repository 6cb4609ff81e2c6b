/* Reports on jobs: the status of one, and the `jobs` command, which lists them. */
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/size.h"
#include "job/registry.h"
#include "text/json.h"

#define ROW "%-9s  %-9s  %-7s  %5s  %4s  %7s  %8s  "

static const char *const state_names[] = {
    [JOB_QUEUED] = "queued", [JOB_RUNNING] = "running",     [JOB_DONE] = "done",
    [JOB_FAILED] = "failed", [JOB_CANCELLED] = "cancelled",
};

uint64_t job_ended_at(const struct job *job)
{
    return job->ended;
}

bool job_succeeded(const struct job *job)
{
    return job->state == JOB_DONE;
}

const char *job_failure(const struct job *job)
{
    return job->state > JOB_DONE ? job->final_error.text : NULL;
}

struct ctl_progress job_progress(const struct job *job)
{
    uint64_t total = job->total_bytes;
    return (struct ctl_progress){job->state == JOB_DONE ? total : min_u64(job->done_bytes, total),
                                 total};
}

static void advance(void *context, uint64_t done_bytes, uint64_t total_bytes)
{
    struct job *job = context;
    job->done_bytes = done_bytes;
    job->total_bytes = total_bytes;
}

static int stopped(void *job)
{
    return job_stopped(job);
}

struct store_progress job_store_progress(struct job *job)
{
    return (struct store_progress){advance, stopped, job};
}

static uint64_t elapsed(const struct job *job)
{
    uint64_t ended = job->ended;
    return (ended ? ended : clock_now()) - job->started;
}

static const char *source_of(const struct job *job)
{
    return job->name ? "json" : job->framed ? "vramctl" : "file";
}

void job_print_status(const struct job *job, struct document *document)
{
    /* Read first, so that the other fields are at least as new. */
    enum job_state state = job->state;
    struct ctl_progress progress = job_progress(job);
    document_open_object(document, NULL);
    if (job->name)
        document_string(document, "id", job->name);
    document_string(document, "state", state_names[state]);
    if (state == JOB_FAILED)
        document_string(document, "error", job->final_error.text);
    document_string(document, "operation", job->request.operation->name);
    document_string(document, "source", source_of(job));
    document_number(document, "uid", job->caller.uid);
    document_number(document, "done_bytes", progress.done_bytes);
    document_number(document, "total_bytes", progress.total_bytes);
    document_number(document, "elapsed_ms", elapsed(job) / MILLISECOND);
    if (state >= JOB_DONE)
        document_number(document, "exit_status", (uint64_t)job->exit_status);
    document_close(document);
}

static void print_row(const struct job *job, struct buf *out)
{
    enum job_state state = job->state;
    struct ctl_progress progress = job_progress(job);
    char uid[16], share[16], seconds[32];
    snprintf(uid, sizeof uid, "%u", job->caller.uid);
    snprintf(share, sizeof share, "%u%%", state == JOB_DONE ? 100 : ctl_progress_percent(progress));
    snprintf(seconds, sizeof seconds, "%.1f", (double)elapsed(job) / SECOND);
    buf_printf(out, ROW, state_names[state], job->request.operation->name, source_of(job), uid,
               share, size_format(progress.total_bytes).text, seconds);
    const char *name = job->name ? job->name : "-";
    /* Another user chose this ID, and it must not send escape codes to a terminal. */
    json_add_escaped(out, name, strlen(name));
    buf_add_char(out, '\n');
}

static void list_job(const struct job *other, void *context)
{
    struct job *job = context;
    if (other == job || !registry_may_see(job, other))
        return;
    if (job->request.json)
        job_print_status(other, &job->document);
    else
        print_row(other, &job->out);
}

static int run(struct job *job)
{
    if (job->request.json)
        document_open_array(&job->document, "jobs");
    else
        buf_printf(&job->out, ROW "ID\n", "STATE", "OPERATION", "SOURCE", "UID", "DONE", "OF",
                   "SECONDS");
    registry_visit(job->jobs, list_job, job);
    return 0;
}

const struct job_type job_jobs = {.run = run};
