/* The Deflate kernels against zlib, in both directions, and the decoder on damaged pieces. */
#include <zlib.h>

#include "compress_rig.h"
#include "kernels/builtin.h"

#define RAW_WINDOW (-15)
#define BETWEEN_BLOCKS 128 /* as data_type: no bits are left over, and no block was final */

enum block_type {
    STORED,
    FIXED,
    DYNAMIC
};

/* A simulator takes seconds for the codes of even the shortest piece. */
static uint32_t pieces(uint32_t simulated)
{
    return rig.small ? simulated : BATCH;
}

static void library_compress(struct sample *sample, int level, int memory, int strategy)
{
    z_stream stream = {.next_in = sample->data,
                       .avail_in = sample->length,
                       .next_out = sample->block,
                       .avail_out = RIG_CELL_BYTES};
    assert_int_equal(deflateInit2(&stream, level, Z_DEFLATED, RAW_WINDOW, memory, strategy), Z_OK);
    assert_int_equal(deflate(&stream, Z_SYNC_FLUSH), Z_OK);
    sample->block_bytes = (uint32_t)stream.total_out;
    sample->head_bytes = rig_below(sample->block_bytes + 1);
    deflateEnd(&stream);
}

/* Compresses with random settings of zlib. A low memory level makes many blocks. */
static void library_compress_somehow(struct sample *sample)
{
    static const int levels[] = {0, 1, 1, 4, 6, 6};
    static const int strategies[] = {Z_DEFAULT_STRATEGY, Z_DEFAULT_STRATEGY, Z_HUFFMAN_ONLY, Z_RLE,
                                     Z_FIXED};
    library_compress(sample, levels[rig_below(ARRAY_LEN(levels))],
                     rig.small || rig_below(8) ? 5 + (int)rig_below(5) : 1,
                     strategies[rig_below(ARRAY_LEN(strategies))]);
}

/* Whether the piece is whole, and gives just the sample's length. `to` has a byte to spare. */
static bool library_decompress(struct sample *sample, uint8_t *to)
{
    z_stream stream = {
        .next_in = sample->block, .avail_in = sample->block_bytes, .avail_out = sample->length + 1};
    stream.next_out = to;
    assert_int_equal(inflateInit2(&stream, RAW_WINDOW), Z_OK);
    bool whole = inflate(&stream, Z_SYNC_FLUSH) == Z_OK && stream.data_type == BETWEEN_BLOCKS &&
                 !stream.avail_in && stream.total_out == sample->length;
    inflateEnd(&stream);
    return whole;
}

static void check_compressed(struct sample *sample)
{
    uint32_t room = DEFLATE_BOUND(sample->length);
    rig_expect_guard(sample->block + sample->block_bytes, room + MARGIN - sample->block_bytes);
    sample->head_bytes = rig_below(sample->block_bytes + 1);
    if (!sample->block_bytes)
        return;
    assert_true(library_decompress(sample, sample->decompressed));
    assert_memory_equal(sample->decompressed, sample->data, sample->length);
    assert_memory_equal(sample->block + sample->block_bytes - 4, "\0\0\xff\xff", 4);
}

/* Compresses, and checks every piece. The last has `lacking` bytes less room than it may need. */
static void kernel_compress(uint32_t count, uint32_t lacking)
{
    launch_compress(&kernel_deflate_compress, count, 1, lacking);
    for (uint32_t i = 0; i < count; i++)
        check_compressed(&samples[i]);
}

/* The kernel takes what zlib takes, and nothing else. Returns how many pieces failed. */
static uint32_t kernel_decompress(uint32_t count)
{
    static uint8_t expected[RIG_CELL_BYTES];
    uint32_t failures = 0;
    launch_decompress(&kernel_deflate_decompress, DEFLATE_GROUP_SIZE, count);
    for (uint32_t i = 0; i < count; i++) {
        assert_int_equal(samples[i].failed, !library_decompress(&samples[i], expected));
        if (!samples[i].failed)
            assert_memory_equal(samples[i].decompressed + MARGIN, expected, samples[i].length);
        failures += samples[i].failed;
    }
    return failures;
}

static void round_trip(uint32_t count)
{
    kernel_compress(count, 0);
    assert_int_equal(kernel_decompress(count), 0);
}

static enum block_type first_type(const struct sample *sample)
{
    return sample->block[0] >> 1 & 3;
}

static void both_decoders_take_what_the_kernel_compresses(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < rounds(20); round++) {
        for (uint32_t i = 0; i < pieces(1); i++) {
            struct sample *sample = make_sample(i, i, round ? any_length() : 7000);
            if (round && rig_below(4) == 0)
                sample->stored = rig_below(sample->length);
            memset(sample->data + sample->stored, 0, sample->length - sample->stored);
        }
        round_trip(pieces(1));
    }
}

