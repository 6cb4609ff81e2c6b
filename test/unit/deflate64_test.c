/* The Deflate64 decoder against zlib, and on the codes that only Deflate64 has. */
#include <errno.h>
#include <zlib.h>

#include "base/buf.h"
#include "fixture.h"
#include "format/deflate64.h"

static uint64_t random_state = 1;
static struct buf stream, expected, output;
static unsigned stream_bits;

struct source {
    size_t at, end, step;
    int read_error, write_error;
};

static unsigned below(unsigned limit)
{
    return (unsigned)(fixture_random(&random_state) % limit);
}

static ssize_t give(void *context, const void **data)
{
    struct source *source = context;
    size_t length = min_u64(source->step, source->end - source->at);
    *data = stream.data + source->at;
    source->at += length;
    return length ? (ssize_t)length : source->read_error;
}

static int take(void *context, const void *data, size_t length)
{
    assert_true(buf_add(&output, data, length));
    return ((struct source *)context)->write_error;
}

static int decompress(struct source source)
{
    buf_truncate(&output, 0);
    return deflate64_decompress(&(struct deflate64_io){give, take, &source});
}

static void expect_output(size_t step)
{
    assert_int_equal(decompress((struct source){.end = stream.length, .step = step}), 0);
    assert_int_equal(output.length, expected.length);
    assert_memory_equal(buf_string(&output), buf_string(&expected), expected.length);
}

static void expect_refusal(size_t end)
{
    assert_int_equal(decompress((struct source){.end = end, .step = MIB}), -EILSEQ);
}

static void start_stream(void)
{
    buf_truncate(&stream, 0);
    buf_truncate(&expected, 0);
    stream_bits = 0;
}

static void expect_match(size_t length, size_t distance)
{
    while (length--)
        buf_add_char(&expected, expected.data[expected.length - distance]);
}

/*
 * Rare bytes get long codes. The fresh bytes after each repeat keep matches below 258 bytes, the
 * one length that Deflate and Deflate64 write differently.
 */
static void deflate_sample(size_t bytes, int level, int strategy)
{
    start_stream();
    while (expected.length < bytes) {
        for (unsigned count = below(200); count--;)
            buf_add_char(&expected, (char)below(1U << below(9)));
        if (expected.length)
            expect_match(below(240),
                         1 + below((unsigned)min_u64(expected.length, 1U << below(16))));
        buf_printf(&expected, "<%zu>", expected.length);
    }
    z_stream z = {.next_in = (Bytef *)expected.data, .avail_in = (uInt)expected.length};
    assert_int_equal(deflateInit2(&z, level, Z_DEFLATED, -15, 8, strategy), Z_OK);
    z.avail_out = (uInt)deflateBound(&z, z.avail_in) + 16;
    assert_non_null(z.next_out = buf_extend(&stream, z.avail_out));
    assert_int_equal(deflate(&z, Z_FINISH), Z_STREAM_END);
    buf_truncate(&stream, z.total_out);
    deflateEnd(&z);
}

static void put_bits(unsigned value, unsigned count)
{
    for (; count--; value >>= 1, stream_bits++) {
        if (stream_bits % 8 == 0)
            buf_add_char(&stream, 0);
        ((uint8_t *)stream.data)[stream_bits / 8] |= (uint8_t)((value & 1) << stream_bits % 8);
    }
}

static void put_code(unsigned code, unsigned length)
{
    while (length--)
        put_bits(code >> length, 1);
}

/* Starts a stream of one block with the fixed codes. */
static void put_literals(unsigned count)
{
    start_stream();
    put_bits(3, 3);
    while (count--) {
        unsigned byte = below(144);
        put_code(0x30 + byte, 8);
        buf_add_char(&expected, (char)byte);
    }
}

/* With length code 285. The distance is 1, or above 32 KiB. */
static void put_match(unsigned length, unsigned distance)
{
    put_code(0xc5, 8);
    put_bits(length - 3, 16);
    put_code(distance == 1 ? 0 : distance <= 49152 ? 30 : 31, 5);
    put_bits(distance - 1, distance == 1 ? 0 : 14);
}

static void put_end(void)
{
    put_code(0, 7);
}

/* Gives codes of one bit to the symbols from `low` to `high`. Symbol 256 ends a block. */
static void put_dynamic_header(bool last, unsigned low, unsigned high)
{
    put_bits(4U | last, 3);
    put_bits(high - 256, 5);
    put_bits(0, 5);
    put_bits(18 - 4, 4);
    for (unsigned i = 0; i < 18; i++)
        put_bits(i == 3 || i == 17, 3); /* the places of the code lengths 0 and 1 */
    for (unsigned symbol = 0; symbol <= high; symbol++)
        put_bits(symbol >= low, 1);
    put_bits(0, 1); /* no distance has a code */
}

