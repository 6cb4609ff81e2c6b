/* The figures of a volume. */
#pragma once

#include "jobs/jobs.h"

struct figure {
    const char *key;
    const char *text; /* NULL for a number */
    uint64_t number;
    const char *help; /* of a number */
    bool counter;     /* it only grows */
};

#define STATS_FIGURES 48
#define STATS_MEMBER_FIGURES 12

/* Each list ends with a NULL key. All members have the same keys. */
struct stats {
    struct figure volume[STATS_FIGURES];
    unsigned member_count;
    struct figure members[DEVICE_MEMBERS][STATS_MEMBER_FIGURES];
};

void stats_take(struct jobs *jobs, struct stats *out);

/* Adds "key value" lines, or one JSON object with the same keys. */
void stats_print(struct jobs *jobs, bool json, struct buf *out);
