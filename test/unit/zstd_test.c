/* The zstd kernels against libzstd, in both directions, and the decoder on damaged frames. */
#include <zstd.h>

#include "compress_rig.h"
#include "kernels/builtin.h"

/* A simulator takes seconds for the tables of even the shortest frame. */
static uint32_t frames(uint32_t simulated)
{
    return rig.small ? simulated : BATCH;
}

static void set(ZSTD_CCtx *context, ZSTD_cParameter parameter, int value)
{
    assert_false(ZSTD_isError(ZSTD_CCtx_setParameter(context, parameter, value)));
}

/* Compresses with random settings. Flushes make blocks that take their tables from earlier ones. */
static uint32_t library_compress(void *frame, size_t room, const uint8_t *data, uint32_t length)
{
    static const int levels[] = {-5, 1, 1, 3, 6, 13, 17};
    ZSTD_CCtx *context = ZSTD_createCCtx();
    set(context, ZSTD_c_compressionLevel, levels[rig_below(ARRAY_LEN(levels))]);
    set(context, ZSTD_c_checksumFlag, (int)rig_below(2));
    set(context, ZSTD_c_contentSizeFlag, (int)rig_below(2));
    assert_false(ZSTD_isError(ZSTD_CCtx_setPledgedSrcSize(context, length)));
    ZSTD_outBuffer out = {frame, room, 0};
    ZSTD_inBuffer in = {data, 0, 0};
    for (uint32_t flushes = rig.small || rig_below(2) ? rig_below(2) : rig_below(12); flushes;
         flushes--) {
        in.size += rig_below(length - (uint32_t)in.size) / 2;
        assert_int_equal(ZSTD_compressStream2(context, &out, &in, ZSTD_e_flush), 0);
    }
    in.size = length;
    assert_int_equal(ZSTD_compressStream2(context, &out, &in, ZSTD_e_end), 0);
    ZSTD_freeCCtx(context);
    return (uint32_t)out.pos;
}

static void compress_sample(struct sample *sample)
{
    sample->block_bytes =
        library_compress(sample->block, RIG_CELL_BYTES, sample->data, sample->length);
}

static bool library_decompress(const struct sample *sample, uint8_t *to)
{
    return ZSTD_findFrameCompressedSize(sample->block, sample->block_bytes) ==
               sample->block_bytes &&
           ZSTD_decompress(to, sample->length, sample->block, sample->block_bytes) ==
               sample->length;
}

/* Compresses, and checks every frame. The last has `lacking` bytes less room than it needs. */
static void kernel_compress(uint32_t count, uint32_t lacking)
{
    launch_compress(&kernel_zstd_compress, count, 4, lacking);
    for (uint32_t i = 0; i < count; i++) {
        struct sample *sample = &samples[i];
        uint32_t used = sample->block_bytes ? ZSTD_BOUND(sample->length) : 0;
        rig_expect_guard(sample->block + used, ZSTD_BOUND(sample->length) + MARGIN - used);
        if (!used)
            continue;
        assert_true(library_decompress(sample, sample->decompressed));
        assert_memory_equal(sample->decompressed, sample->data, sample->length);
    }
}

/* The kernel takes nothing that libzstd refuses, and gives its bytes. Returns how many failed. */
static uint32_t kernel_decompress(uint32_t count)
{
    static uint8_t expected[RIG_CELL_BYTES];
    uint32_t failures = 0;
    for (uint32_t i = 0; i < count; i++)
        samples[i].head_bytes = samples[i].block_bytes;
    launch_decompress(&kernel_zstd_decompress, ZSTD_GROUP_SIZE, count);
    for (uint32_t i = 0; i < count; i++) {
        failures += samples[i].failed;
        if (samples[i].failed)
            continue;
        assert_true(library_decompress(&samples[i], expected));
        assert_memory_equal(samples[i].decompressed + MARGIN, expected, samples[i].length);
    }
    return failures;
}

static void round_trip(uint32_t count)
{
    kernel_compress(count, 0);
    assert_int_equal(kernel_decompress(count), 0);
}

/* Gives the bytes an uneven spread over `values` values, so that they get codes of many widths. */
static struct sample *make_skewed(uint32_t index, uint32_t values, uint32_t length)
{
    struct sample *sample = make_sample(index, SAMPLE_RANDOM, length);
    for (uint32_t at = 0; at < length; at++)
        sample->data[at] = (uint8_t)rig_below(1 + rig_below(1 + rig_below(values)));
    return sample;
}

static struct sample *make_any(uint32_t index, uint32_t length)
{
    return rig.small || rig_below(4) ? make_sample(index, index, length)
                                     : make_skewed(index, 1 + rig_below(256), length);
}

