/* Builds, describes and uses a table for FSE encoding. Each function is run by one item. */

#define DESCRIPTION_BYTES 256U /* room for any table, or for 255 weights */

/* A table as it is written in a block. */
struct description {
    uchar bytes[DESCRIPTION_BYTES + 4];
    uint size;
};

/* Appends up to 16 bits at bit `*at`. */
INLINE void describe(local struct description *description, uint *at, uint bits, uint count)
{
    local uchar *bytes = description->bytes + min(*at / 8, DESCRIPTION_BYTES);
    bits = bits << *at % 8 | (*at % 8 ? bytes[0] : 0);
    bytes[0] = bits, bytes[1] = bits >> 8, bytes[2] = bits >> 16;
    *at += count;
    description->size = (*at + 7) / 8;
}

struct fse_encoder {
    uint counts[FSE_SYMBOLS];
    struct distribution distribution;
    ushort firsts[FSE_SYMBOLS + 1]; /* where each symbol's states start in `states` */
    ushort states[FSE_CELLS];       /* cells, plus the size of the table */
    uchar symbols[FSE_CELLS];
    struct description description;
};

INLINE uint largest_share(local const short *shares)
{
    uint largest = 0;
    for (uint symbol = 1; symbol < FSE_SYMBOLS; symbol++)
        largest = shares[symbol] > shares[largest] ? symbol : largest;
    return largest;
}

/*
 * Scales `total` counts to a table of 1 << log cells, which must be as many as there are symbols.
 * A single symbol gets a table of one cell.
 */
INLINE void fse_normalize(local struct fse_encoder *encoder, uint total, uint log)
{
    local short *shares = encoder->distribution.shares;
    for (uint symbol = 0; symbol < FSE_SYMBOLS; symbol++)
        log = encoder->counts[symbol] == total ? 0 : log;
    encoder->distribution.log = log;
    int left = 1 << log;
    for (uint symbol = 0; symbol < FSE_SYMBOLS; symbol++) {
        uint count = encoder->counts[symbol];
        shares[symbol] = count ? max(((count << log) + total / 2) / total, 1U) : 0;
        left -= shares[symbol];
    }
    while (left) {
        uint symbol = largest_share(shares);
        int change = max(left, -max(shares[symbol] / 8, 1));
        shares[symbol] += change;
        left -= change;
    }
}

INLINE void fse_build(local struct fse_encoder *encoder)
{
    uint size = 1U << encoder->distribution.log, end = 0;
    for (uint symbol = 0; symbol < FSE_SYMBOLS; symbol++)
        encoder->firsts[symbol] = end += encoder->distribution.shares[symbol];
    fse_spread(encoder->symbols, &encoder->distribution);
    for (uint cell = size; cell--;)
        encoder->states[--encoder->firsts[encoder->symbols[cell]]] = size + cell;
}

/* Appends the distribution at bit `*at`, and pads it to a byte. A single symbol is given as itself.
 */
INLINE void fse_describe(local struct fse_encoder *encoder, uint *at)
{
    local struct description *description = &encoder->description;
    local const short *shares = encoder->distribution.shares;
    if (!encoder->distribution.log) {
        describe(description, at, largest_share(shares), 8);
        return;
    }
    describe(description, at, encoder->distribution.log - FSE_LEAST_LOG, 4);
    for (uint left = 1U << encoder->distribution.log, symbol = 0; left;) {
        uint share = shares[symbol++], value = share + 1;
        uint width = high_bit(left + 1), half_range = 1U << width;
        uint short_values = 2 * half_range - 2 - left;
        describe(description, at, value + (value >= half_range ? short_values : 0),
                 width + (value >= short_values));
        left -= share;
        for (uint zeros = share ? 0 : 3; zeros == 3;) {
            for (zeros = 0; zeros < 3 && !shares[symbol]; symbol++)
                zeros++;
            describe(description, at, zeros, 2);
        }
    }
    *at = 8 * description->size;
}

/* All that encoding a symbol needs, so that other items can look it up in advance. */
INLINE uint fse_step_of(local const struct fse_encoder *encoder, uint symbol)
{
    uint share = encoder->distribution.shares[symbol];
    return (uint)encoder->firsts[symbol] << 16 | share << 4 |
           (encoder->distribution.log - high_bit(share));
}

/* The first state of a chain. It is the symbol's one that reads the most bits. */
INLINE uint fse_start(local const struct fse_encoder *encoder, uint step)
{
    return encoder->states[step >> 16];
}

/* Returns the bits to write, with a 1 above them that marks their number. */
INLINE uint fse_encode(local const struct fse_encoder *encoder, uint *state, uint step)
{
    uint share = step >> 4 & 0xfff, most = step & 15, count = most - (*state >> most < share);
    uint bits = 1U << count | bits_below(*state, count);
    *state = encoder->states[(step >> 16) - share + (*state >> count)];
    return bits;
}
