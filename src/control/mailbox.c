/*
 * Mailboxes keep a command's answer between the descriptor that wrote the command and the one that
 * will read the answer.
 *
 * No timer runs for them: expired ones are freed when a control file is next looked up. A job that
 * waits for its reader holds files and a thread, so the job watches the same deadline itself.
 */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "control/internal.h"

#define LIFETIME (60 * SECOND * MAILBOX_MINUTES)

struct mailbox {
    struct mailbox *next;
    const struct operation *operation;
    uint64_t deadline;
    struct exchange exchange;
};

static void free_mailbox(struct mailbox *mailbox)
{
    if (mailbox)
        exchange_free(&mailbox->exchange);
    free(mailbox);
}

/* With control->lock held. */
static struct mailbox *unlink_mailbox(struct control *control, const struct operation *operation,
                                      uid_t uid)
{
    for (struct mailbox **link = &control->mailboxes; *link; link = &(*link)->next) {
        struct mailbox *mailbox = *link;
        if (mailbox->operation == operation && mailbox->exchange.caller.uid == uid) {
            *link = mailbox->next;
            return mailbox;
        }
    }
    return NULL;
}

int mailbox_post(struct control *control, const struct operation *operation,
                 struct exchange *exchange)
{
    struct mailbox *mailbox = malloc(sizeof *mailbox);
    if (!mailbox) {
        exchange_free(exchange);
        return -ENOMEM;
    }
    *mailbox = (struct mailbox){NULL, operation, clock_now() + LIFETIME, *exchange};
    if (exchange->answer)
        pipe_set_deadline(job_pipe(exchange->answer), mailbox->deadline);

    pthread_mutex_lock(&control->lock);
    struct mailbox *old = unlink_mailbox(control, operation, exchange->caller.uid);
    mailbox->next = control->mailboxes;
    control->mailboxes = mailbox;
    pthread_mutex_unlock(&control->lock);
    free_mailbox(old);
    return 0;
}

bool mailbox_collect(struct control *control, const struct operation *operation, uid_t uid,
                     struct exchange *out)
{
    pthread_mutex_lock(&control->lock);
    struct mailbox *mailbox = unlink_mailbox(control, operation, uid);
    pthread_mutex_unlock(&control->lock);
    if (!mailbox)
        return false;
    *out = mailbox->exchange;
    free(mailbox);
    if (out->answer)
        pipe_set_deadline(job_pipe(out->answer), 0);
    return true;
}

void mailbox_sweep(struct control *control, uint64_t now)
{
    pthread_mutex_lock(&control->lock);
    for (struct mailbox **link = &control->mailboxes; *link;) {
        struct mailbox *mailbox = *link;
        if (mailbox->deadline <= now) {
            *link = mailbox->next;
            free_mailbox(mailbox);
        } else {
            link = &mailbox->next;
        }
    }
    pthread_mutex_unlock(&control->lock);
}
