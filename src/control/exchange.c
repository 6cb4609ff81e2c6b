/* Buffering a request while it arrives, and holding the job that answers it. */
#include <errno.h>
#include <string.h>

#include "control/internal.h"

struct request_buffer request_buffer_begin(struct control *control, uid_t uid)
{
    return (struct request_buffer){
        .claim = claim_begin(jobs_quota(control->jobs), uid, QUOTA_REQUEST_BYTES)};
}

int request_buffer_add(struct request_buffer *buffer, const void *data, size_t length,
                       struct error *error)
{
    int status = claim_set(&buffer->claim, buffer->text.length + length, error);
    if (status)
        return status;
    return buf_add(&buffer->text, data, length) ? 0 : error_no_memory(error);
}

void request_buffer_clear(struct request_buffer *buffer)
{
    buf_free(&buffer->text);
    claim_drop(&buffer->claim);
}

bool text_is_blank(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!text[i] || !strchr(" \t\r\n", text[i]))
            return false;
    return true;
}

int exchange_init(struct exchange *exchange, struct control *control, const struct caller *caller)
{
    *exchange = (struct exchange){.request = request_buffer_begin(control, caller->uid)};
    return caller_copy(&exchange->caller, caller);
}

void exchange_free(struct exchange *exchange)
{
    job_close(exchange->answer);
    request_buffer_clear(&exchange->request);
    caller_free(&exchange->caller);
}

void exchange_set_answer(struct exchange *exchange, struct job *answer)
{
    job_close(exchange->answer);
    exchange->answer = answer;
}