static void reads_each_kind_of_block(void **state)
{
    (void)state;
    static const int ways[][2] = {
        {0, Z_DEFAULT_STRATEGY}, {6, Z_FIXED}, {9, Z_DEFAULT_STRATEGY}, {6, Z_HUFFMAN_ONLY}};
    static const size_t sizes[] = {0, 1, 5000, 2 * MIB};
    for (size_t way = 0; way < ARRAY_LEN(ways); way++)
        for (size_t size = 0; size < ARRAY_LEN(sizes); size++) {
            deflate_sample(sizes[size], ways[way][0], ways[way][1]);
            expect_output(1);
            buf_add_string(&stream, "bytes after the last block");
            expect_output(MIB);
        }
}

static void reads_long_and_far_matches(void **state)
{
    (void)state;
    static const unsigned lengths[] = {3, 258, 259, 65537, 65538};
    static const unsigned distances[] = {32769, 49152, 49153, 65535, 65536};
    put_literals(65536);
    for (unsigned i = 0; i < 200; i++) {
        unsigned length = lengths[i % ARRAY_LEN(lengths)];
        unsigned distance = i == 198 ? 1 : distances[below(ARRAY_LEN(distances))];
        put_match(length, distance);
        expect_match(length, distance);
    }
    put_end();
    expect_output(1000);
}

static void returns_to_the_fixed_codes(void **state)
{
    (void)state;
    start_stream();
    for (unsigned last = 0; last <= 1; last++) {
        put_dynamic_header(false, 256, 256);
        put_code(0, 1);
        put_bits(2 | last, 3);
        put_code(0x30 + 'a', 8);
        put_end();
    }
    buf_add_string(&expected, "aa");
    expect_output(1);
}

static void refuses_a_stream_that_is_cut_off(void **state)
{
    (void)state;
    for (int level = 0; level <= 9; level += 9) {
        deflate_sample(2000, level, Z_DEFAULT_STRATEGY);
        for (size_t end = 0; end < stream.length; end++)
            expect_refusal(end);
    }
}

static void refuses_a_match_from_before_the_start(void **state)
{
    (void)state;
    put_literals(40000);
    put_match(3, 40001);
    put_end();
    expect_refusal(stream.length);
}

static void refuses_a_length_code_that_does_not_exist(void **state)
{
    (void)state;
    put_literals(1);
    put_code(0xc6, 8);
    put_bits(0, 6 + 5); /* what its extra bits and a distance would take */
    put_end();
    expect_refusal(stream.length);
}

static void refuses_too_many_codes_and_a_code_that_is_unused(void **state)
{
    (void)state;
    start_stream();
    put_dynamic_header(true, 255, 257);
    put_code(1, 1);
    expect_refusal(stream.length);

    start_stream();
    put_dynamic_header(true, 256, 256);
    put_code(0x7fff, 15);
    put_code(0, 1);
    expect_refusal(stream.length);
}

static void refuses_a_bad_block_header(void **state)
{
    (void)state;
    start_stream();
    put_bits(7, 3); /* there is no type 3 */
    expect_refusal(stream.length);

    start_stream();
    put_bits(1, 8);
    put_bits(0, 32); /* a stored block's length, and what should be its complement */
    expect_refusal(stream.length);
}

static void passes_on_the_errors_of_its_caller(void **state)
{
    (void)state;
    deflate_sample(2 * MIB, 1, Z_HUFFMAN_ONLY);
    assert_int_equal(decompress((struct source){.end = 999, .step = 99, .read_error = -EIO}), -EIO);
    assert_int_equal(
        decompress((struct source){.end = stream.length, .step = MIB, .write_error = -ENOSPC}),
        -ENOSPC);
    assert_in_range(output.length, 1, MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_each_kind_of_block),
        cmocka_unit_test(reads_long_and_far_matches),
        cmocka_unit_test(returns_to_the_fixed_codes),
        cmocka_unit_test(refuses_a_stream_that_is_cut_off),
        cmocka_unit_test(refuses_a_match_from_before_the_start),
        cmocka_unit_test(refuses_a_length_code_that_does_not_exist),
        cmocka_unit_test(refuses_too_many_codes_and_a_code_that_is_unused),
        cmocka_unit_test(refuses_a_bad_block_header),
        cmocka_unit_test(passes_on_the_errors_of_its_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