static void both_decoders_take_what_the_kernel_compresses(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < rounds(24); round++) {
        for (uint32_t i = 0; i < frames(1); i++) {
            struct sample *sample = make_any(i, round ? any_length() : 7000);
            if (round && rig_below(4) == 0)
                sample->stored = rig_below(sample->length);
            memset(sample->data + sample->stored, 0, sample->length - sample->stored);
        }
        round_trip(frames(1));
    }
}

static void lengths_around_the_format_s_steps(void **state)
{
    (void)state;
    static const uint32_t firsts[] = {1, 25, 250, 1018, 6650, 16378, CHUNK_BYTES - BATCH + 1};
    for (uint32_t round = 0; round < rounds(2 * ARRAY_LEN(firsts)); round++) {
        for (uint32_t i = 0; i < frames(1); i++)
            make_skewed(i, round % 2 ? 256 : 3, firsts[round / 2] + i);
        round_trip(frames(1));
    }
}

static void text_and_skewed_bytes_shrink_as_with_the_library(void **state)
{
    (void)state;
    static uint8_t frame[RIG_CELL_BYTES];
    uint32_t length = rig.small ? 3000 : CHUNK_BYTES;
    make_sample(0, SAMPLE_LOG, length);
    make_skewed(1, 256, length);
    round_trip(2);
    for (const struct sample *sample = samples; sample < samples + 2; sample++)
        assert_in_range(sample->block_bytes, 1,
                        ZSTD_compress(frame, sizeof frame, sample->data, length, 1) * 115 / 100 +
                            32);
}

static void nothing_is_written_without_room(void **state)
{
    (void)state;
    make_sample(0, SAMPLE_LOG, 100);
    kernel_compress(1, 4);
}

static void the_kernel_takes_what_the_library_compresses(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < rounds(30); round++) {
        for (uint32_t i = 0; i < frames(3); i++)
            compress_sample(make_any(i, any_length()));
        assert_int_equal(kernel_decompress(frames(3)), 0);
    }
}

static void a_frame_must_fit_exactly(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < 7; i++)
        make_sample(i, SAMPLE_LOG, 300);
    kernel_compress(1, 0);
    for (uint32_t i = 1; i < 7; i++)
        samples[i] = samples[0];
    samples[0].length--;
    samples[1].length++;
    samples[2].block_bytes--;
    samples[3].block[samples[3].block_bytes++] = 0;
    samples[4].block[samples[4].block_bytes - 1] ^= 1; /* the checksum */
    samples[5].block[4] |= 1;                          /* a dictionary */
    samples[6].block_bytes = 0;
    assert_int_equal(kernel_decompress(7), 7);
}

static void a_skippable_frame_gives_nothing(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < 3; i++) {
        memcpy(samples[i].block, "\x53\x2a\x4d\x18\x02\0\0\0ab", 10);
        samples[i].block_bytes = i == 1 ? 9 : 10;
        samples[i].length = i == 2;
    }
    assert_int_equal(kernel_decompress(3), 2);
    assert_false(samples[0].failed);
}

static void damaged_frames_fail_or_agree(void **state)
{
    (void)state;
    const char *wanted = getenv("ZSTD_ROUNDS");
    uint32_t count = 0, failures = 0, most = wanted ? (uint32_t)strtoul(wanted, NULL, 10) : 150;
    for (uint32_t round = 0; round < 2 * rounds(most); round++, count += frames(3)) {
        for (uint32_t i = 0; i < frames(3); i++) {
            struct sample *sample = make_any(i, round % 16 ? 1 + rig_below(1500) : any_length());
            compress_sample(sample);
            if (round % 2) /* in the headers and tables */
                sample->block[rig_below(sample->block_bytes) % 64] ^= (uint8_t)(1U << rig_below(8));
            else
                damage(sample, round / 2 + i);
        }
        failures += kernel_decompress(frames(3));
    }
    assert_in_range(failures, 1, rig.small ? count : count - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_decoders_take_what_the_kernel_compresses),
        cmocka_unit_test(lengths_around_the_format_s_steps),
        cmocka_unit_test(text_and_skewed_bytes_shrink_as_with_the_library),
        cmocka_unit_test(nothing_is_written_without_room),
        cmocka_unit_test(the_kernel_takes_what_the_library_compresses),
        cmocka_unit_test(a_frame_must_fit_exactly),
        cmocka_unit_test(a_skippable_frame_gives_nothing),
        cmocka_unit_test(damaged_frames_fail_or_agree),
    };
    return cmocka_run_group_tests(tests, rig_open, rig_close);
}
