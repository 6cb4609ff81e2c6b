/* The figures of a volume. */
#pragma once

#include "job/runner.h"

struct figure {
    const char *key;
    const char *text; /* NULL for a number */
    uint64_t number;
    const char *help; /* of a number */
    bool counter;     /* it only grows */
};

#define STATS_FIGURES 48
#define STATS_CARD_FIGURES 12

/* Each list ends with a NULL key. All cards have the same keys. */
struct stats {
    struct figure volume[STATS_FIGURES];
    unsigned card_count;
    struct figure cards[DEVICE_MAX_CARDS][STATS_CARD_FIGURES];
};

/*
 * A count of bytes as `reader` may see it. Exact ones would tell the sizes of others' private
 * writes, so all but root and the mount's owner get the coarse count (see coarse_size()), rounded
 * down to a MiB.
 */
uint64_t stats_bytes_for(const struct jobs *jobs, uid_t reader, uint64_t exact, uint64_t coarse);

/* fs_usage() and device_card_stats(), with their counts of bytes rounded likewise. */
struct fs_usage stats_usage_for(const struct jobs *jobs, uid_t reader);
struct device_stats stats_card_for(const struct jobs *jobs, uid_t reader, unsigned card);

void stats_take(struct jobs *jobs, uid_t reader, struct stats *out);

/* Adds "key value" lines, or one JSON object with the same keys. */
void stats_print(struct jobs *jobs, uid_t reader, bool json, struct buf *out);
