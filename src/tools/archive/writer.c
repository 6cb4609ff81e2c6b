#include "tools/archive/writer.h"

#include <errno.h>
#include <string.h>

#include "base/le.h"
#include "base/trace.h"

/* In the lane's output, pinned and in scratch alike, behind what gather.c uses. */
struct tables {
    uint32_t sizes[PRESS_PIECES];
    uint32_t sums[PRESS_PIECES];
    struct xxh32_range ranges[PRESS_ROUND_BYTES / PIECE_BYTES];
    struct crc_tables crc;
};

/* The rest of the lane's scratch is two areas: for what is gathered, and for the packed pieces. */
#define AREAS_START (GATHER_HOST_BYTES + MIB)
#define AREA_BYTES ((LANE_OUTPUT_BYTES + LANE_INPUT_BYTES - AREAS_START) / 2)

_Static_assert(sizeof(struct tables) <= MIB, "the tables must fit");
_Static_assert(PRESS_ROUND_BYTES / PIECE_BYTES * (PIECE_BYTES + PRESS_GRAIN) < AREA_BYTES - MIB / 4,
               "a round's pieces must fit, with one to spare");
_Static_assert(DEFLATE_GROUP_SIZE == LZ4_GROUP_SIZE, "both packers are launched alike");
_Static_assert(DEFLATE_BOUND(0) <= PRESS_GRAIN, "a piece must fit its slot");

static struct tables *tables_of(const struct press *press)
{
    return (struct tables *)(void *)((char *)press->lane->output + GATHER_HOST_BYTES);
}

/* The scratch that mirrors a place in the lane's pinned output. */
static uint64_t mirror(const struct press *press, const void *pinned)
{
    return press->lane->output_at +
           (uint64_t)((const char *)pinned - (const char *)press->lane->output);
}

static uint32_t for_kernel(const struct press *press, uint64_t address)
{
    return device_scratch_offset(press->job->device, address);
}

static uint64_t gathered_at(const struct press *press)
{
    return press->lane->output_at + AREAS_START;
}

static uint64_t packed_at(const struct press *press)
{
    return gathered_at(press) + AREA_BYTES;
}

static struct tile *pieces_of(const struct press *press)
{
    return press->lane->tiles + LANE_HALF_TILES;
}

void press_init(struct press *press, struct job *job, const struct members *members,
                struct archive_output output, enum device_kernel kernel)
{
    *press = (struct press){.job = job, .members = members, .output = output, .kernel = kernel};
    press->status = lane_await_kernel(job, KERNEL_GATHER);
    if (kernel == KERNEL_LZ4_PACK) {
        press_note(press, lane_await_kernel(job, kernel));
        press_note(press, lane_await_kernel(job, KERNEL_XXH32));
    } else if (kernel == KERNEL_DEFLATE_PACK) {
        press_note(press, lane_await_kernel(job, kernel));
        press_note(press, lane_await_kernel(job, KERNEL_CRC));
    }
}

int press_free(struct press *press)
{
    piece_index_free(&press->index);
    return press->status;
}

void press_write(struct press *press, const void *data, size_t length)
{
    if (!press->status && length)
        press->status = press->output.write(press->output.context, data, length);
    if (!press->status)
        press->status = press->output.flush(press->output.context);
    press_note(press, job_stopped(press->job));
    press->position += length;
}

void press_write_buf(struct press *press, struct buf *bytes)
{
    press_note(press, bytes->failed ? -ENOMEM : 0);
    press_write(press, bytes->data, bytes->length);
    buf_truncate(bytes, 0);
}

/* Rounds */

bool press_begin_round(struct press *press)
{
    if (press->status || (press->status = lane_take(press->job, &press->lane)))
        return false;
    uint64_t most = press->kernel == KERNEL_GATHER ? 2 * PRESS_ROUND_BYTES : PRESS_ROUND_BYTES;
    uint64_t bytes = min_u64(lanes_pace(press->job->lanes, press->kernel), most);
    press->lane->input_job = 0;
    press->piece_count = press->slabs.count = 0;
    press->slot_bytes = 0;
    press->started = clock_now();
    gather_begin(&press->gather, press->job, press->lane, gathered_at(press),
                 round_up(bytes, PIECE_BYTES));
    return true;
}

/* A range that a failed transfer left behind holds others' old bytes, which must not get out. */
static void await_device(struct press *press)
{
    int status = lane_wait(press->lane);
    uint32_t epoch = device_poison_epoch(press->job->device);
    if (!press->status && epoch != press->checked_epoch)
        press->status = members_check(press->members, press->job);
    press->checked_epoch = epoch;
    press_note(press, press->gather.status);
    press_note(press, status);
    lane_unpin(press->job, press->lane);
}