static void lengths_around_the_kernel_s_steps(void **state)
{
    (void)state;
    static const uint32_t firsts[] = {1, 245, 1780, 6640, CHUNK_BYTES - BATCH + 1};
    static const uint32_t kinds[] = {SAMPLE_RUNS, SAMPLE_DENSE, SAMPLE_RANDOM};
    for (uint32_t round = 0; round < rounds(3 * ARRAY_LEN(firsts)); round++) {
        for (uint32_t i = 0; i < pieces(1); i++)
            make_sample(i, kinds[round % 3], firsts[round / 3] + i);
        round_trip(pieces(1));
    }
}

static void the_smallest_type_of_block_is_chosen(void **state)
{
    (void)state;
    uint32_t length = rig.small ? 600 : CHUNK_BYTES;
    make_sample(STORED, SAMPLE_RANDOM, length);
    make_sample(FIXED, SAMPLE_LOG, 20);
    struct sample *log = make_sample(DYNAMIC, SAMPLE_LOG, length);
    library_compress(log, 1, 8, Z_DEFAULT_STRATEGY);
    uint32_t reference = log->block_bytes;
    round_trip(3);
    for (enum block_type type = STORED; type <= DYNAMIC; type++)
        assert_int_equal(first_type(&samples[type]), type);
    assert_in_range(log->block_bytes, 1, reference + reference / 10);
}

static void nothing_is_written_without_room(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < rounds(SAMPLE_KINDS); round++) {
        make_sample(0, round, 200);
        kernel_compress(1, 1);
    }
}

/* Counts that more than double, among many even ones, ask for codes that are too wide. */
static void skewed_counts_give_valid_codes(void **state)
{
    (void)state;
    uint32_t length = rig.small ? 256 : CHUNK_BYTES;
    for (uint32_t i = 0; i < pieces(1); i++) {
        struct sample *sample = make_sample(i, SAMPLE_RANDOM, length);
        uint32_t even = 32 + 6 * i;
        for (uint32_t at = 0; at < length; at++)
            sample->data[at] = (uint8_t)rig_below(even);
        for (uint32_t byte = 255, count = 1; count < length / 32; byte--) {
            for (uint32_t left = count; left; left--)
                sample->data[rig_below(length)] = (uint8_t)byte;
            count = 2 * count + i % 2;
        }
    }
    round_trip(pieces(1));
}

static void the_kernel_takes_what_zlib_compresses(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < rounds(20); round++) {
        for (uint32_t i = 0; i < pieces(3); i++)
            library_compress_somehow(make_sample(i, i, any_length()));
        assert_int_equal(kernel_decompress(pieces(3)), 0);
    }
}

static void a_piece_must_fit_exactly(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < rounds(8); round++) {
        for (uint32_t i = 0; i < 7; i++)
            library_compress_somehow(make_sample(i, round, 100 + rig_below(900)));
        samples[0].length--;
        samples[1].length++;
        samples[2].head_bytes = --samples[2].block_bytes;
        samples[3].block[samples[3].block_bytes++] = 0;
        samples[4].block[0] |= 1; /* final */
        samples[5].block[0] |= 6; /* no type */
        samples[6].head_bytes = samples[6].block_bytes = 0;
        assert_int_equal(kernel_decompress(7), 7);
    }
}

static void damaged_pieces_fail_or_agree(void **state)
{
    (void)state;
    uint32_t count = 0, failures = 0;
    for (uint32_t round = 0; round < 2 * rounds(40); round++, count += pieces(3)) {
        for (uint32_t i = 0; i < pieces(3); i++) {
            struct sample *sample =
                make_sample(i, i, round % 4 ? 1 + rig_below(900) : any_length());
            library_compress_somehow(sample);
            if (round % 2) /* in the header */
                sample->block[rig_below(sample->block_bytes) % 48] ^= (uint8_t)(1U << rig_below(8));
            else
                damage(sample, round / 2 + i);
        }
        failures += kernel_decompress(pieces(3));
    }
    assert_in_range(failures, 1, rig.small ? count : count - 1);
}

/* Pieces made by hand. Until end_piece(), `block_bytes` counts bits. */

static void put_bits(struct sample *sample, uint32_t bits, uint32_t count)
{
    for (; count; count--, bits >>= 1) {
        uint32_t at = sample->block_bytes++, kept = sample->block[at / 8] & ((1U << at % 8) - 1);
        sample->block[at / 8] = (uint8_t)(kept | (bits & 1) << at % 8);
    }
}

static void put_code(struct sample *sample, uint32_t code, uint32_t width)
{
    while (width--)
        put_bits(sample, code >> width, 1);
}

static struct sample *begin_piece(uint32_t index, uint32_t length)
{
    samples[index].length = length;
    samples[index].block_bytes = 0;
    return &samples[index];
}

