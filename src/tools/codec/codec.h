/*
 * The encode and decode tools convert one file to or from base64 or hex, round by round. The kernel
 * writes straight into the output file where that has a long extent on the device, and otherwise
 * into scratch.
 *
 *   options.c           the command lines
 *   codec.c             the loop of rounds that both tools share, declared here
 *   encode.c, decode.c  the two jobs, and one round of each
 *   kernels.c           the kernels of cl/codec, with their host versions and tests
 */
#pragma once

#include "codec/codec_abi.h"
#include "job/sink.h"
#include "job/window.h"
#include "tools/codec/options.h"

struct coding {
    struct job *job;
    const struct view_entry *input;
    uint32_t bits; /* that one digit encodes: BASE64_BITS or HEX_BITS */
    struct sink sink;
    struct window window;
    /* For decode: the unfinished group of symbols that the next round continues. */
    struct decode_tally tally;
    bool finished;

    /* Private. */
    const struct coder *coder;
    uint64_t most_bytes; /* an upper bound on the space that the output needs */
    bool direct;         /* this round's kernel writes straight into the output file */
    uint32_t output;     /* the offset at which it writes, in the window's first slab */
};

/*
 * Runs one round, which adds at most `room` bytes to the sink, and sets `finished` after the last.
 * It leaves nothing queued but the sink's copy.
 */
typedef int coding_round(struct coding *coding, struct workspace *workspace, uint64_t room);

/* What differs between encode and decode. */
struct coder {
    const struct kernel *kernel; /* the main kernel, whose launch size applies to the whole round */
    coding_round *round;
    /* The space that all rounds together will ask for. */
    uint64_t (*most_bytes)(const struct coding *coding);
    uint32_t alignment; /* that the kernel's output needs */
};

/* Runs the whole job. */
int coding_run(struct job *job, const struct coder *coder);

/* Fills the window with up to `bytes` of the input from `chunk` on, and uploads its tiles. */
int coding_fill(struct coding *coding, struct workspace *workspace, uint64_t chunk, uint64_t bytes);

/* The parameters for a kernel that reads the window and writes at most `bytes`. */
struct job_params coding_params(const struct coding *coding, uint64_t bytes);

/*
 * Adds to the sink the `bytes` that the queued kernels will produce, so that the host allocates
 * space while they run. Then waits for the workspace.
 */
int coding_deliver(struct coding *coding, uint64_t bytes);
