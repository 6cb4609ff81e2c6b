/* The files in jobs/ID. */
#include <errno.h>

#include "control/record.h"

static void print_status(const struct record *record, struct buf *out)
{
    struct document document = {.out = out};
    if (record->job) {
        job_print_status(record->job, &document);
    } else if (record_visible(record)) {
        document_open_object(&document, NULL);
        document_string(&document, "id", record->id);
        document_string(&document, "state", "failed");
        document_string(&document, "error", record->refusal.text);
        document_close(&document);
    }
}

void job_file_read_status(struct control *control, struct control_handle *handle,
                          struct control_read read)
{
    if (handle_needs_text(handle, read)) {
        pthread_mutex_lock(&control->lock);
        print_status(handle->record, &handle->text);
        pthread_mutex_unlock(&control->lock);
    }
    handle_read_text(handle, read);
}

/*
 * The files below exist only once the record is visible. From then on `record->job` does not
 * change, so they read it without control->lock.
 */

static void read_result(struct control *control, struct control_handle *handle,
                        struct control_read read)
{
    if (handle->record->job)
        control_read_job(handle->record->job, read);
    else
        job_file_read_status(control, handle, read);
}

static void read_nothing(struct control *control, struct control_handle *handle,
                         struct control_read read)
{
    (void)control, (void)handle;
    read.reply(read.request, "", 0);
}

static void read_wait(struct control *control, struct control_handle *handle,
                      struct control_read read)
{
    /* A read past the end of the result waits for the job to end, and then returns no bytes. */
    read.offset = UINT64_MAX;
    if (handle->record->job)
        control_read_job(handle->record->job, read);
    else
        read_nothing(control, handle, read);
}

static ssize_t write_cancel(struct control *control, struct control_handle *handle,
                            const char *data, size_t length)
{
    (void)control, (void)data;
    if (handle->record->job)
        job_cancel(handle->record->job);
    return (ssize_t)length;
}

/* Root may watch and cancel any job, but only the job's own user may read its result. */
static int open_result(struct control *control, struct control_handle *handle)
{
    (void)control;
    return handle->exchange.caller.uid == handle->record->uid ? 0 : -EACCES;
}

const struct file_type job_status_file = {.read = job_file_read_status};
const struct file_type job_result_file = {.open = open_result, .read = read_result};
const struct file_type job_wait_file = {.read = read_wait};
const struct file_type job_cancel_file = {.read = read_nothing, .write = write_cancel};