static void end_piece(struct sample *sample)
{
    put_bits(sample, STORED << 1, 3);
    put_bits(sample, 0, -sample->block_bytes % 8);
    put_bits(sample, 0xffff0000, 32);
    sample->block_bytes /= 8;
    sample->head_bytes = rig_below(sample->block_bytes + 1);
}

/* The widths of 0, 1, the end, the length 3, and two distances. Each is written as four bits. */
static void put_dynamic_header(struct sample *sample, const uint8_t widths[6])
{
    put_bits(sample, DYNAMIC << 1 | 1 << 3 | 1 << 8 | 15 << 13, 17);
    for (uint32_t i = 0; i < 19; i++)
        put_bits(sample, i < 3 ? 0 : 4, 3);
    for (uint32_t i = 0; i < 260; i++)
        put_code(sample, i < 2 ? widths[i] : i < 256 ? 0 : widths[i - 254], 4);
}

static void a_match_reaches_the_first_byte_and_no_further(void **state)
{
    (void)state;
    for (uint32_t distance = 1; distance <= 4; distance++) {
        struct sample *sample = begin_piece(distance - 1, 6);
        put_bits(sample, FIXED << 1, 3);
        for (uint32_t i = 0; i < 3; i++)
            put_code(sample, 0x30 + 'a' + i, 8);
        put_code(sample, 1, 7);
        put_code(sample, distance - 1, 5);
        put_code(sample, 0, 7);
        end_piece(sample);
    }
    assert_int_equal(kernel_decompress(4), 1);
    assert_true(samples[3].failed);
}

/* The longest chains of matches, under codes of distances that are whole, lone, short and absent.
 */
static void only_valid_codes_are_taken(void **state)
{
    (void)state;
    static const uint8_t widths[][6] = {
        {2, 2, 2, 2, 1, 1}, {2, 2, 2, 2, 1, 0}, {2, 2, 2, 2, 1, 2}, {2, 2, 2, 2, 0, 0}};
    uint32_t matches = rig.small ? 100 : CHUNK_BYTES / 3;
    for (uint32_t i = 0; i < ARRAY_LEN(widths); i++) {
        struct sample *sample = begin_piece(i, 1 + 3 * matches);
        put_dynamic_header(sample, widths[i]);
        put_code(sample, 1, 2);
        for (uint32_t left = matches; left; left--)
            put_code(sample, 3 << 1, 3);
        put_code(sample, 2, 2);
        end_piece(sample);
    }
    assert_int_equal(kernel_decompress(ARRAY_LEN(widths)), 2);
    assert_true(samples[2].failed && samples[3].failed);
}

/* One byte of nine bits, over and over, reads as valid codes from any bit. */
static void codes_that_never_fall_into_step(void **state)
{
    (void)state;
    struct sample *sample = begin_piece(0, rig.small ? 100 : CHUNK_BYTES);
    put_bits(sample, FIXED << 1, 3);
    for (uint32_t i = 0; i < sample->length; i++)
        put_code(sample, 0x1ff, 9);
    put_code(sample, 0, 7);
    end_piece(sample);
    assert_int_equal(kernel_decompress(1), 0);
}

static void there_is_a_limit_to_empty_blocks(void **state)
{
    (void)state;
    uint32_t blocks = rig.small ? 2 : DEFLATE_MOST_BLOCKS;
    for (uint32_t i = 0; i < 2; i++) {
        struct sample *sample = begin_piece(i, 1);
        for (uint32_t left = blocks - 1 + i; left; left--) {
            put_bits(sample, FIXED << 1, 3);
            if (left == 1)
                put_code(sample, 0x30, 8);
            put_code(sample, 0, 7);
        }
        end_piece(sample);
    }
    launch_decompress(&kernel_deflate_decompress, DEFLATE_GROUP_SIZE, 2);
    assert_false(samples[0].failed);
    assert_int_equal(samples[1].failed, !rig.small);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_decoders_take_what_the_kernel_compresses),
        cmocka_unit_test(lengths_around_the_kernel_s_steps),
        cmocka_unit_test(the_smallest_type_of_block_is_chosen),
        cmocka_unit_test(nothing_is_written_without_room),
        cmocka_unit_test(skewed_counts_give_valid_codes),
        cmocka_unit_test(the_kernel_takes_what_zlib_compresses),
        cmocka_unit_test(a_piece_must_fit_exactly),
        cmocka_unit_test(damaged_pieces_fail_or_agree),
        cmocka_unit_test(a_match_reaches_the_first_byte_and_no_further),
        cmocka_unit_test(only_valid_codes_are_taken),
        cmocka_unit_test(codes_that_never_fall_into_step),
        cmocka_unit_test(there_is_a_limit_to_empty_blocks),
    };
    return cmocka_run_group_tests(tests, rig_open, rig_close);
}