static void drain(struct press *press)
{
    uint64_t size = press->gather.size;
    gather_end(&press->gather);
    await_device(press);
    if (!press->status && size)
        press->status = press->output.copy(press->output.context, gathered_at(press), size);
    gather_begin(&press->gather, press->job, press->lane, gathered_at(press), AREA_BYTES);
}

void press_end_round(struct press *press)
{
    drain(press);
    if (press->kernel == KERNEL_LZ4_PACK)
        for (uint32_t i = 0; !press->status && i < press->piece_count; i++)
            press->order_sum = piece_order_sum(press->order_sum, tables_of(press)->sums[i]);
    lane_give(press->job, press->lane);
    press_write(press, NULL, 0);
}

const void *press_fetch(struct press *press)
{
    gather_end(&press->gather);
    device_read(press->job->device, gathered_at(press), press->lane->output, press->gather.size,
                &press->lane->wait);
    await_device(press);
    gather_begin(&press->gather, press->job, press->lane, gathered_at(press), 0);
    return press->status ? NULL : press->lane->output;
}

/* Packing */

uint32_t press_add_piece(struct press *press, struct tile tile)
{
    tile.note = (uint32_t)press->slot_bytes;
    pieces_of(press)[press->piece_count] = tile;
    press->slot_bytes += round_up(tile.length, PRESS_GRAIN) + PRESS_GRAIN;
    return press->piece_count++;
}

void press_cut_pieces(struct press *press)
{
    for (uint64_t at = 0; at < press->gather.size; at += PIECE_BYTES) {
        struct tile tile;
        tile.stored = tile.length = (uint32_t)min_u64(press->gather.size - at, PIECE_BYTES);
        tile.flags = (uint32_t)device_locate(press->job->device, &press->slabs,
                                             gathered_at(press) + at, &tile.offset);
        press_add_piece(press, tile);
    }
}

static void upload(struct press *press, const void *pinned, size_t length)
{
    device_upload(press->job->device, mirror(press, pinned), pinned, length, &press->lane->wait);
}

static void fetch_words(struct press *press, uint32_t *pinned)
{
    device_read(press->job->device, mirror(press, pinned), pinned,
                press->piece_count * sizeof *pinned, &press->lane->wait);
}

static void queue_crc(struct press *press)
{
    struct tables *tables = tables_of(press);
    memcpy(&tables->crc, hasher_crc32.input(), sizeof tables->crc);
    upload(press, &tables->crc, sizeof tables->crc);
    struct job_params *params = &press->crc_params.job;
    *params = press->pack_params.job;
    params->input = for_kernel(press, mirror(press, &tables->crc));
    params->output = for_kernel(press, mirror(press, tables->sums));
    params->output_bytes = sizeof tables->sums;
    press->sum_launch = (struct device_launch){
        .kernel = KERNEL_CRC,
        .slabs = &press->slabs,
        .params = &press->crc_params,
        .params_bytes = sizeof press->crc_params,
        .groups = press->piece_count,
        .group_size = CRC_COLUMNS,
    };
    lane_launch(press->lane, &press->sum_launch);
    fetch_words(press, tables->sums);
}

static void queue_packing(struct press *press)
{
    uint64_t tiles_at = press->lane->tiles_at + LANE_HALF_TILES * sizeof(struct tile);
    device_upload(press->job->device, tiles_at, pieces_of(press),
                  press->piece_count * sizeof(struct tile), &press->lane->wait);
    press->pack_params = (struct pack_params){
        .job = {.tiles = for_kernel(press, tiles_at),
                .tile_count = press->piece_count,
                .output = for_kernel(press, packed_at(press)),
                .output_bytes = AREA_BYTES},
        .sizes = for_kernel(press, mirror(press, tables_of(press)->sizes)),
        .saving_shift = CHUNK_SHIFT,
    };
    press->pack_launch = (struct device_launch){
        .kernel = press->kernel,
        .slabs = &press->slabs,
        .params = &press->pack_params,
        .params_bytes = sizeof press->pack_params,
        .groups = press->piece_count,
        .group_size = LZ4_GROUP_SIZE,
    };
    lane_launch(press->lane, &press->pack_launch);
    if (press->kernel == KERNEL_DEFLATE_PACK)
        queue_crc(press);
    fetch_words(press, tables_of(press)->sizes);
}

