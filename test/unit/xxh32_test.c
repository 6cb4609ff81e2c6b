/* The XXH32 kernel against xxHash. */
#include <xxhash.h>

#include "compress_rig.h"
#include "tools/hash/kernels.h"

static void check_sums(uint32_t count)
{
    struct split_range ranges[BATCH];
    uint32_t sums[BATCH + 1];
    for (uint32_t i = 0; i < count; i++) {
        struct sample *sample = &samples[i];
        fixture_fill(&rig.seed, sample->block, sample->block_bytes);
        uint32_t splits[] = {0, sample->block_bytes, rig_below(sample->block_bytes + 1)};
        sample->head_bytes = splits[rig_below(ARRAY_LEN(splits))];
        struct decompress_task task = make_task(i);
        ranges[i] = (struct split_range){task.head, task.head_bytes, task.tail, task.tail_bytes,
                                         task.slabs & 0xffff};
    }
    struct xxh32_params params = {rig_offset(RIG_TABLE), count, rig_offset(RIG_RESULTS)};
    rig_put(rig_scratch(RIG_TABLE), ranges, count * sizeof *ranges);
    rig_guard(rig_scratch(RIG_RESULTS), sizeof sums);
    rig_launch(&kernel_xxh32, &params, sizeof params, XXH32_GROUPS(count), XXH32_GROUP_SIZE);
    rig_get(rig_scratch(RIG_RESULTS), sums, sizeof sums);
    for (uint32_t i = 0; i < count; i++)
        assert_int_equal(sums[i], XXH32(samples[i].block, samples[i].block_bytes, 0));
    rig_expect_guard((const uint8_t *)&sums[count], sizeof *sums);
}

static void lengths_around_the_kernel_s_steps(void **state)
{
    (void)state;
    static const uint32_t firsts[] = {
        0, 2040, 32, 1008, CHUNK_BYTES - 8, XXH32_LONGEST - BATCH + 1};
    for (uint32_t round = 0; round < (rig.small ? 2 : ARRAY_LEN(firsts)); round++) {
        for (uint32_t i = 0; i < BATCH; i++)
            samples[i].block_bytes = firsts[round] + i;
        check_sums(BATCH);
    }
}

static void unlike_ranges_share_a_group(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < rounds(BATCH); round++) {
        for (uint32_t i = 0; i < batch(); i++)
            samples[i].block_bytes = any_length();
        check_sums(batch() - round);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lengths_around_the_kernel_s_steps),
        cmocka_unit_test(unlike_ranges_share_a_group),
    };
    return cmocka_run_group_tests(tests, rig_open, rig_close);
}
