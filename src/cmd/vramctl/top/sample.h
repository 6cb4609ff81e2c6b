/*
 * One answer of a daemon to `top`: the "key value" lines of `stats`, and those that stats/top.c
 * adds. Another user's daemon may have sent it, so no number or text in it is trusted.
 */
#pragma once

#include <limits.h>

#include "base/buf.h"
#include "proto/progress.h"

/* Far more than an answer holds. A fixed size lets a child process fill in a shared sample. */
#define SAMPLE_BYTES MIB

/* All zeros is a sample with no figures. */
struct sample {
    size_t length;
    char lines[SAMPLE_BYTES]; /* each ends in a NUL */
};

/* Returns false if `answer` is not what this version's daemon sends. */
bool sample_parse(struct sample *sample, const struct buf *answer);
void sample_copy(struct sample *to, const struct sample *from);

/* Both take the key as a format for printf. A missing figure is "" or 0. */
const char *sample_text(const struct sample *sample, const char *key, ...) PRINTF_LIKE(2, 3);
uint64_t sample_number(const struct sample *sample, const char *key, ...) PRINTF_LIKE(2, 3);

unsigned sample_device_count(const struct sample *sample);
bool sample_has_image(const struct sample *sample);

/* Why the last save of the image failed, or NULL if it did not. */
const char *sample_image_error(const struct sample *sample);

/* Jobs */

struct sample_job {
    const char *operation; /* points into the sample */
    char id[NAME_MAX + 1]; /* empty unless it is a background job */
    uint64_t uid, elapsed_ms;
    struct ctl_progress progress;
};

/* The number of jobs that are listed. More may be running. */
unsigned sample_job_count(const struct sample *sample);
struct sample_job sample_job(const struct sample *sample, unsigned index);

/* GPU mappings */

struct sample_mapping {
    uint64_t pid, uid, bytes;
    char program[NAME_MAX + 1], path[NAME_MAX + 1];
};

/* The number of mappings that are listed. The caller may be allowed to see more. */
unsigned sample_mapping_count(const struct sample *sample);
struct sample_mapping sample_mapping(const struct sample *sample, unsigned index);

/* Maps of device memory */

enum chunk_use {
    USE_FREE,
    USE_RAW,
    USE_SMALL,
    USE_COMPRESSED,
    USE_COUNT,
};

/* As in the keys of a sample, and in the legend. */
extern const char *const chunk_use_names[USE_COUNT];

struct map_cell {
    uint32_t chunks[USE_COUNT];
};

/* Only root and the user who mounted the volume get maps. */
bool sample_has_maps(const struct sample *sample);

/* Returns a buffer of struct map_cell, in order of address, which the caller frees. */
struct buf sample_map(const struct sample *sample, unsigned device);

/* Cuts a map, which must have cells, into `count` parts, and sums the chunks in part `index`. */
struct map_cell sample_map_part(const struct buf *map, size_t index, size_t count);
