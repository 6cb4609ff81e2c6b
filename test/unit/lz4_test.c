/* The LZ4 kernels against liblz4, in both directions, and the decoder on damaged blocks. */
#include <lz4.h>
#include <lz4hc.h>

#include "compress_rig.h"
#include "kernels/builtin.h"

#define NO_SAVING 31U

static void library_compress(struct sample *sample, bool hard)
{
    const char *data = (const char *)sample->data;
    char *block = (char *)sample->block;
    int size = hard ? LZ4_compress_HC(data, block, (int)sample->length, RIG_CELL_BYTES, 4)
                    : LZ4_compress_default(data, block, (int)sample->length, RIG_CELL_BYTES);
    assert_true(size > 0);
    sample->block_bytes = (uint32_t)size;
    sample->head_bytes = rig_below(sample->block_bytes + 1);
}

static int library_decompress(const struct sample *sample, uint8_t *to, uint32_t room)
{
    return LZ4_decompress_safe((const char *)sample->block, (char *)to, (int)sample->block_bytes,
                               (int)room);
}

static void check_compressed(struct sample *sample, uint64_t address, uint32_t limit)
{
    rig_get(address, sample->block, sample->length + MARGIN);
    assert_in_range(sample->block_bytes, 0, limit);
    uint32_t used = sample->block_bytes ? sample->block_bytes : limit;
    rig_expect_guard(sample->block + used, sample->length + MARGIN - used);
    sample->head_bytes = rig_below(sample->block_bytes + 1);
    if (!sample->block_bytes)
        return;
    /* With no room to spare, liblz4 holds the block to the rules for its end. */
    assert_int_equal(library_decompress(sample, sample->decompressed, sample->length),
                     sample->length);
    assert_memory_equal(sample->decompressed, sample->data, sample->length);
}

/* Compresses the samples and checks every block. */
static void kernel_compress(uint32_t count, uint32_t saving_shift)
{
    struct tile tiles[BATCH];
    uint32_t sizes[BATCH], output_bytes = 0;
    for (uint32_t i = 0; i < count; i++) {
        tiles[i] = rig_tile(3 * i, samples[i].data, samples[i].stored, samples[i].length);
        tiles[i].note = output_bytes;
        rig_guard(rig_scratch(RIG_OUTPUT + output_bytes), samples[i].length + MARGIN);
        output_bytes += samples[i].length + MARGIN;
    }
    struct compress_params params = {
        {rig_offset(RIG_TABLE), count, 0, rig_offset(RIG_OUTPUT), output_bytes},
        rig_offset(RIG_RESULTS),
        saving_shift};
    rig_put(rig_scratch(RIG_TABLE), tiles, count * sizeof *tiles);
    rig_guard(rig_scratch(RIG_RESULTS), sizeof sizes);
    rig_launch(&kernel_lz4_compress, &params, sizeof params, count, LZ4_GROUP_SIZE);
    rig_get(rig_scratch(RIG_RESULTS), sizes, sizeof sizes);
    for (uint32_t i = 0; i < count; i++) {
        samples[i].block_bytes = sizes[i];
        check_compressed(&samples[i], rig_scratch(RIG_OUTPUT + tiles[i].note),
                         samples[i].length - (samples[i].length >> saving_shift));
    }
}

static void kernel_decompress(uint32_t count)
{
    launch_decompress(&kernel_lz4_decompress, LZ4_GROUP_SIZE, count);
}

/* A sample that did not compress has an empty block, which must fail. */
static void expect_decompressed(uint32_t count)
{
    kernel_decompress(count);
    for (uint32_t i = 0; i < count; i++) {
        assert_int_equal(samples[i].failed, samples[i].block_bytes == 0);
        if (!samples[i].failed)
            assert_memory_equal(samples[i].decompressed + MARGIN, samples[i].data,
                                samples[i].length);
    }
}

static void both_decoders_take_what_the_kernel_compresses(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < rounds(30); round++) {
        for (uint32_t i = 0; i < batch(); i++) {
            struct sample *sample = make_sample(i, i, round || i > 3 ? any_length() : 7000);
            if (rig_below(4) == 0)
                sample->stored = rig_below(sample->length);
            memset(sample->data + sample->stored, 0, sample->length - sample->stored);
        }
        kernel_compress(batch(), round % 2 ? 3 : NO_SAVING);
        expect_decompressed(batch());
    }
}

