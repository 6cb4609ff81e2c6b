/*
 * A workspace is the memory in which a job runs kernels: a fixed part of the device's scratch, with
 * pinned host buffers for the transfers to and from it. All jobs share a few workspaces.
 *
 * A round is one cycle of upload, launch and read back. A job holds a workspace for a round or a
 * few, and never while it waits for its client. The store may not move chunks meanwhile (see
 * store_forbid_moves()), so the addresses in tiles stay valid.
 *
 * On a volume with several cards, each card has a copy of the workspace's scratch. A workspace
 * starts on the first card, and chunks of the others are copied to it, unless the job sets
 * `follows_chunks`.
 *
 * A stream is a smaller kind of workspace that has only `output`, for reading files to the host.
 */
#pragma once

#include "base/clock.h"
#include "store/residency/residency.h"

#define WORKSPACE_TILES 65536U
#define WORKSPACE_INPUT_BYTES (36 * MIB)
#define WORKSPACE_OUTPUT_BYTES (10 * MIB)
#define WORKSPACE_HALF_TILES 49152U

/*
 * A job that sets `lends_input` keeps only this much of the input area. The next part is for a
 * struct store_generator to work in, and the rest serves as a larger bounce buffer.
 */
#define WORKSPACE_KEPT_INPUT_BYTES (2 * MIB)
#define WORKSPACE_GENERATOR_BYTES (8 * MIB)

#define WORKSPACE_STREAMS 8
#define WORKSPACE_STREAM_BYTES MIB

/* How long a launch should last, and a job should hold a workspace. */
#define WORKSPACE_TURN_TIME (8 * MILLISECOND)

struct job;
struct workspaces;

struct workspace {
    struct tile *tiles; /* pinned: WORKSPACE_TILES of them; see window.h */
    void *output;       /* pinned: WORKSPACE_OUTPUT_BYTES */
    /*
     * The size of the bounce buffer, and how much of it is in use. That buffer is device memory
     * which receives decompressed chunks, and chunks from other cards or from the disk.
     */
    uint64_t bounce_bytes, bounce_used;
    /*
     * A job may set this. While a slab set is empty, the workspace then moves to the card of the
     * next chunk, which saves copying that chunk.
     */
    bool follows_chunks;
    unsigned card; /* where the work is queued */

    /* Private. */
    struct store *store;
    struct device *device;
    uint64_t tiles_at, output_at, input_at; /* addresses in scratch */
    uint64_t bounce_at;
    /* Chunks that follow each other on the disk are read together, to `staged_at` on. */
    const struct store_file *staged_file;
    struct byte_range staged;
    uint64_t staged_at;
    /* The ID of the job whose input is in scratch; set it to 0 after overwriting that. */
    uint64_t input_job;
    unsigned input_cards; /* a bit for each card that holds that input */
    struct device_wait wait;
    bool forbids_moves, lends_input;
    bool taken, taken_by_writer; /* under the workspaces' lock */
};

/* NULL without memory. */
struct workspaces *workspaces_create(struct store *store);
void workspaces_destroy(struct workspaces *workspaces);

/*
 * Waits until the kernel can be launched. If its host version will run instead, sets `job->ran_on`
 * to "host". Fails if the job is stopped.
 */
int workspace_await_kernel(struct job *job, const struct kernel *kernel);

/*
 * Waits for a free workspace, first come first served, except that jobs which write to the volume
 * leave one for the others. Fails if the job is stopped, or if the volume has given up its scratch
 * and cannot get it back.
 */
int workspace_acquire(struct job *job, struct workspace **out);

/* Like workspace_acquire(), for a stream. Any thread of the job may take one. */
int workspace_acquire_stream(struct job *job, struct workspace **out);

/*
 * Lets the store move chunks again, while the workspace stays held. Call it once all work on the
 * chunks is queued. A job must call it before it writes to a file.
 */
void workspace_allow_moves(struct job *job, struct workspace *workspace);

/* All that was queued must have been waited for. */
void workspace_release(struct job *job, struct workspace *workspace);

/*
 * Splits a workspace in two, for rounds that overlap. Each half has WORKSPACE_HALF_TILES tiles, and
 * half of the output and of the bounce buffer. Both use the same input area, which starts empty.
 * Release the original workspace, not the halves.
 */
void workspace_halve(struct workspace *workspace, struct workspace halves[2]);

/* Sends whatever is queued from now on to that card. */
void workspace_use_card(struct workspace *workspace, unsigned card);

/* The offsets of the workspace's tiles, input and output, as a kernel's parameters give them. */
struct job_params workspace_params(const struct workspace *workspace, uint32_t tile_count,
                                   size_t output_bytes);

/*
 * The functions below queue work on the device. The memory that they are given must stay in place
 * until workspace_collect() or workspace_wait() has returned.
 */

/*
 * Uploads the job's one constant input, such as grep's automaton, unless the workspace still holds
 * it from an earlier round.
 */
void workspace_send_input(struct workspace *workspace, const struct job *job, const void *data,
                          size_t length);
void workspace_send_tiles(struct workspace *workspace, uint32_t first, uint32_t end);
/* Uploads the start of `output`, for a kernel that updates it. */
void workspace_send_output(struct workspace *workspace, size_t bytes);

/* Returns the next free address in the bounce buffer, or 0 if `length` bytes do not fit. */
uint64_t workspace_next_bounce_address(const struct workspace *workspace, uint32_t length);

/*
 * Puts the first `length` bytes of a chunk, decompressed, at that next address. The bounce buffer
 * is empty again once the workspace has been waited for.
 */
void workspace_bounce_chunk(struct workspace *workspace, const struct store_file *file,
                            const struct store_chunk *chunk, uint32_t length);

/*
 * Reads the chunks that are still to come from the disk. workspace_launch() does this, and only a
 * job that launches a kernel by itself need call it.
 */
void workspace_stage(struct workspace *workspace);

void workspace_launch(struct workspace *workspace, const struct device_launch *launch);

/* Reads the start of the output into `workspace->output`, and waits. -EIO if any step failed. */
int workspace_collect(struct workspace *workspace, size_t bytes);

/* The two steps of workspace_collect(). */
void workspace_fetch(struct workspace *workspace, size_t bytes);
int workspace_wait(struct workspace *workspace);

/* Like workspace_fetch(), for `bytes` bytes from `offset` on. */
void workspace_fetch_to(struct workspace *workspace, size_t offset, size_t bytes);

/*
 * How many bytes to give one launch of a kernel, so that it lasts about WORKSPACE_TURN_TIME and
 * holds up other work only briefly.
 */
uint64_t workspaces_launch_bytes(struct workspaces *workspaces, const struct kernel *kernel);

/* Adjusts that launch size, given that a round over `bytes` took `elapsed` nanoseconds. */
void workspaces_record_round(struct workspaces *workspaces, const struct kernel *kernel,
                             uint64_t bytes, uint64_t elapsed);
