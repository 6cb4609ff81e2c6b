/*
 * The IDs of the job directory. A record begins when pending/ID.json is opened. Until it has a job
 * its user may replace it, so that a refused request can be mended and sent again.
 *
 * All of it is under control->lock, which the callers of these functions hold.
 */
#pragma once

#include "control/internal.h"
#include "control/json_request.h"

#define RECORD_MINUTES 60  /* after the job's end */
#define RECORD_REFUSALS 16 /* of one user; older ones are dropped */

enum record_state {
    RECORD_DRAFT,      /* its request is being written, and it is not in jobs/ yet */
    RECORD_STARTING,   /* the same, but a write is using `draft` with the lock let go */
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
    bool forgotten; /* only handles still know it */
    enum record_state state;
    uint64_t touched; /* when it last changed state */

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

/* Both give NULL if there is none. */
struct record *record_named(struct control *control, const char *id);
struct record *record_numbered(struct control *control, uint64_t number);

/*
 * Makes a draft with one handle. With `append` it takes over the text of the one that it replaces.
 * -EEXIST if the ID is in use.
 */
int record_create(struct control *control, const char *id, uid_t uid, bool append,
                  struct record **out);

/* Frees its ID, and cancels its job. */
void record_forget(struct control *control, struct record *record);

/* Gives up one handle. */
void record_put(struct record *record);

/* Forgets those that have expired at that clock_now(), or all for UINT64_MAX. */
void record_sweep(struct control *control, uint64_t now);
