/*
 * Gathering concatenates bytes from the host, from files and from scratch at one address in a
 * workspace's scratch. Each source range is a span, and one kernel launch copies many spans. When a
 * table or the slab set is full, the functions here launch, wait and carry on.
 *
 * Gathering uses the workspace's first WORKSPACE_HALF_TILES tiles for the spans, and the first
 * GATHER_HOST_BYTES of its output for bytes from the host.
 */
#pragma once

#include "job/job.h"
#include "job/workspace.h"

#define GATHER_HOST_BYTES (4 * MIB)

struct gather {
    uint64_t size; /* bytes gathered so far; the caller keeps this within `capacity` */
    uint64_t capacity;
    int status; /* the first failure; nothing is launched after it */

    /* Private. */
    struct job *job;
    struct workspace *workspace;
    uint64_t address;
    uint32_t span_count, host_bytes;
    bool ends_in_host;
    struct slab_set slabs;
    struct job_params params;
    struct device_launch launch;
};

/* kernel_gather must be ready. Whatever was gathered before must have been waited for. */
void gather_begin(struct gather *gather, struct job *job, struct workspace *workspace,
                  uint64_t address, uint64_t capacity);

static inline uint64_t gather_room(const struct gather *gather)
{
    return gather->capacity - gather->size;
}

void gather_host(struct gather *gather, const void *data, size_t length);
void gather_scratch(struct gather *gather, uint64_t address, uint32_t length);

/* Adds a range within the file's size. Call it before workspace_allow_moves(). */
void gather_file(struct gather *gather, const struct store_file *file, uint64_t offset,
                 uint64_t length);

/* Queues what is left. Nothing may be added afterwards, and the workspace must be waited for. */
void gather_end(struct gather *gather);
