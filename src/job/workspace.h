/*
 * Workspaces: the shares of scratch and pinned memory in which kernels run, set aside once for all
 * jobs. A job holds one for a round (upload, launch, read back), and never while it waits for its
 * reader. The store is pinned meanwhile.
 *
 * Each card of a pool has the workspace's scratch. A workspace starts on the first, and chunks of
 * the others are brought to it, unless the job lets it follow them.
 *
 * A stream is a workspace with nothing but `output`, for bringing file contents to the host.
 */
#pragma once

#include "base/clock.h"
#include "store/store.h"

#define WORKSPACE_TILES 65536U
#define WORKSPACE_INPUT_BYTES (36 * MIB)
#define WORKSPACE_OUTPUT_BYTES (10 * MIB)
#define WORKSPACE_HALF_TILES 49152U

#define WORKSPACE_STREAMS 8
#define WORKSPACE_STREAM_BYTES MIB

/* How long a launch should last, and a job should hold a workspace. */
#define WORKSPACE_TURN_TIME (8 * MILLISECOND)

struct job;
struct workspaces;

struct workspace {
    struct tile *tiles; /* pinned: WORKSPACE_TILES of them */
    void *output;       /* pinned: WORKSPACE_OUTPUT_BYTES */
    uint64_t bounce_bytes,
        bounce_used;     /* scratch for blobs once decompressed, and how much is in use */
    bool follows_chunks; /* a job may set this: an empty slab set then moves to its first chunk's
                            card */
    unsigned card;

    /* Private. */
    struct device *device;
    uint64_t tiles_at, output_at, input_at; /* in scratch */
    uint64_t bounce_at;
    uint64_t input_job;   /* whose input is in scratch */
    unsigned input_cards; /* a bit for each that has it */
    struct device_wait wait;
    bool forbids_moves;
    bool taken; /* under the workspaces' lock */
};

/* NULL without memory. */
struct workspaces *workspaces_create(struct store *store);
void workspaces_destroy(struct workspaces *workspaces);

/* Waits until the kernel can be launched. If the host stands in for it, the job says so. */
int workspace_await_kernel(struct job *job, const struct kernel *kernel);

/* Waits for a workspace, in turn with other jobs. Fails if the job is stopped. */
int workspace_acquire(struct job *job, struct workspace **out);

/* The same for a stream. Any thread of the job may take one. */
int workspace_acquire_stream(struct job *job, struct workspace **out);

/* Lets chunks move again, once all work on them is queued. A job must, before it writes a file. */
void workspace_allow_moves(struct job *job, struct workspace *workspace);

/* All that was queued must have been waited for. */
void workspace_release(struct job *job, struct workspace *workspace);

/*
 * Makes two workspaces, each with WORKSPACE_HALF_TILES and half the output, for rounds that
 * overlap. They share the room for input, which starts empty, and are not given back.
 */
void workspace_halve(struct workspace *workspace, struct workspace halves[2]);

/* What is queued from now on goes to that card. */
void workspace_use_card(struct workspace *workspace, unsigned card);

/* Where the workspace's parts lie, for a kernel. */
struct job_params workspace_params(const struct workspace *workspace, uint32_t tile_count,
                                   size_t output_bytes);

/* These queue work. What they are given must stay in place until workspace_collect() has returned.
 */

/* A job has one input, such as an automaton. It is sent only if the workspace does not hold it
 * still. */
void workspace_send_input(struct workspace *workspace, const struct job *job, const void *data,
                          size_t length);
void workspace_send_tiles(struct workspace *workspace, uint32_t first, uint32_t end);
void workspace_send_output(struct workspace *workspace,
                           size_t bytes); /* for a kernel that updates it */

/* Where the next blob, or chunk of another card, will land, if there is room for `length` bytes;
 * or 0. */
uint64_t workspace_next_bounce_address(const struct workspace *workspace, uint32_t length);

/* Brings the start of a chunk there, raw. That place is free once the workspace has been waited
 * for. */
void workspace_bounce_chunk(struct workspace *workspace, const struct store_chunk *chunk,
                            uint32_t length);

void workspace_launch(struct workspace *workspace, const struct device_launch *launch);

/* Reads the start of the output into `workspace->output`, and waits. -EIO if any step failed. */
int workspace_collect(struct workspace *workspace, size_t bytes);

/* The two steps of workspace_collect(). */
void workspace_fetch(struct workspace *workspace, size_t bytes);
int workspace_wait(struct workspace *workspace);

/* As workspace_fetch(), but for the bytes from `offset` on. */
void workspace_fetch_to(struct workspace *workspace, size_t offset, size_t bytes);

/* How many bytes to give a kernel, so that its launch holds up other work only briefly. */
uint64_t workspaces_launch_bytes(struct workspaces *workspaces, const struct kernel *kernel);

/* Tells the pace that a round over `bytes` took `elapsed` nanoseconds. */
void workspaces_record_round(struct workspaces *workspaces, const struct kernel *kernel,
                             uint64_t bytes, uint64_t elapsed);
