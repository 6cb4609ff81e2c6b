/*
 * What encode and decode share: one file goes through a kernel, round by round. The kernel writes
 * straight into the output where that can lie in a long extent, and otherwise into scratch.
 */
#pragma once

#include "codec/codec_abi.h"
#include "job/sink.h"
#include "job/window.h"
#include "tools/codec/options.h"

struct coding {
    struct job *job;
    const struct view_entry *input;
    uint32_t bits; /* of a digit */
    struct sink sink;
    struct window window;
    struct decode_tally tally; /* of decode: where the next round starts */
    bool finished;

    /* Private. */
    const struct coder *coder;
    uint64_t most_bytes; /* that the output can need */
    bool direct;         /* the round's kernel writes into the output */
    uint32_t output;     /* where it writes, in the window's first slab */
};

/*
 * Adds at most `room` bytes to the sink, and sets `finished` after the last. It leaves nothing
 * queued but the sink's copy.
 */
typedef int coding_round(struct coding *coding, struct workspace *workspace, uint64_t room);

struct coder {
    const struct kernel *kernel; /* stands for all of the rounds' kernels */
    coding_round *round;
    uint64_t (*most_bytes)(const struct coding *coding); /* the room that all rounds ask for */
    uint32_t alignment;                                  /* that the kernel's output needs */
};

/* The whole job. */
int coding_run(struct job *job, const struct coder *coder);

/* Fills the window with as much as it can of that many bytes from a chunk on, and sends it. */
int coding_fill(struct coding *coding, struct workspace *workspace, uint64_t chunk, uint64_t bytes);

/* For a kernel that reads the window and makes at most that many bytes. */
struct job_params coding_params(const struct coding *coding, uint64_t bytes);

/*
 * Gives the sink what the queued kernels will make, so that the host finds room for it while they
 * run, and then waits for the workspace.
 */
int coding_deliver(struct coding *coding, uint64_t bytes);
