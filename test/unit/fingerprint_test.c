/* The kernels of deduplication, against xxhash.h and memcmp. */
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include "hash/hash_abi.h"
#include "kernel_rig.h"
#include "kernels/builtin.h"

static uint8_t data[CHUNK_BYTES];

static struct job_params results_job(uint32_t tile_count, uint32_t output_bytes)
{
    return (struct job_params){rig_offset(RIG_TABLE), tile_count, rig_offset(RIG_INPUT),
                               rig_offset(RIG_RESULTS), output_bytes};
}

/* Clears `data` past the stored bytes. */
static void check_fingerprint(uint32_t stored, uint32_t length)
{
    static const uint8_t zeros[CHUNK_BYTES];
    uint8_t secret[XXH3_SECRET_BYTES];
    XXH3_generateSecret_fromSeed(secret, 0);
    rig_put(rig_scratch(RIG_INPUT), secret, sizeof secret);
    struct tile tiles[] = {rig_tile(0, data, 0, 1), rig_tile(9, data, stored, length)};
    rig_put(rig_scratch(RIG_TABLE), tiles, sizeof tiles);

    struct fingerprint results[2];
    struct job_params job = results_job(2, sizeof results);
    rig_guard(rig_scratch(RIG_RESULTS), sizeof results);
    rig_launch(&kernel_fingerprint, &job, sizeof job, 2, FINGERPRINT_GROUP_SIZE);
    rig_get(rig_scratch(RIG_RESULTS), results, sizeof results);

    memset(data + stored, 0, sizeof data - stored);
    size_t blocks = (length + XXH3_BLOCK_BYTES - 1) / XXH3_BLOCK_BYTES;
    assert_int_equal((uint64_t)results[1].high << 32 | results[1].low,
                     XXH3_64bits(data, blocks * XXH3_BLOCK_BYTES));
    assert_int_equal(results[1].nonzero != 0, memcmp(data, zeros, sizeof data) != 0);
    assert_int_equal(results[0].nonzero, 0);
}

static void fingerprints_are_xxh3(void **state)
{
    (void)state;
    static const uint32_t lengths[] = {1, 960, 1023, 1024, 1025, 2048, 65535, 65536};
    for (uint32_t i = 0; i < (rig.small ? ARRAY_LEN(lengths) : 300); i++) {
        uint32_t length = i < ARRAY_LEN(lengths) ? lengths[i] : 1 + rig_below(CHUNK_BYTES);
        fixture_fill(&rig.seed, data, sizeof data);
        check_fingerprint(length, length);
        check_fingerprint(rig_below(length), length);
    }
}

static void one_bit_anywhere_is_not_zero(void **state)
{
    (void)state;
    memset(data, 0, sizeof data);
    check_fingerprint(2048, 2048);
    for (uint32_t at = 0; at < 2048; at += rig.small ? 680 : 7) {
        data[at] = (uint8_t)(1U << at % 8);
        check_fingerprint(2048, 2048);
        data[at] = 0;
    }
}

/* Also compares the two the other way round. */
static uint32_t compare(struct tile a, struct tile b)
{
    struct tile tiles[] = {a, b, b, a};
    uint32_t results[2];
    struct job_params job = results_job(4, sizeof results);
    rig_put(rig_scratch(RIG_TABLE), tiles, sizeof tiles);
    rig_guard(rig_scratch(RIG_RESULTS), sizeof results);
    rig_launch(&kernel_compare, &job, sizeof job, 2, FINGERPRINT_GROUP_SIZE);
    rig_get(rig_scratch(RIG_RESULTS), results, sizeof results);
    assert_int_equal(results[0], results[1]);
    return results[0];
}

static void comparing_finds_any_changed_bit(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < (rig.small ? 3 : 200); i++) {
        uint32_t length = i == 0 ? CHUNK_BYTES : 1 + rig_below(i % 2 ? 100 : CHUNK_BYTES);
        uint32_t stored = i % 3 ? rig_below(length) : length;
        memset(data, 0, sizeof data);
        fixture_fill(&rig.seed, data, stored);
        struct tile original = rig_tile(0, data, stored, length);
        assert_int_equal(compare(original, rig_tile(9, data, length, length)), 1);

        uint32_t places[] = {0, length - 1, rig_below(length)};
        for (size_t j = 0; j < ARRAY_LEN(places); j++) {
            data[places[j]] ^= (uint8_t)(1U << i % 8);
            assert_int_equal(compare(original, rig_tile(9, data, length, length)), 0);
            data[places[j]] ^= (uint8_t)(1U << i % 8);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fingerprints_are_xxh3),
        cmocka_unit_test(one_bit_anywhere_is_not_zero),
        cmocka_unit_test(comparing_finds_any_changed_bit),
    };
    return cmocka_run_group_tests(tests, rig_open, rig_close);
}
