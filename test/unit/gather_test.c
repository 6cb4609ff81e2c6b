/* The gather kernel against memcpy, at every alignment of source and destination. */
#include "kernel_rig.h"
#include "tools/archive/kernels.h"

#define SPANS 16U
#define GAP 16U

static uint8_t source[RIG_CELL_BYTES], wanted[RIG_CELL_BYTES], found[RIG_CELL_BYTES];

/* One span is long. The others are around the kernel's steps, and a guard lies between each two. */
static void check_spans(uint32_t round)
{
    struct tile spans[SPANS];
    uint32_t end = 0;
    memset(wanted, RIG_GUARD, sizeof wanted);
    for (uint32_t i = 0; i < SPANS; i++) {
        uint32_t length = i != round % SPANS ? rig_below(100) : rig.small ? 9000 : CHUNK_BYTES;
        uint32_t start = 16 * rig_below(100) + round % 16, place = (end + 15) / 16 * 16 + GAP + i;
        spans[i] = (struct tile){.length = length, .note = place};
        spans[i].stored = rig_below(2) ? length : rig_below(length + 1);
        spans[i].flags = rig_locate(rig_cell(0) + start, &spans[i].offset);
        memset(wanted + place, 0, length);
        memcpy(wanted + place, source + start, spans[i].stored);
        end = place + length;
    }
    uint32_t cut = round % 3 ? 0 : rig_below(200); /* off the output's end */
    memset(wanted + end - cut, RIG_GUARD, cut);
    struct job_params params = {rig_offset(RIG_TABLE), SPANS, 0, rig_offset(RIG_OUTPUT), end - cut};
    rig_put(rig_scratch(RIG_TABLE), spans, sizeof spans);
    rig_guard(rig_scratch(RIG_OUTPUT), end + GAP);
    rig_launch(&kernel_gather, &params, sizeof params, SPANS, GATHER_GROUP_SIZE);
    rig_get(rig_scratch(RIG_OUTPUT), found, end + GAP);
    assert_memory_equal(found, wanted, end + GAP);
}

static void spans_land_in_their_places_and_nowhere_else(void **state)
{
    (void)state;
    fixture_fill(&rig.seed, source, sizeof source);
    rig_put(rig_cell(0), source, sizeof source);
    for (uint32_t round = 0; round < (rig.small ? 4 : 400); round++)
        check_spans(round);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spans_land_in_their_places_and_nowhere_else),
    };
    return cmocka_run_group_tests(tests, rig_open, rig_close);
}
