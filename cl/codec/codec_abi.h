/* What the host and the base64 and hex kernels agree on. The rules of common/abi.h hold here too.
 */
#ifndef VRAMFS_CODEC_ABI_H
#define VRAMFS_CODEC_ABI_H

#ifndef __OPENCL_VERSION__
#include "common/abi.h"
#endif

/*
 * encode.cl and decode.cl: the tiles are of one file, and `output` is in the first slab. Encoding
 * needs it aligned, and room there, for whole multiples of 16 bytes.
 */

#define CODEC_GROUP_SIZE 256U
#define BASE64_BITS 6U
#define HEX_BITS 4U
#define CODEC_DIGITS(bits) ((bits) == HEX_BITS ? 2U : 4U) /* that make whole bytes */

#define CODEC_ROUND_BYTES (256U << 20) /* at most, so that places in bits fit in 32 */

#define ENCODE_SPAN 16384U /* bytes of text, for a work-group */

/* Places count from the start of `output`. */
struct encode_params {
    struct job_params job;
    uint32_t bits;
    uint32_t first_bit; /* of the first digit, in the tiles */
    uint32_t digits;    /* pads follow them */
    uint32_t first_break, line_bytes, last_break;
};

#define DECODE_TILES 4095U /* at most; a work-group takes one */
#define DECODE_PAD 0x40U   /* the value of '=' */
#define DECODE_NO_FAULT 0xffffffffU

/* What valid text gives, counted from the start of a group of digits. */
#define DECODED_BYTES(bits, symbols, pads) ((symbols) * (bits) / 8 - (pads))

/* Symbols are digits and pads. A foreign letter is no symbol, but counts as a pad. */
struct decode_tally {
    uint32_t symbols, pads;
    uint32_t last; /* the last symbol's value; in a report, plus 256 times its rank in the text */
};

struct decode_report {
    uint32_t fault; /* the place of the first bad character in the tiles */
    struct decode_tally tiles[DECODE_TILES];
};

struct decode_params {
    struct job_params job;
    uint32_t bits;
    uint32_t report;           /* in scratch */
    struct decode_tally start; /* the symbols of an unfinished group, no pads, and the last */
};

#endif
