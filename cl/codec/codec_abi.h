/* What the host and the base64 and hex kernels agree on. The rules of common/abi.h apply. */
#ifndef VRAMFS_CODEC_ABI_H
#define VRAMFS_CODEC_ABI_H

#ifndef __OPENCL_VERSION__
#include "common/abi.h"
#endif

/*
 * For encode.cl and decode.cl, all tiles belong to one file, and `output` is an offset in the
 * launch's first slab instead of in scratch. Encoding stores 16 bytes at a time, so it needs
 * `output` aligned to 16, and room there up to the next multiple of 16.
 */

#define CODEC_GROUP_SIZE 256U
#define BASE64_BITS 6U
#define HEX_BITS 4U
#define CODEC_DIGITS(bits) ((bits) == HEX_BITS ? 2U : 4U) /* a group, which makes whole bytes */

/* The most in one launch, so that bit offsets fit in 32 bits. */
#define CODEC_ROUND_BYTES (256U << 20)

#define ENCODE_SPAN 16384U /* bytes of text, for a work-group */

/* Positions in the text count from the start of `output`. */
struct encode_params {
    struct job_params job;
    uint32_t bits;      /* in each digit: BASE64_BITS or HEX_BITS */
    uint32_t first_bit; /* the offset of the first digit's bits in the tiles */
    uint32_t digits;    /* how many digits there are; padding follows them */
    /* Newlines go at `first_break`, at every `line_bytes` after it, and at `last_break`. */
    uint32_t first_break, line_bytes, last_break;
};

#define DECODE_TILES 4095U /* the most in one launch; a work-group takes one */
#define DECODE_PAD 0x40U   /* the value of '=' */
#define DECODE_NO_FAULT 0xffffffffU

/* The bytes that valid text decodes to, counted from the start of a group of digits. */
#define DECODED_BYTES(bits, symbols, pads) ((symbols) * (bits) / 8 - (pads))

/*
 * Counts over some text. A *symbol* is a digit or a pad ('='). A character outside the alphabet is
 * not a symbol, but is counted in `pads`.
 */
struct decode_tally {
    uint32_t symbols, pads;
    /*
     * The last symbol's value. In a report, 256 times a number that rises with the symbol's
     * position is added, so that the maximum picks the latest.
     */
    uint32_t last;
};

struct decode_report {
    uint32_t fault; /* the offset in the tiles of the first bad character, or DECODE_NO_FAULT */
    struct decode_tally tiles[DECODE_TILES];
};

struct decode_params {
    struct job_params job;
    uint32_t bits;
    uint32_t report; /* in scratch */
    /*
     * Carried over from the previous launch: the symbols of an unfinished group, no pads, and the
     * last symbol.
     */
    struct decode_tally start;
};

#endif
