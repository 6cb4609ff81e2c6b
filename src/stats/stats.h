/*
 * The one table of a volume's figures. `stats`, `top` and the Prometheus metrics all print from it.
 */
#pragma once

#include "job/runner.h"

struct figure {
    const char *key;
    const char *text; /* NULL for a number */
    uint64_t number;
    const char *help; /* for numbers only */
    bool counter;     /* it only grows */
};

#define STATS_FIGURES 64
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

/* Fills in the table, with the counts of bytes as `reader` may see them. */
void stats_take(struct jobs *jobs, uid_t reader, struct stats *out);

/* Adds "key value" lines, or one JSON object with the same keys. */
void stats_print(struct jobs *jobs, uid_t reader, bool json, struct buf *out);

/* Each of these adds "key value" lines to `document->out`, or with `json` keys to its open object.
 */
void stats_print_figures(struct jobs *jobs, uid_t reader, bool json, struct document *document);
void stats_print_figure(const struct figure *figure, bool json, struct document *document);

/* As stats_print_figure(), under the key GROUP_INDEX_KEY, such as "device_0_name". */
void stats_print_indexed(const char *group, unsigned index, struct figure figure, bool json,
                         struct document *document);
