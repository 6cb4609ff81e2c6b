/*
 * Known-answer tests of kernels. A sample is one launch with fixed input, which runs both on the
 * device and on the host so that the results can be compared. A kernel's samples together take all
 * its code paths, and give each work-item as much work as a real launch does.
 */
#pragma once

#include "kernels/host.h"

/* A sample has three buffers: two stand in for all the slabs, and the third is scratch. */
#define SAMPLE_BUFFERS 3
#define SAMPLE_BUFFER_BYTES MIB

struct sample_memory {
    _Alignas(16) uint8_t buffers[SAMPLE_BUFFERS][SAMPLE_BUFFER_BYTES];
    uint32_t params[256]; /* the 1 KiB of arguments that every device allows */
};

/*
 * Maps a launch's buffer number to one of the three. Using the parity means that a kernel which
 * gets any one bit of a slab's number wrong reaches the wrong buffer.
 */
static inline unsigned sample_buffer(uint32_t buffer)
{
    return buffer == HOST_SCRATCH ? 2 : (unsigned)__builtin_parity(buffer);
}

struct sample {
    const struct kernel *kernel;
    unsigned number;    /* which of the kernel's samples this is, from 0 */
    size_t group_limit; /* the largest work-group that the device allows this kernel */
    struct sample_memory *memory;

    void *params; /* see SAMPLE_PARAMS() */
    size_t params_bytes, groups, group_size, local_bytes;

    /*
     * Optional. Where several results are correct, as with compression, this rewrites `memory` into
     * a canonical form before the comparison.
     */
    void (*normalize)(struct sample *sample, struct sample_memory *memory);
    bool failed; /* the host ran out of memory */
};

/*
 * Builds the sample, whose first four fields the caller has set. Returns false if the kernel has no
 * sample of that number.
 */
bool sample_make(struct sample *sample);

/*
 * Runs the sample on the host, and returns whether the result equals `got`, which came from the
 * device. It overwrites both the sample's memory and `got`. The answer means nothing if it sets
 * sample->failed.
 */
bool sample_agrees(struct sample *sample, struct sample_memory *got);

/* For the files that define kernels */

/* The launch's parameters as a `struct type`. Initially they are a job_params followed by zeros. */
#define SAMPLE_PARAMS(sample, type) (*(struct type *)(sample)->params)

/* Offsets in scratch */
#define SAMPLE_TABLE 0U
#define SAMPLE_INPUT (4U << 10)
#define SAMPLE_RESULTS (32U << 10)
#define SAMPLE_OUTPUT (128U << 10)

/* From this offset on, the slabs hold no input and may be used for output. */
#define SAMPLE_SLAB_OUTPUT (256U << 10)

/*
 * Every sample starts with these tiles: 0, lines of text; 1, one long line that repeats itself; 2,
 * noise with no line end; 3, a little text and then zeros; 4, the short end of that same file; 5, a
 * whole small file.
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

/* A pseudo-random generator that gives the same numbers on every run. */
static inline uint32_t sample_random(uint32_t *state)
{
    *state = LOOP_STEP(*state);
    return *state >> 8;
}

/*
 * Sets the sizes of the launch. `count` is how many samples the kernel has; the result is whether
 * this sample is one of them, which is what make_sample() must return.
 */
bool sample_shape(struct sample *sample, unsigned count, size_t params_bytes, size_t groups,
                  size_t group_size);

/* Runs a kernel's host version on `memory`. */
void sample_run(struct sample *sample, struct sample_memory *memory, const struct kernel *kernel,
                const void *params, size_t groups);
