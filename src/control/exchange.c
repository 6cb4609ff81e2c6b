/* Requests on their way in, and answers on their way out. */
#include <errno.h>
#include <string.h>

#include "control/internal.h"

struct intake intake_begin(struct control *control, uid_t uid)
{
    return (struct intake){.claim =
                               claim_begin(jobs_quota(control->jobs), uid, QUOTA_REQUEST_BYTES)};
}

int intake_add(struct intake *intake, const void *data, size_t length, struct error *error)
{
    int status = claim_set(&intake->claim, intake->text.length + length, error);
    if (status)
        return status;
    return buf_add(&intake->text, data, length) ? 0 : error_no_memory(error);
}

void intake_clear(struct intake *intake)
{
    buf_free(&intake->text);
    claim_drop(&intake->claim);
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
    *exchange = (struct exchange){.intake = intake_begin(control, caller->uid)};
    return caller_copy(&exchange->caller, caller);
}

void exchange_free(struct exchange *exchange)
{
    job_close(exchange->answer);
    intake_clear(&exchange->intake);
    caller_free(&exchange->caller);
}

void exchange_set_answer(struct exchange *exchange, struct job *answer)
{
    job_close(exchange->answer);
    exchange->answer = answer;
}
