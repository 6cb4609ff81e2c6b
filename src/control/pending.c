/* jobs/pending/ID.json: a request comes in, and starts its job in the write that completes it. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "control/record.h"

/*
 * Call under control->lock. Returns 1 if the data belongs to the draft, which the caller may then
 * use without the lock until end_write(). Returns 0 for blanks after a complete request, and
 * otherwise a negative errno.
 */
static int begin_write(struct record *record, const char *data, size_t length)
{
    if (record->state == RECORD_STARTED)
        return text_is_blank(data, length) ? 0 : -EEXIST;
    if (record->state == RECORD_REFUSED)
        return record->status;
    if (record->forgotten) /* a later open has taken the ID */
        return -EEXIST;
    record->state = RECORD_STARTING;
    return 1;
}

static int start(struct control *control, const struct job_order *order, struct job **out,
                 struct error *error)
{
    struct job *job;
    int status = job_start(control->jobs, order, &job);
    if (!job)
        return error_no_memory(error);
    if (!status) {
        *out = job;
        return 0;
    }
    error_format(error, "%s", job_failure(job));
    job_close(job);
    return status == -EAGAIN ? -EBUSY : status;
}

/* Adds the data to the draft and starts the job. Returns -EAGAIN if the request is incomplete. */
static int take_text(struct control *control, struct control_handle *handle, const char *data,
                     size_t length, struct job **job, struct error *error)
{
    struct draft *draft = &handle->record->draft;
    if (draft->request.text.length + length > JSON_REQUEST_MIB * MIB)
        return error_set(error, -E2BIG, "the request is over the limit of %d MiB; split it",
                         JSON_REQUEST_MIB);
    struct buf words = {0};
    struct job_order order = {
        .words = &words, .caller = &handle->exchange.caller, .name = handle->record->id};
    int status = request_buffer_add(&draft->request, data, length, error);
    if (!status)
        status = json_request_parse(&draft->scanner, &draft->request.text, &order.operation, &words,
                                    error);
    if (!status)
        status = start(control, &order, job, error);
    buf_free(&words);
    return status;
}

static void end_write(struct record *record, int status, struct job *job, const struct error *error)
{
    record->state = status == -EAGAIN ? RECORD_DRAFT : status ? RECORD_REFUSED : RECORD_STARTED;
    if (record->state == RECORD_DRAFT)
        return;
    request_buffer_clear(&record->draft.request);
    record->draft.scanner = (struct json_scanner){0};
    record->touched = clock_now();
    record->status = status;
    record->refusal = *error;
    record->job = job;
}

static ssize_t write_request(struct control *control, struct control_handle *handle,
                             const char *data, size_t length)
{
    pthread_mutex_lock(&control->lock);
    int status = begin_write(handle->record, data, length);
    pthread_mutex_unlock(&control->lock);
    if (status <= 0)
        return status ? status : (ssize_t)length;

    struct job *job = NULL;
    struct error error = {""};
    status = take_text(control, handle, data, length, &job, &error);
    pthread_mutex_lock(&control->lock);
    end_write(handle->record, status, job, &error);
    pthread_mutex_unlock(&control->lock);
    return status && status != -EAGAIN ? status : (ssize_t)length;
}

static void close_request(struct control *control, struct control_handle *handle)
{
    struct record *record = handle->record;
    if (record->state != RECORD_DRAFT || record->forgotten)
        return;
    if (!record->draft.request.text.length) {
        record_forget(control, record);
        return;
    }
    record->state = RECORD_UNFINISHED;
    record->touched = clock_now();
    error_format(&record->refusal, "the request ends before its JSON object does");
}

const struct file_type pending_file = {
    .read = job_file_read_status,
    .write = write_request,
    .close = close_request,
};
