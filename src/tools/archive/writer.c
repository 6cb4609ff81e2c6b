#include "tools/archive/writer.h"

#include <errno.h>
#include <string.h>

#include "base/le.h"
#include "base/trace.h"
#include "kernels/builtin.h"
#include "tools/archive/kernels.h"
#include "tools/hash/kernels.h"

/*
 * These lie in the workspace's output, after the part that gather.c uses, at the same offset in
 * pinned memory and in scratch.
 */
struct tables {
    uint32_t sizes[WRITER_PIECES];
    uint32_t sums[WRITER_PIECES];
    struct split_range ranges[WRITER_ROUND_BYTES / PIECE_BYTES];
    struct crc_tables crc;
};

/*
 * The rest of the workspace's scratch is two areas: one for gathered bytes, and one for the
 * compressed pieces.
 */
#define AREAS_START (GATHER_HOST_BYTES + MIB)
#define AREA_BYTES ((WORKSPACE_OUTPUT_BYTES + WORKSPACE_INPUT_BYTES - AREAS_START) / 2)

_Static_assert(sizeof(struct tables) <= MIB, "the tables must fit");
_Static_assert(WRITER_ROUND_BYTES / PIECE_BYTES * (PIECE_BYTES + WRITER_GRAIN) <
                   AREA_BYTES - MIB / 4,
               "a round's pieces must fit, with one to spare");
_Static_assert(DEFLATE_GROUP_SIZE == LZ4_GROUP_SIZE, "both compressors are launched alike");
/* NOLINTNEXTLINE(misc-redundant-expression) */
_Static_assert(DEFLATE_BOUND(0) == ZSTD_BOUND(0) && DEFLATE_BOUND(0) <= WRITER_GRAIN,
               "a piece must fit its slot");

static struct tables *tables_of(const struct archive_writer *writer)
{
    return (struct tables *)(void *)((char *)writer->workspace->output + GATHER_HOST_BYTES);
}

/* The scratch that mirrors a place in the workspace's pinned output. */
static uint64_t scratch_address(const struct archive_writer *writer, const void *pinned)
{
    return writer->workspace->output_at +
           (uint64_t)((const char *)pinned - (const char *)writer->workspace->output);
}

static uint32_t for_kernel(const struct archive_writer *writer, uint64_t address)
{
    return device_scratch_offset(writer->job->device, address);
}

static uint64_t gathered_at(const struct archive_writer *writer)
{
    return writer->workspace->output_at + AREAS_START;
}

static uint64_t compressed_at(const struct archive_writer *writer)
{
    return gathered_at(writer) + AREA_BYTES;
}

static struct tile *pieces_of(const struct archive_writer *writer)
{
    return writer->workspace->tiles + WORKSPACE_HALF_TILES;
}

void writer_init(struct archive_writer *writer, struct job *job, const struct members *members,
                 struct archive_output output, const struct kernel *kernel)
{
    *writer =
        (struct archive_writer){.job = job, .members = members, .output = output, .kernel = kernel};
    writer->status = workspace_await_kernel(job, &kernel_gather);
    writer_note(writer, workspace_await_kernel(job, kernel));
    if (kernel == &kernel_lz4_compress)
        writer_note(writer, workspace_await_kernel(job, &kernel_xxh32));
    else if (kernel == &kernel_deflate_compress)
        writer_note(writer, workspace_await_kernel(job, &kernel_crc));
}

int writer_free(struct archive_writer *writer)
{
    piece_index_free(&writer->index);
    return writer->status;
}

void writer_write(struct archive_writer *writer, const void *data, size_t length)
{
    if (!writer->status && length)
        writer->status = writer->output.write(writer->output.context, data, length);
    if (!writer->status)
        writer->status = writer->output.flush(writer->output.context);
    writer_note(writer, job_stopped(writer->job));
    writer->position += length;
}

void writer_write_buf(struct archive_writer *writer, struct buf *bytes)
{
    writer_note(writer, bytes->failed ? -ENOMEM : 0);
    writer_write(writer, bytes->data, bytes->length);
    buf_truncate(bytes, 0);
}

/* Rounds */

bool writer_begin_round(struct archive_writer *writer)
{
    if (writer->status || (writer->status = workspace_acquire(writer->job, &writer->workspace)))
        return false;
    uint64_t most = writer->kernel == &kernel_gather ? 2 * WRITER_ROUND_BYTES : WRITER_ROUND_BYTES;
    uint64_t bytes =
        min_u64(workspaces_launch_bytes(writer->job->workspaces, writer->kernel), most);
    writer->workspace->input_job = 0;
    writer->piece_count = writer->slabs.count = 0;
    writer->slot_bytes = 0;
    writer->started = clock_now();
    gather_begin(&writer->gather, writer->job, writer->workspace, gathered_at(writer),
                 round_up(bytes, PIECE_BYTES));
    return true;
}

static int check_sources(const struct archive_writer *writer)
{
    if (writer->members)
        return members_check(writer->members, writer->job);
    return store_damaged(writer->job->store, writer->file, 0, MAP_END) ? -EIO : 0;
}

