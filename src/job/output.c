/*
 * Collects a job's output and messages, frames them if the client asked, and writes them to the
 * pipe.
 */
#include <errno.h>
#include <string.h>

#include "job/job.h"
#include "text/json.h"

#define FLUSH_BYTES (256 * KIB)

static void stage(struct job *job, enum ctl_channel channel, const void *data, size_t length)
{
    struct ctl_frame frame = {channel, (uint32_t)length};
    if (job->framed)
        BUF_PUSH(&job->staged, frame);
    buf_add(&job->staged, data, length);
}

/* Moves `text` to `staged`. If `text` ran out of memory, the answer ends in an error. */
static void stage_text(struct job *job, enum ctl_channel channel, struct buf *text)
{
    if (text->failed)
        job->staged.failed = true;
    if (text->length)
        stage(job, channel, text->data, text->length);
    buf_truncate(text, 0);
}

/* Charges a background job's output so far to its user. Fails with -EFBIG past a limit. */
static int charge_result(struct job *job)
{
    uint64_t bytes = job->sent_bytes + job->staged.length + job->out.length;
    if (!job->pipe.keeps_bytes)
        return 0;
    if (bytes > JOB_RESULT_MIB * MIB)
        return error_set(&job->final_error, -EFBIG,
                         "the result is over the limit of %d MiB; ask for less, or use vramctl, "
                         "which streams it",
                         JOB_RESULT_MIB);
    return claim_set(&job->result, bytes, &job->final_error) ? -EFBIG : 0;
}

int job_reserve_result(struct job *job)
{
    int status = charge_result(job);
    if (!status)
        return 0;
    pipe_discard(&job->pipe);
    claim_drop(&job->result);
    buf_free(&job->out);
    buf_free(&job->staged);
    job->document = (struct document){.out = &job->out};
    job_begin_output(job);
    return status;
}

/* Writes `staged` and then `out`, which is not staged first since that would copy all of it. */
static int write_pending(struct job *job)
{
    size_t staged = job->staged.length;
    struct ctl_frame frame = {CTL_STDOUT, (uint32_t)job->out.length};
    if (job->framed && job->out.length)
        BUF_PUSH(&job->staged, frame);
    int status = pipe_write(&job->pipe, &job->staged, &job->out);
    if (status) {
        buf_truncate(&job->staged, staged);
        return status;
    }
    job->sent_bytes += job->staged.length + job->out.length;
    buf_truncate(&job->staged, 0);
    buf_truncate(&job->out, 0);
    return 0;
}

int job_flush(struct job *job)
{
    if (!job->staged.length && !job->staged.failed && !job->out.length && !job->out.failed)
        return job_stopped(job);
    int status = charge_result(job);
    if (!status)
        return write_pending(job);
    pipe_stop(&job->pipe, status);
    return status;
}

int job_flush_if_full(struct job *job)
{
    if (job->out.failed || job->out.length + job->staged.length >= FLUSH_BYTES)
        return job_flush(job);
    return job_stopped(job);
}

int job_send_file(struct job *job, const void *data, size_t length)
{
    stage(job, CTL_FILE, data, length);
    return job_flush(job);
}

void job_complain(struct job *job, const char *format, ...)
{
    /* Without frames, the message would land inside the JSON document. */
    if (job->request.json && !job->framed)
        return;
    struct buf line = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_printf(&line, "%s: ", job->request.operation->name);
    buf_vprintf(&line, format, arguments);
    buf_add_char(&line, '\n');
    va_end(arguments);
    stage_text(job, CTL_STDOUT, &job->out);
    stage_text(job, CTL_STDERR, &line);
    buf_free(&line);
}

void job_advise(struct job *job, const char *text)
{
    if (job->framed)
        job_complain(job, "warning: %s", text);
}

int job_describe_loops(struct job *job)
{
    int status = 0;
    for (size_t i = 0; !status && i < job->view->count; i++) {
        const struct view_entry *entry = &job->view->entries[i];
        if (entry->error != VIEW_LOOP)
            continue;
        document_open_string(&job->document, NULL);
        json_add_escaped(&job->out, entry->name, strlen(entry->name));
        buf_add_string(&job->out, ": " REQUEST_LOOP_TEXT);
        document_close(&job->document);
        status = job_flush_if_full(job);
    }
    return status;
}

void job_file_error(struct job *job, const char *name, int error)
{
    job->exit_status = job->request.operation->failure_status;
    if (!job->cause)
        job->cause = error;
    if (!*job->final_error.text)
        error_format(&job->final_error, "%.400s: %s", name, request_path_error(error));
    if (job->request.json)
        document_string(&job->document, "error", request_path_error(error));
    if (!job->request.silent || error == -EMEDIUMTYPE)
        job_complain(job, "%s: %s", *name || !job->request.implied_path ? name : ".",
                     request_path_error(error));
}

void job_begin_output(struct job *job)
{
    if (!job->request.json)
        return;
    document_open_object(&job->document, NULL);
    document_string(&job->document, "operation", job->request.operation->name);
}

void job_end_output(struct job *job, const char *failure)
{
    if (job->document.depth) {
        document_close_to(&job->document, 1);
        if (job->ran_on)
            document_string(&job->document, "ran_on", job->ran_on);
        if (failure)
            document_string(&job->document, "error", failure);
        document_number(&job->document, "exit_status", (uint64_t)job->exit_status);
        document_close(&job->document);
    }
    if (failure)
        job_complain(job, "%s", failure);
    stage_text(job, CTL_STDOUT, &job->out);
    uint8_t ending[] = {(uint8_t)job->exit_status, (uint8_t)-job->cause};
    if (job->framed)
        stage(job, CTL_EXIT, ending, sizeof ending);
    pipe_finish(&job->pipe, &job->staged);
    buf_free(&job->out);
    buf_free(&job->staged);
}