/* Repeats that run to the very end, at lengths around the kernel's steps and its first window. */
static void blocks_end_by_the_rules(void **state)
{
    (void)state;
    static const uint32_t firsts[] = {1, 33, 240, 1020, 1052, 6640, 6672, CHUNK_BYTES - BATCH + 1};
    for (uint32_t round = 0; round < rounds(3 * ARRAY_LEN(firsts)); round++) {
        static const uint32_t kinds[] = {SAMPLE_PERIODIC, SAMPLE_DENSE, SAMPLE_RUNS};
        for (uint32_t i = 0; i < batch(); i++)
            make_sample(i, kinds[round % 3], firsts[round / 3] + i * (BATCH / batch()));
        kernel_compress(batch(), NO_SAVING);
        expect_decompressed(batch());
    }
}

static void only_blocks_that_save_enough_are_made(void **state)
{
    (void)state;
    uint32_t length = rig.small ? 2048 : CHUNK_BYTES, zeros[] = {0, length / 16, length / 4};
    for (uint32_t i = 0; i < ARRAY_LEN(zeros); i++)
        memset(make_sample(i, SAMPLE_RANDOM, length)->data + length / 2, 0, zeros[i]);
    kernel_compress(3, 3);
    assert_int_equal(samples[0].block_bytes, 0);
    assert_int_equal(samples[1].block_bytes, 0);
    assert_int_not_equal(samples[2].block_bytes, 0);
    kernel_compress(2, 5);
    assert_int_equal(samples[0].block_bytes, 0);
    assert_int_not_equal(samples[1].block_bytes, 0);
}

static void a_log_compresses_about_as_small_as_by_liblz4(void **state)
{
    (void)state;
    struct sample *sample = make_sample(0, SAMPLE_LOG, rig.small ? 4096 : CHUNK_BYTES);
    library_compress(sample, false);
    uint32_t reference = sample->block_bytes;
    kernel_compress(1, 3);
    assert_in_range(sample->block_bytes, 1, reference + reference / 20);
}

static void the_kernel_takes_what_liblz4_compresses(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < rounds(30); round++) {
        for (uint32_t i = 0; i < batch(); i++)
            library_compress(make_sample(i, i, any_length()), (round + i) % 2);
        expect_decompressed(batch());
        for (uint32_t i = 0; i < batch(); i++)
            samples[i].length = 1 + rig_below(samples[i].length);
        expect_decompressed(batch());
    }
}

static void every_split_and_every_length(void **state)
{
    (void)state;
    static struct sample whole;
    whole = *make_sample(0, SAMPLE_LOG, 600);
    library_compress(&whole, false);
    for (uint32_t first = 0; first < rounds(whole.length); first += batch() / 2) {
        for (uint32_t i = 0; i < batch(); i++) {
            samples[i] = whole;
            if (i % 2)
                samples[i].head_bytes = (first + i / 2) % (whole.block_bytes + 1);
            else
                samples[i].length = 1 + (first + i / 2) % whole.length;
        }
        expect_decompressed(batch());
    }
}

/* False if the block ends first. */
static bool plain_count(const struct sample *sample, uint32_t *at, uint32_t *count)
{
    for (bool more = *count == 15; more; more = sample->block[(*at)++] == 255) {
        if (*at >= sample->block_bytes)
            return false;
        *count += sample->block[*at];
    }
    return true;
}

/* Whether the block gives the wanted bytes. liblz4 cannot judge: it lets a distance of 0 pass. */
static bool plain_decompress(const struct sample *sample, uint8_t *to)
{
    for (uint32_t at = 0, done = 0; done < sample->length;) {
        if (at >= sample->block_bytes)
            return false;
        uint32_t token = sample->block[at++], literals = token >> 4, match = token & 15;
        if (!plain_count(sample, &at, &literals) || literals > CHUNK_BYTES)
            return false;
        for (; literals && done < sample->length && at < sample->block_bytes; literals--)
            to[done++] = sample->block[at++];
        if (done == sample->length)
            break;
        uint32_t distance = sample->block[at] + 256U * sample->block[at + 1];
        at += 2;
        if (at > sample->block_bytes || !plain_count(sample, &at, &match) || distance == 0 ||
            distance > done || match + 4 > CHUNK_BYTES)
            return false;
        for (match += 4; match && done < sample->length; match--, done++)
            to[done] = to[done - distance];
    }
    return true;
}

