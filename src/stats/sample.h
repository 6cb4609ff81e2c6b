/* What the daemon answers to `top`: a struct sample, cut off after its last device. */
#pragma once

#include <limits.h>

#include "base/tally.h"
#include "proto/link.h"
#include "proto/progress.h"
#include "store/memory_map.h"

#define SAMPLE_DEVICES 8
#define SAMPLE_JOBS 64

struct sample_device {
    char name[128];
    bool gpu;
    uint64_t used_bytes;
    uint64_t traffic[LINK_DIRECTIONS]; /* bytes since mounting */
    struct link_limit limits[LINK_DIRECTIONS];
    struct memory_map map; /* all zeros unless the sample is `mapped` */
};

struct sample_job {
    char operation[16];
    char id[NAME_MAX + 1]; /* empty unless it is a background job */
    uint32_t uid;
    struct ctl_progress progress;
    uint64_t elapsed; /* nanoseconds */
};

struct sample_image {
    bool present;
    int32_t error;     /* the errno of the last save, or 0 */
    uint64_t saved_at; /* in seconds since 1970; 0 if there is no file yet */
};

struct sample {
    uint64_t time; /* the daemon's clock_now() */
    uint32_t pid;
    bool lost, mapped;
    uint64_t total_bytes, used_bytes, logical_bytes, inodes;
    uint64_t compress_saved_bytes, dedup_saved_bytes, zero_saved_bytes;
    struct sample_image image;
    uint64_t requests[TALLY_KINDS];
    uint32_t running, job_count; /* of those that the caller may see, the oldest are listed */
    uint32_t device_count;
    struct sample_job jobs[SAMPLE_JOBS];
    struct sample_device devices[SAMPLE_DEVICES];
};

static inline size_t sample_bytes(uint32_t device_count)
{
    return offsetof(struct sample, devices) + device_count * sizeof(struct sample_device);
}
