/*
 * A record holds the state of one ID in /.vramfs/jobs. It is created when pending/ID.json is
 * opened. Until the record has a job, its user may replace it, so that a refused request can be
 * corrected and sent again.
 *
 * control->lock guards all records, and the callers of these functions hold it.
 */
#pragma once

#include "control/internal.h"
#include "control/json_request.h"

#define RECORD_MINUTES 60  /* how long a record is kept after its job ends or is refused */
#define RECORD_REFUSALS 16 /* how many refused or unfinished records are kept for each user */

enum record_state {
    RECORD_DRAFT,      /* its request is being written, and it is not in jobs/ yet */
    RECORD_STARTING,   /* like a draft, but a write is using `draft` without the lock */
    RECORD_UNFINISHED, /* closed halfway; the request may be appended to */
    RECORD_REFUSED,
    RECORD_STARTED,
};

struct draft {
    struct request_buffer request;
    struct json_scanner scanner;
};

struct record {
    struct record *next; /* in rising order of number */
    uint64_t number;     /* never used again */
    uid_t uid;
    unsigned handles;
    bool forgotten; /* no longer in control->records; freed when its last handle closes */
    enum record_state state;
    uint64_t touched; /* clock_now() when it was started, refused or left unfinished */

    struct draft draft;
    int status;           /* of the write that was refused */
    struct error refusal; /* if unfinished or refused */
    struct job *job;      /* once started */
    char id[];
};

/* Whether jobs/ID exists. */
static inline bool record_visible(const struct record *record)
{
    return record->state >= RECORD_UNFINISHED;
}

/* Both return NULL if there is no such record. */
struct record *record_named(struct control *control, const char *id);
struct record *record_numbered(struct control *control, uint64_t number);

/*
 * Creates a record in the state RECORD_DRAFT, with one handle. With `append` it takes over the text
 * of the record that it replaces. Returns -EEXIST if the ID is in use, or -ENOMEM.
 */
int record_create(struct control *control, const char *id, uid_t uid, bool append,
                  struct record **out);

/* Makes the record's ID available again, and cancels its job. */
void record_forget(struct control *control, struct record *record);

/* Releases one handle's reference to the record. */
void record_put(struct record *record);

/* Forgets the records that have expired at `now`, a clock_now(), or all of them for UINT64_MAX. */
void record_sweep(struct control *control, uint64_t now);