static void check_damaged(const struct sample *sample)
{
    static uint8_t expected[CHUNK_BYTES];
    bool valid = plain_decompress(sample, expected);
    if (!rig.on_host) /* liblz4 takes a distance of 0, and no block that ends with a match */
        assert_int_equal(sample->failed, !valid);
    if (sample->failed || !valid)
        return;
    assert_memory_equal(sample->decompressed + MARGIN, expected, sample->length);
    if (library_decompress(sample, expected, CHUNK_BYTES) >= (int)sample->length)
        assert_memory_equal(sample->decompressed + MARGIN, expected, sample->length);
}

static void damaged_blocks_fail_or_agree(void **state)
{
    (void)state;
    uint32_t count = 0, failures = 0;
    for (uint32_t round = 0; round < 2 * rounds(40); round++) {
        for (uint32_t i = 0; i < batch(); i++) {
            library_compress(make_sample(i, i, any_length()), false);
            damage(&samples[i], round + i);
        }
        kernel_decompress(batch());
        for (uint32_t i = 0; i < batch(); i++, count++) {
            check_damaged(&samples[i]);
            failures += samples[i].failed;
        }
    }
    assert_in_range(failures, 1, count - 1);
}

/* What no compressor makes: the most sequences, the longest chains of them, and endless counts. */
static void extreme_blocks(void **state)
{
    (void)state;
    static const uint8_t opening[] = {0x40, 'a', 'b', 'c', 'd', 4, 0};
    uint32_t length = rig.small ? 6400 : CHUNK_BYTES;
    for (uint32_t i = 0; i < 4; i++) {
        struct sample *sample = &samples[i];
        sample->length = length;
        sample->block_bytes = rig.small && i > 1 ? 300 : length;
        sample->head_bytes = rig_below(sample->block_bytes);
        memset(sample->block, i > 1 ? 255 : 0, sample->block_bytes);
        if (i < 3)
            memcpy(sample->block, opening, sizeof opening);
    }
    for (uint32_t at = sizeof opening; at < length; at += 3) {
        samples[0].block[at + 1] = 4;
        samples[1].block[at + 1] = (uint8_t)(1 + rig_below(8));
    }
    samples[2].block[0] |= 15;
    kernel_decompress(4);
    for (uint32_t i = 0; i < 4; i++) {
        assert_int_equal(samples[i].failed, i > 1);
        check_damaged(&samples[i]);
    }
}

static void a_match_reaches_the_first_byte_and_no_further(void **state)
{
    (void)state;
    for (uint8_t distance = 0; distance <= 5; distance++) {
        const uint8_t block[] = {0x40, 'a', 'b', 'c', 'd', distance, 0};
        memcpy(samples[distance].block, block, sizeof block);
        samples[distance].block_bytes = samples[distance].head_bytes = sizeof block;
        samples[distance].length = 8;
    }
    kernel_decompress(6);
    for (uint32_t distance = 0; !rig.on_host && distance <= 5; distance++) {
        assert_int_equal(samples[distance].failed, distance == 0 || distance == 5);
        check_damaged(&samples[distance]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_decoders_take_what_the_kernel_compresses),
        cmocka_unit_test(blocks_end_by_the_rules),
        cmocka_unit_test(only_blocks_that_save_enough_are_made),
        cmocka_unit_test(a_log_compresses_about_as_small_as_by_liblz4),
        cmocka_unit_test(the_kernel_takes_what_liblz4_compresses),
        cmocka_unit_test(every_split_and_every_length),
        cmocka_unit_test(damaged_blocks_fail_or_agree),
        cmocka_unit_test(extreme_blocks),
        cmocka_unit_test(a_match_reaches_the_first_byte_and_no_further),
    };
    return cmocka_run_group_tests(tests, rig_open, rig_close);
}
