/*
 * Launches for testing a kernel against its host version. A kernel's samples together take all its
 * paths, and give each work-item as much as a real launch does.
 */
#pragma once

#include "kernels/host.h"

/* Two buffers stand for all slabs, and the third is scratch. */
#define SAMPLE_BUFFERS 3
#define SAMPLE_BUFFER_BYTES MIB

struct sample_memory {
    _Alignas(16) uint8_t buffers[SAMPLE_BUFFERS][SAMPLE_BUFFER_BYTES];
    uint32_t params[256]; /* the 1 KiB of arguments that every device allows */
};

/* Any wrong bit of a slab's number leads to the other buffer. */
static inline unsigned sample_buffer(uint32_t buffer)
{
    return buffer == HOST_SCRATCH ? 2 : (unsigned)__builtin_parity(buffer);
}

struct sample {
    const struct kernel *kernel;
    unsigned number;
    size_t group_limit; /* of the kernel on its device */
    struct sample_memory *memory;

    void *params; /* see SAMPLE_PARAMS() */
    size_t params_bytes, groups, group_size, local_bytes;

    /* Optional: where there are several right answers, makes them all alike. */
    void (*normalize)(struct sample *sample, struct sample_memory *memory);
    bool failed; /* the host ran out of memory */
};

/* Fills in the rest from the first four fields. Returns false if there is no such number. */
bool sample_make(struct sample *sample);

/*
 * Whether `got` is what the launch makes of the sample's memory. It spoils both, and the answer
 * counts only if the sample has not `failed`.
 */
bool sample_agrees(struct sample *sample, struct sample_memory *got);

/* For the files that define kernels */

/* The launch's parameters, as a struct of that name. They start as job_params and then zeros. */
#define SAMPLE_PARAMS(sample, type) (*(struct type *)(sample)->params)

/* Places in scratch */
#define SAMPLE_TABLE 0U
#define SAMPLE_INPUT (4U << 10)
#define SAMPLE_RESULTS (32U << 10)
#define SAMPLE_OUTPUT (128U << 10)

/* The slabs are free from here on. */
#define SAMPLE_SLAB_OUTPUT (256U << 10)

/*
 * The tiles: lines; one long line that repeats itself; noise with no line end; a little text and
 * then zeros; the short end of that file; and a whole small file.
 */
#define SAMPLE_TILES 6U

static inline void *sample_at(struct sample_memory *memory, uint32_t buffer, uint32_t offset)
{
    return memory->buffers[sample_buffer(buffer)] + offset;
}

static inline void *sample_scratch(const struct sample *sample, uint32_t offset)
{
    return sample_at(sample->memory, HOST_SCRATCH, offset);
}

static inline struct tile *sample_tiles(const struct sample *sample)
{
    return sample_scratch(sample, SAMPLE_TABLE);
}

static inline uint8_t *sample_text(const struct sample *sample, size_t tile)
{
    struct tile found = sample_tiles(sample)[tile];
    return sample_at(sample->memory, found.flags % LAUNCH_SLABS, found.offset);
}

/* The same numbers every time. */
static inline uint32_t sample_random(uint32_t *state)
{
    *state = LOOP_STEP(*state);
    return *state >> 8;
}

/* Sets the launch's shape, and returns whether the sample's number is below `count`. */
bool sample_shape(struct sample *sample, unsigned count, size_t params_bytes, size_t groups,
                  size_t group_size);

/* Runs a kernel's host version on `memory`. */
void sample_run(struct sample *sample, struct sample_memory *memory, const struct kernel *kernel,
                const void *params, size_t groups);