/*
 * Waits for the device, and checks the members for damage. A range whose write failed still holds
 * another file's old bytes, which must not get into the archive.
 */
static void await_device(struct archive_writer *writer)
{
    int status = workspace_wait(writer->workspace);
    uint32_t epoch = store_damage_epoch(writer->job->store);
    if (!writer->status && epoch != writer->checked_epoch)
        writer->status = check_sources(writer);
    writer->checked_epoch = epoch;
    writer_note(writer, writer->gather.status);
    writer_note(writer, status);
    workspace_allow_moves(writer->job, writer->workspace);
}

static void drain(struct archive_writer *writer)
{
    uint64_t size = writer->gather.size;
    gather_end(&writer->gather);
    await_device(writer);
    if (!writer->status && size)
        writer->status = writer->output.copy(writer->output.context, gathered_at(writer), size);
    gather_begin(&writer->gather, writer->job, writer->workspace, gathered_at(writer), AREA_BYTES);
}

void writer_end_round(struct archive_writer *writer)
{
    drain(writer);
    if (writer->kernel == &kernel_lz4_compress)
        for (uint32_t i = 0; !writer->status && i < writer->piece_count; i++)
            writer->order_sum = piece_order_sum(writer->order_sum, tables_of(writer)->sums[i]);
    workspace_release(writer->job, writer->workspace);
    writer_write(writer, NULL, 0);
}

/* Compression */

uint32_t writer_add_piece(struct archive_writer *writer, struct tile tile)
{
    tile.note = (uint32_t)writer->slot_bytes;
    pieces_of(writer)[writer->piece_count] = tile;
    writer->slot_bytes += round_up(tile.length, WRITER_GRAIN) + WRITER_GRAIN;
    return writer->piece_count++;
}

void writer_cut_pieces(struct archive_writer *writer)
{
    for (uint64_t at = 0; at < writer->gather.size; at += PIECE_BYTES) {
        struct tile tile;
        tile.stored = tile.length = (uint32_t)min_u64(writer->gather.size - at, PIECE_BYTES);
        tile.flags = (uint32_t)device_locate(writer->job->device, &writer->slabs,
                                             gathered_at(writer) + at, &tile.offset);
        writer_add_piece(writer, tile);
    }
}

static void upload(struct archive_writer *writer, const void *pinned, size_t length)
{
    device_upload(writer->job->device, scratch_address(writer, pinned), pinned, length,
                  &writer->workspace->wait);
}

static void fetch_words(struct archive_writer *writer, uint32_t *pinned)
{
    device_read(writer->job->device, scratch_address(writer, pinned), pinned,
                writer->piece_count * sizeof *pinned, &writer->workspace->wait);
}

static void queue_crc(struct archive_writer *writer)
{
    struct tables *tables = tables_of(writer);
    memcpy(&tables->crc, hasher_crc32.input(), sizeof tables->crc);
    upload(writer, &tables->crc, sizeof tables->crc);
    struct job_params *params = &writer->crc_params.job;
    *params = writer->compress_params.job;
    params->input = for_kernel(writer, scratch_address(writer, &tables->crc));
    params->output = for_kernel(writer, scratch_address(writer, tables->sums));
    params->output_bytes = sizeof tables->sums;
    writer->sum_launch = (struct device_launch){
        .kernel = &kernel_crc,
        .slabs = &writer->slabs,
        .params = &writer->crc_params,
        .params_bytes = sizeof writer->crc_params,
        .groups = writer->piece_count,
        .group_size = CRC_COLUMNS,
    };
    workspace_launch(writer->workspace, &writer->sum_launch);
    fetch_words(writer, tables->sums);
}

static void queue_compression(struct archive_writer *writer)
{
    uint64_t tiles_at = writer->workspace->tiles_at + WORKSPACE_HALF_TILES * sizeof(struct tile);
    device_upload(writer->job->device, tiles_at, pieces_of(writer),
                  writer->piece_count * sizeof(struct tile), &writer->workspace->wait);
    writer->compress_params = (struct compress_params){
        .job = {.tiles = for_kernel(writer, tiles_at),
                .tile_count = writer->piece_count,
                .output = for_kernel(writer, compressed_at(writer)),
                .output_bytes = AREA_BYTES},
        .sizes = for_kernel(writer, scratch_address(writer, tables_of(writer)->sizes)),
        .saving_shift = CHUNK_SHIFT,
    };
    writer->compress_launch = (struct device_launch){
        .kernel = writer->kernel,
        .slabs = &writer->slabs,
        .params = &writer->compress_params,
        .params_bytes = sizeof writer->compress_params,
        .groups = writer->piece_count,
        .group_size = LZ4_GROUP_SIZE,
    };
    workspace_launch(writer->workspace, &writer->compress_launch);
    if (writer->kernel == &kernel_deflate_compress)
        queue_crc(writer);
    fetch_words(writer, tables_of(writer)->sizes);
}

