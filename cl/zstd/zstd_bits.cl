/*
 * Lets the items of a group write adjacent runs of bits. The bytes must have been cleared, with a
 * barrier since.
 */

struct bit_run {
    global uint *word;
    ulong bits;
    uint count;
};

/* `frame` is aligned to 4 bytes. */
INLINE struct bit_run run_begin(global uchar *frame, uint bit)
{
    return (struct bit_run){(global uint *)frame + bit / 32, 0, bit % 32};
}

INLINE void run_end(struct bit_run run)
{
    if ((uint)run.bits)
        atomic_or(run.word, (uint)run.bits);
}

/* Appends up to 32 bits. */
INLINE void run_put(struct bit_run *run, uint bits, uint count)
{
    run->bits |= (ulong)bits << run->count;
    run->count += count;
    if (run->count >= 32) {
        run_end(*run);
        *run = (struct bit_run){run->word + 1, run->bits >> 32, run->count - 32};
    }
}

/* Appends the bits below the highest 1. */
INLINE void run_put_marked(struct bit_run *run, uint marked)
{
    run_put(run, bits_below(marked, high_bit(marked)), high_bit(marked));
}

INLINE void clear_bytes(global uchar *frame, uint start, uint end)
{
    for (uint at = start + get_local_id(0); at < end; at += ZSTD_GROUP_SIZE)
        frame[at] = 0;
}

/* Run by one item. Returns where the number ends. */
INLINE uint put_number(global uchar *frame, uint at, ulong number, uint bytes)
{
    for (uint i = 0; i < bytes; i++)
        frame[at + i] = number >> 8 * i;
    return at + bytes;
}

/* All items call this together. Returns where the description ends. */
INLINE uint put_description(global uchar *frame, uint at,
                            local const struct description *description)
{
    if (get_local_id(0) < description->size)
        frame[at + get_local_id(0)] = description->bytes[get_local_id(0)];
    return at + description->size;
}
