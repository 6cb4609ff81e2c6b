/*
 * Precedes every kernel source, after abi.h. The kernels are OpenCL C 1.2, and never assume that
 * work-items run in lockstep. In their comments an *item* is a work-item, a *group* is a
 * work-group, and a *bank* is a bank of local memory.
 */

#ifndef __ENDIAN_LITTLE__
#error "the kernels need a little-endian device"
#endif

/* Every kernel starts with these arguments, and ends with its parameters by value. */
#define KERNEL_ARGS                                                                                \
    global uchar *s0, global uchar *s1, global uchar *s2, global uchar *s3, global uchar *s4,      \
        global uchar *s5, global uchar *s6, global uchar *s7, global uchar *s8, global uchar *s9,  \
        global uchar *s10, global uchar *s11, global uchar *s12, global uchar *s13,                \
        global uchar *s14, global uchar *s15, global uchar *scratch, local uint4 *shared

/* SLAB(i) selects the slab argument that the low four bits of `i` name. */
#define PICK2(i, a, b) ((i)&1 ? (b) : (a))
#define PICK4(i, a, b, c, d) ((i)&2 ? PICK2(i, c, d) : PICK2(i, a, b))
#define PICK8(i, a, b, c, d, e, f, g, h) ((i)&4 ? PICK4(i, e, f, g, h) : PICK4(i, a, b, c, d))
#define SLAB(i)                                                                                    \
    ((i)&8 ? PICK8(i, s8, s9, s10, s11, s12, s13, s14, s15)                                        \
           : PICK8(i, s0, s1, s2, s3, s4, s5, s6, s7))

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")

/* The bytes of a tile, with its slab and offset resolved to a pointer. */
struct text {
    global const uchar *data;
    uint stored;
    uint length;
};

#define JOB_TILES(job) ((global const struct tile *)(scratch + (job).tiles))
#define TILE_TEXT(tile) make_text(SLAB((tile).flags) + (tile).offset, (tile).stored, (tile).length)

INLINE struct text make_text(global const uchar *data, uint stored, uint length)
{
    struct text text = {data, stored, length};
    return text;
}

INLINE uchar text_byte(struct text text, uint at)
{
    return at < text.stored ? text.data[at] : 0;
}

/* Clears all but the first `keep` bytes of a word; `keep` may be negative or above 4. */
INLINE uint keep_bytes(uint word, int keep)
{
    return keep >= 4 ? word : keep <= 0 ? 0 : word & ((1U << (8 * keep)) - 1);
}

/*
 * Loads 16 bytes from `at`, a multiple of 16, with zeros past the stored bytes. A tile's memory is
 * a whole multiple of 64 bytes, so the load stays inside it even where the stored bytes end sooner.
 */
INLINE uint4 text_load(struct text text, uint at)
{
    if (at >= text.stored)
        return (uint4)(0);
    uint4 v = *(global const uint4 *)(text.data + at);
    int keep = (int)(text.stored - at);
    if (keep < 16)
        v = (uint4)(keep_bytes(v.x, keep), keep_bytes(v.y, keep - 4), keep_bytes(v.z, keep - 8),
                    keep_bytes(v.w, keep - 12));
    return v;
}