void writer_compress(struct archive_writer *writer)
{
    gather_end(&writer->gather);
    writer_note(writer, writer->gather.status);
    if (!writer->status && writer->piece_count)
        queue_compression(writer);
    await_device(writer);
    for (uint32_t i = 0; !writer->status && i < writer->piece_count; i++) {
        uint32_t size = tables_of(writer)->sizes[i];
        if (size > DEFLATE_BOUND(pieces_of(writer)[i].length) ||
            (!size && writer->kernel != &kernel_lz4_compress))
            writer->status = -EIO;
    }
    trace_timed(TRACE_JOB_LAUNCH, writer->slot_bytes, writer->started);
    workspaces_record_round(writer->job->workspaces, writer->kernel, writer->slot_bytes,
                            clock_now() - writer->started);
    gather_begin(&writer->gather, writer->job, writer->workspace, gathered_at(writer), AREA_BYTES);
}

void writer_absorb(const struct archive_writer *writer, uint32_t piece, union hash_state *crc)
{
    hasher_crc32.absorb(crc, &tables_of(writer)->sums[piece], pieces_of(writer)[piece].length,
                        false);
}

/* Joining the pieces and their framing */

/* Makes room in `gather` for `length` bytes, which is at most one piece and its framing. */
static bool make_room(struct archive_writer *writer, size_t length)
{
    if (gather_room(&writer->gather) < length)
        drain(writer);
    writer->position += length;
    return !writer->status;
}

void writer_emit(struct archive_writer *writer, const void *data, size_t length)
{
    if (make_room(writer, length))
        gather_host(&writer->gather, data, length);
}

void writer_emit_piece(struct archive_writer *writer, uint32_t piece)
{
    const struct tile *tile = &pieces_of(writer)[piece];
    uint32_t word = tables_of(writer)->sizes[piece], size = word & ~PIECE_STORED;
    if (writer->status || !make_room(writer, size))
        return;
    gather_scratch(&writer->gather, compressed_at(writer) + tile->note, size);
    piece_index_add(&writer->index, word, tile->length);
}

/*
 * Copies each piece that LZ4 could not shrink to its slot, uncompressed, because the next gathering
 * overwrites the original.
 */
static void store_uncompressed(struct archive_writer *writer)
{
    uint32_t *sizes = tables_of(writer)->sizes;
    gather_begin(&writer->gather, writer->job, writer->workspace, compressed_at(writer),
                 AREA_BYTES);
    for (uint32_t i = 0; i < writer->piece_count; i++) {
        const struct tile *tile = &pieces_of(writer)[i];
        if (sizes[i])
            continue;
        sizes[i] = tile->length | PIECE_STORED;
        writer->gather.size = tile->note;
        gather_scratch(&writer->gather, gathered_at(writer) + (uint64_t)i * PIECE_BYTES,
                       tile->length);
    }
    gather_end(&writer->gather);
    await_device(writer);
    gather_begin(&writer->gather, writer->job, writer->workspace, gathered_at(writer), AREA_BYTES);
}

static void queue_checksums(struct archive_writer *writer)
{
    struct tables *tables = tables_of(writer);
    for (uint32_t i = 0; i < writer->piece_count; i++) {
        struct split_range *range = &tables->ranges[i];
        *range = (struct split_range){.head_bytes = tables->sizes[i] & ~PIECE_STORED};
        range->slabs = (uint32_t)device_locate(writer->job->device, &writer->slabs,
                                               compressed_at(writer) + pieces_of(writer)[i].note,
                                               &range->head);
    }
    upload(writer, tables->ranges, writer->piece_count * sizeof *tables->ranges);
    writer->xxh32_params = (struct xxh32_params){
        for_kernel(writer, scratch_address(writer, tables->ranges)), writer->piece_count,
        for_kernel(writer, scratch_address(writer, tables->sums))};
    writer->sum_launch = (struct device_launch){
        .kernel = &kernel_xxh32,
        .slabs = &writer->slabs,
        .params = &writer->xxh32_params,
        .params_bytes = sizeof writer->xxh32_params,
        .groups = XXH32_GROUPS(writer->piece_count),
        .group_size = XXH32_GROUP_SIZE,
    };
    workspace_launch(writer->workspace, &writer->sum_launch);
    fetch_words(writer, tables->sums);
}

void writer_emit_blocks(struct archive_writer *writer, bool store_last)
{
    struct tables *tables = tables_of(writer);
    if (writer->status || !writer->piece_count)
        return;
    if (store_last)
        tables->sizes[writer->piece_count - 1] = 0;
    store_uncompressed(writer);
    queue_checksums(writer);
    for (uint32_t i = 0; i < writer->piece_count; i++) {
        uint8_t word[4];
        le_put(word, tables->sizes[i], sizeof word);
        writer_emit(writer, word, sizeof word);
        writer_emit_piece(writer, i);
        if (make_room(writer, sizeof *tables->sums))
            gather_scratch(&writer->gather, scratch_address(writer, &tables->sums[i]),
                           sizeof *tables->sums);
    }
}
