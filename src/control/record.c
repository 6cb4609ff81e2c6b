#include "control/record.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

#define LIFETIME (60 * SECOND * RECORD_MINUTES)

struct record *record_named(struct control *control, const char *id)
{
    struct record *record = control->records;
    while (record && strcmp(record->id, id) != 0)
        record = record->next;
    return record;
}

struct record *record_numbered(struct control *control, uint64_t number)
{
    struct record *record = control->records;
    while (record && record->number != number)
        record = record->next;
    return record;
}

/* Returns the link that points to `record`; for NULL, the link at the end of the list. */
static struct record **link_to(struct control *control, const struct record *record)
{
    struct record **link = &control->records;
    while (*link != record)
        link = &(*link)->next;
    return link;
}

static void free_if_unused(struct record *record)
{
    if (record->handles || !record->forgotten)
        return;
    job_close(record->job);
    request_buffer_clear(&record->draft.request);
    free(record);
}

static void forget_at(struct record **link)
{
    struct record *record = *link;
    *link = record->next;
    record->forgotten = true;
    if (record->job)
        job_cancel(record->job);
    free_if_unused(record);
}

void record_forget(struct control *control, struct record *record)
{
    forget_at(link_to(control, record));
}

void record_put(struct record *record)
{
    record->handles--;
    free_if_unused(record);
}

static bool is_refusal_of(const struct record *record, uid_t uid)
{
    return record->uid == uid && record_visible(record) && !record->job;
}

/* Forgets the user's oldest refusals until there is room for one more. */
static void forget_old_refusals(struct control *control, uid_t uid)
{
    unsigned count = 0;
    for (const struct record *record = control->records; record; record = record->next)
        count += is_refusal_of(record, uid);
    for (struct record **link = &control->records; *link && count >= RECORD_REFUSALS;) {
        if (is_refusal_of(*link, uid)) {
            forget_at(link);
            count--;
        } else {
            link = &(*link)->next;
        }
    }
}

int record_create(struct control *control, const char *id, uid_t uid, bool append,
                  struct record **out)
{
    struct record *old = record_named(control, id);
    if (old && (old->uid != uid || old->job || old->state == RECORD_STARTING))
        return -EEXIST;
    size_t id_bytes = strlen(id) + 1;
    struct record *record = *out = malloc(sizeof *record + id_bytes);
    if (!record)
        return -ENOMEM;
    struct draft empty = {.request = request_buffer_begin(control, uid)};
    *record =
        (struct record){.number = ++control->last_record, .uid = uid, .handles = 1, .draft = empty};
    memcpy(record->id, id, id_bytes);
    if (old && append) {
        record->draft = old->draft;
        old->draft = empty;
    }
    if (old)
        record_forget(control, old);
    forget_old_refusals(control, uid);
    *link_to(control, NULL) = record;
    return 0;
}

static bool has_expired(const struct record *record, uint64_t now)
{
    uint64_t since = record->job ? job_ended_at(record->job) : record->touched;
    return now == UINT64_MAX || (record_visible(record) && since && since + LIFETIME <= now);
}

void record_sweep(struct control *control, uint64_t now)
{
    for (struct record **link = &control->records; *link;) {
        if (has_expired(*link, now))
            forget_at(link);
        else
            link = &(*link)->next;
    }
}
