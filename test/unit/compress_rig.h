/* Batches of samples for the compression kernels, and launches that check the memory around them.
 */
#pragma once

#include "kernels/builtin.h"
#include "lz4_samples.h"

#define BATCH (RIG_CELLS / 3)
#define MARGIN 64U /* of guard bytes */

static struct sample {
    uint8_t data[CHUNK_BYTES];
    uint8_t block[RIG_CELL_BYTES];
    uint8_t decompressed[RIG_CELL_BYTES];
    uint32_t length, stored;
    uint32_t block_bytes, head_bytes;
    bool failed;
} samples[BATCH];

static inline struct sample *make_sample(uint32_t index, uint32_t kind, uint32_t length)
{
    struct sample *sample = &samples[index];
    sample_fill(kind % SAMPLE_KINDS, sample->data, length);
    sample->length = sample->stored = length;
    return sample;
}

/* Short lengths are as likely as long ones, and one in four is the longest. */
static inline uint32_t any_length(void)
{
    uint32_t longest = rig.small ? 3072 : CHUNK_BYTES;
    return rig_below(4) ? 1 + rig_below(longest >> rig_below(8)) : longest;
}

/* At the end of its cell. The last cell ends a buffer, so Oclgrind sees a read past that piece. */
static inline uint32_t place_piece(uint32_t cell, const uint8_t *bytes, uint32_t length,
                                   uint32_t *offset)
{
    uint64_t address = rig_cell(cell) + RIG_CELL_BYTES - max_u64(length, 1);
    rig_put(address, bytes, length);
    return rig_locate(address, offset);
}

/* In a slab or in scratch, at any alignment. */
static inline uint64_t destination(uint32_t index)
{
    return index + (index % 2 ? rig_cell(index) : rig_scratch(RIG_OUTPUT + index * RIG_CELL_BYTES));
}

static inline struct decompress_task make_task(uint32_t index)
{
    const struct sample *sample = &samples[index];
    struct decompress_task task = {.head_bytes = sample->head_bytes,
                                   .tail_bytes = sample->block_bytes - sample->head_bytes,
                                   .length = sample->length,
                                   .failed = 1};
    uint32_t head = place_piece(2 * BATCH - 1 - index, sample->block, task.head_bytes, &task.head);
    uint32_t tail = place_piece(3 * BATCH - 1 - index, sample->block + task.head_bytes,
                                task.tail_bytes, &task.tail);
    task.slabs = head | tail << 8 | rig_locate(destination(index) + MARGIN, &task.to) << 16;
    rig_guard(destination(index), sample->length + 2 * MARGIN);
    return task;
}

/* The contents come after MARGIN bytes of `decompressed`. */
static inline void launch_decompress(const struct kernel *kernel, uint32_t group_size,
                                     uint32_t count)
{
    struct decompress_task tasks[BATCH];
    for (uint32_t i = 0; i < count; i++)
        tasks[i] = make_task(i);
    struct decompress_params params = {rig_offset(RIG_TABLE), count};
    rig_put(rig_scratch(RIG_TABLE), tasks, count * sizeof *tasks);
    rig_launch(kernel, &params, sizeof params, count, group_size);
    rig_get(rig_scratch(RIG_TABLE), tasks, count * sizeof *tasks);
    for (uint32_t i = 0; i < count; i++) {
        struct sample *sample = &samples[i];
        sample->failed = tasks[i].failed;
        rig_get(destination(i), sample->decompressed, sample->length + 2 * MARGIN);
        rig_expect_guard(sample->decompressed, MARGIN);
        rig_expect_guard(sample->decompressed + MARGIN + sample->length, MARGIN);
    }
}

/*
 * For Deflate and zstd, whose bounds and group sizes are equal. Each sample's `block` gets its room
 * and MARGIN bytes more. The last sample has `lacking` bytes less room than it needs.
 */
static inline void launch_compress(const struct kernel *kernel, uint32_t count, uint32_t alignment,
                                   uint32_t lacking)
{
    struct tile tiles[BATCH];
    uint32_t sizes[BATCH], end = 0;
    for (uint32_t i = 0; i < count; i++) {
        tiles[i] = rig_tile(3 * i, samples[i].data, samples[i].stored, samples[i].length);
        tiles[i].note = (uint32_t)round_up(end, alignment);
        end = tiles[i].note + DEFLATE_BOUND(samples[i].length) + MARGIN;
        rig_guard(rig_scratch(RIG_OUTPUT + tiles[i].note), end - tiles[i].note);
    }
    struct compress_params params = {
        .job = {rig_offset(RIG_TABLE), count, 0, rig_offset(RIG_OUTPUT), end - MARGIN - lacking},
        .sizes = rig_offset(RIG_RESULTS)};
    rig_put(rig_scratch(RIG_TABLE), tiles, count * sizeof *tiles);
    rig_guard(rig_scratch(RIG_RESULTS), sizeof sizes);
    rig_launch(kernel, &params, sizeof params, count, DEFLATE_GROUP_SIZE);
    rig_get(rig_scratch(RIG_RESULTS), sizes, sizeof sizes);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t room = DEFLATE_BOUND(samples[i].length);
        assert_int_equal(sizes[i] == 0, lacking && i == count - 1);
        assert_in_range(sizes[i], 0, room);
        samples[i].block_bytes = sizes[i];
        rig_get(rig_scratch(RIG_OUTPUT + tiles[i].note), samples[i].block, room + MARGIN);
    }
}

static inline uint32_t batch(void)
{
    return rig.small ? SAMPLE_KINDS : BATCH;
}

static inline uint32_t rounds(uint32_t count)
{
    return rig.small ? 1 : count;
}

static inline void damage(struct sample *sample, uint32_t how)
{
    uint32_t at = rig_below(sample->block_bytes), left = sample->block_bytes - at;
    switch (how % 6) {
    case 0:
        sample->block_bytes = at;
        sample->head_bytes = rig_below(at + 1);
        break;
    case 1:
        memset(sample->block + at, 255, min_u64(left, 1 + rig_below(600)));
        break;
    case 2:
        memset(sample->block + at, 0, min_u64(left, 1 + rig_below(8)));
        break;
    case 3:
        fixture_fill(&rig.seed, sample->block + at, left);
        break;
    default:
        sample->block[at] ^= (uint8_t)(1U << rig_below(8));
    }
}