void press_pack(struct press *press)
{
    gather_end(&press->gather);
    press_note(press, press->gather.status);
    if (!press->status && press->piece_count)
        queue_packing(press);
    await_device(press);
    for (uint32_t i = 0; !press->status && i < press->piece_count; i++) {
        uint32_t size = tables_of(press)->sizes[i];
        if (size > DEFLATE_BOUND(pieces_of(press)[i].length) ||
            (!size && press->kernel == KERNEL_DEFLATE_PACK))
            press->status = -EIO;
    }
    trace_timed(TRACE_JOB_LAUNCH, press->slot_bytes, press->started);
    lanes_measure(press->job->lanes, press->kernel, press->slot_bytes,
                  clock_now() - press->started);
    gather_begin(&press->gather, press->job, press->lane, gathered_at(press), AREA_BYTES);
}

void press_absorb(const struct press *press, uint32_t piece, union hash_state *crc)
{
    hasher_crc32.absorb(crc, &tables_of(press)->sums[piece], pieces_of(press)[piece].length, false);
}

/* Joining */

/* For at most a piece and its framing. */
static bool make_room(struct press *press, size_t length)
{
    if (gather_room(&press->gather) < length)
        drain(press);
    press->position += length;
    return !press->status;
}

void press_emit(struct press *press, const void *data, size_t length)
{
    if (make_room(press, length))
        gather_host(&press->gather, data, length);
}

void press_emit_piece(struct press *press, uint32_t piece)
{
    const struct tile *tile = &pieces_of(press)[piece];
    uint32_t word = tables_of(press)->sizes[piece], size = word & ~PIECE_STORED;
    if (press->status || !make_room(press, size))
        return;
    gather_scratch(&press->gather, packed_at(press) + tile->note, size);
    piece_index_add(&press->index, word, tile->length);
}

/* A piece that LZ4 could not shrink moves to its slot as it is, since joining overwrites it. */
static void store_unpacked(struct press *press)
{
    uint32_t *sizes = tables_of(press)->sizes;
    gather_begin(&press->gather, press->job, press->lane, packed_at(press), AREA_BYTES);
    for (uint32_t i = 0; i < press->piece_count; i++) {
        const struct tile *tile = &pieces_of(press)[i];
        if (sizes[i])
            continue;
        sizes[i] = tile->length | PIECE_STORED;
        press->gather.size = tile->note;
        gather_scratch(&press->gather, gathered_at(press) + (uint64_t)i * PIECE_BYTES,
                       tile->length);
    }
    gather_end(&press->gather);
    await_device(press);
    gather_begin(&press->gather, press->job, press->lane, gathered_at(press), AREA_BYTES);
}

static void queue_checksums(struct press *press)
{
    struct tables *tables = tables_of(press);
    for (uint32_t i = 0; i < press->piece_count; i++) {
        struct xxh32_range *range = &tables->ranges[i];
        *range = (struct xxh32_range){.head_bytes = tables->sizes[i] & ~PIECE_STORED};
        range->slabs =
            (uint32_t)device_locate(press->job->device, &press->slabs,
                                    packed_at(press) + pieces_of(press)[i].note, &range->head);
    }
    upload(press, tables->ranges, press->piece_count * sizeof *tables->ranges);
    press->xxh32_params =
        (struct xxh32_params){for_kernel(press, mirror(press, tables->ranges)), press->piece_count,
                              for_kernel(press, mirror(press, tables->sums))};
    press->sum_launch = (struct device_launch){
        .kernel = KERNEL_XXH32,
        .slabs = &press->slabs,
        .params = &press->xxh32_params,
        .params_bytes = sizeof press->xxh32_params,
        .groups = XXH32_GROUPS(press->piece_count),
        .group_size = XXH32_GROUP_SIZE,
    };
    lane_launch(press->lane, &press->sum_launch);
    fetch_words(press, tables->sums);
}

void press_emit_blocks(struct press *press, bool store_last)
{
    struct tables *tables = tables_of(press);
    if (press->status || !press->piece_count)
        return;
    if (store_last)
        tables->sizes[press->piece_count - 1] = 0;
    store_unpacked(press);
    queue_checksums(press);
    for (uint32_t i = 0; i < press->piece_count; i++) {
        uint8_t word[4];
        le_put(word, tables->sizes[i], sizeof word);
        press_emit(press, word, sizeof word);
        press_emit_piece(press, i);
        if (make_room(press, sizeof *tables->sums))
            gather_scratch(&press->gather, mirror(press, &tables->sums[i]), sizeof *tables->sums);
    }
}
