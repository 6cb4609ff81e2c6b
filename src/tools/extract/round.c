/*
 * A workspace's scratch holds, in this order: the tables, the spare room, the decompressed pieces
 * and the compressed ones. The compressed pieces are gathered there first, so that no kernel has to
 * deal with a hole, a chunk that the store has compressed, or a chunk boundary.
 */
#include "tools/extract/round.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <string.h>
#include <xxhash.h>

#include "kernels/builtin.h"
#include "tools/archive/gather.h"
#include "tools/archive/kernels.h"
#include "tools/extract/kernels.h"
#include "tools/hash/hasher.h"
#include "tools/hash/kernels.h"

#define DATA_AT (ROUND_SPARE_AT + ROUND_SPARE_BYTES)
#define DATA_BYTES (WORKSPACE_OUTPUT_BYTES + WORKSPACE_INPUT_BYTES - DATA_AT)
#define DECOMPRESS_GROUP_SIZE LZ4_GROUP_SIZE
#define ALIGNMENT 64
#define WORD 4 /* the size word before an LZ4 block, and the checksum after it */

/*
 * Three XXH32 sums are taken for each LZ4 block. XXH32 of four bytes is one to one, so the size
 * word and the stored checksum can be checked through their own sums. Fetching the words themselves
 * would take a transfer for every few blocks.
 */
enum {
    SUM_OF_SIZE,
    SUM_OF_BLOCK,
    SUM_OF_SUM,
    SUMS
};

/* The offset of each table in the workspace's output. `sums` and `tasks` are read back. */
struct tables {
    uint32_t sums, tasks, inputs, constants, end;
};

_Static_assert(ROUND_PIECES *(SUMS *(WORD + sizeof(struct split_range)) +
                              sizeof(struct decompress_task)) +
                       sizeof(struct crc_tables) + 4 * ALIGNMENT <=
                   ROUND_SPARE_AT,
               "the tables must fit");

/* NOLINTBEGIN(misc-redundant-expression) */
_Static_assert(PIECE_MAX_FRAME_LENGTH == ZSTD_MOST_LENGTH &&
                   PIECE_MAX_FRAME_BYTES == ZSTD_MOST_BYTES,
               "the kernel takes every frame that an index may list");
/* NOLINTEND(misc-redundant-expression) */
_Static_assert(DEFLATE_GROUP_SIZE == DECOMPRESS_GROUP_SIZE, "both decoders are launched alike");

/* All that queued work points to. It must stay in place until the workspace has been waited for. */
struct work {
    struct round *round;
    struct tables tables;
    char *host;
    uint32_t base; /* the scratch offset of the workspace's output */
    /* The range of the archive that is gathered, and its address in scratch. */
    uint64_t first, end, compressed_at;
    struct gather gather;
    struct slab_set slabs;
    struct decompress_params decompress;
    struct xxh32_params xxh32;
    struct hash_params crc;
    struct device_launch decompression, summing;
};

static const struct kernel *kernel_of(const struct round *round)
{
    return round->codec == ROUND_LZ4       ? &kernel_lz4_decompress
           : round->codec == ROUND_ZSTD    ? &kernel_zstd_decompress
           : round->codec == ROUND_DEFLATE ? &kernel_deflate_decompress
                                           : &kernel_tar_headers;
}

int round_prepare(struct round *round, struct extraction *extraction, enum round_codec codec)
{
    struct job *job = extraction->job;
    round->extraction = extraction;
    round->codec = codec;
    round->workspace = NULL;
    round->count = 0;
    int status = workspace_await_kernel(job, &kernel_gather);
    if (status || codec == ROUND_PLAIN)
        return status;
    status = workspace_await_kernel(job, kernel_of(round));
    return status || codec == ROUND_ZSTD
               ? status
               : workspace_await_kernel(job, codec == ROUND_LZ4 ? &kernel_xxh32 : &kernel_crc);
}

int round_begin(struct round *round)
{
    struct job *job = round->extraction->job;
    struct workspace *workspace;
    int status = workspace_acquire(job, &workspace);
    if (status)
        return status;
    workspace->input_job = 0;
    round->workspace = workspace;
    round->address = workspace->output_at + DATA_AT;
    round->count = round->bytes = 0;
    round->launch_bytes = workspaces_launch_bytes(job->workspaces, kernel_of(round));
    return 0;
}

void round_end(struct round *round)
{
    if (round->workspace)
        workspace_release(round->extraction->job, round->workspace);
    round->workspace = NULL;
}

static uint32_t compressed_bytes(uint32_t size)
{
    return size & ~PIECE_STORED;
}

bool round_add(struct round *round, uint64_t offset, uint32_t size, uint32_t length)
{
    uint32_t at = (uint32_t)round_up(round->bytes, round->codec == ROUND_ZSTD ? 1 : ALIGNMENT);
    uint64_t span =
        round->count && round->codec != ROUND_PLAIN
            ? offset + compressed_bytes(size) - round->pieces[0].offset + 2 * WORD + ALIGNMENT
            : 0;
    /* A launch takes as long as its longest piece, so longer pieces do not make for fewer. */
    uint64_t most = round->launch_bytes * max_u64(div_up(length, PIECE_BYTES), 1);
    if (round->count == ROUND_PIECES || at + length > most || at + length + span > DATA_BYTES)
        return false;
    round->pieces[round->count++] = (struct round_piece){offset, size, length, at};
    round->bytes = at + length;
    return true;
}

static struct tables lay_out(const struct round *round)
{
    struct tables tables = {0};
    tables.tasks = (uint32_t)round_up(round->count * SUMS * WORD, ALIGNMENT);
    tables.inputs = tables.tasks + round->count * (uint32_t)sizeof(struct decompress_task);
    tables.constants = (uint32_t)round_up(
        tables.inputs + round->count * SUMS * sizeof(struct split_range), ALIGNMENT);
    tables.end = tables.constants + (uint32_t)sizeof(struct crc_tables);
    return tables;
}

/* Scratch is the only slab of these launches, and so has the number 0. */
static uint32_t locate(struct work *work, uint64_t address)
{
    uint32_t offset = 0;
    device_locate(work->round->workspace->device, &work->slabs, address, &offset);
    return offset;
}

static uint64_t compressed_address(const struct work *work, const struct round_piece *piece)
{
    return work->compressed_at + (piece->offset - work->first);
}

static bool is_stored(const struct round *round, const struct round_piece *piece)
{
    return round->codec == ROUND_LZ4 && piece->size & PIECE_STORED;
}

static void plan_decompression(struct work *work)
{
    struct round *round = work->round;
    struct decompress_task *tasks = (void *)(work->host + work->tables.tasks);
    work->decompress.tasks = work->base + work->tables.tasks;
    for (const struct round_piece *piece = round->pieces; piece < round->pieces + round->count;
         piece++) {
        uint64_t from = compressed_address(work, piece), to = round->address + piece->at;
        if (is_stored(round, piece))
            device_copy_tracked(round->workspace->device, to, from, piece->length,
                                &round->workspace->wait);
        else
            tasks[work->decompress.task_count++] =
                (struct decompress_task){.head = locate(work, from),
                                         .head_bytes = piece->size,
                                         .to = locate(work, to),
                                         .length = piece->length,
                                         .failed = 1};
    }
    work->decompression = (struct device_launch){kernel_of(round),
                                                 &work->slabs,
                                                 &work->decompress,
                                                 sizeof work->decompress,
                                                 work->decompress.task_count,
                                                 .group_size = DECOMPRESS_GROUP_SIZE};
}

/* Ranges of one kind are kept together, since a work-group takes as long as its longest range. */
static void plan_xxh32(struct work *work)
{
    struct round *round = work->round;
    struct split_range *ranges = (void *)(work->host + work->tables.inputs);
    uint32_t count = round->count;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t at = locate(work, compressed_address(work, &round->pieces[i]));
        uint32_t bytes = compressed_bytes(round->pieces[i].size);
        ranges[SUM_OF_SIZE * count + i] = (struct split_range){at - WORD, .head_bytes = WORD};
        ranges[SUM_OF_BLOCK * count + i] = (struct split_range){at, .head_bytes = bytes};
        ranges[SUM_OF_SUM * count + i] = (struct split_range){at + bytes, .head_bytes = WORD};
    }
    work->xxh32 = (struct xxh32_params){work->base + work->tables.inputs, SUMS * count,
                                        work->base + work->tables.sums};
    work->summing = (struct device_launch){&kernel_xxh32,
                                           &work->slabs,
                                           &work->xxh32,
                                           sizeof work->xxh32,
                                           XXH32_GROUPS(SUMS * count),
                                           .group_size = XXH32_GROUP_SIZE};
}

static void plan_crc(struct work *work)
{
    struct round *round = work->round;
    struct tile *tiles = (void *)(work->host + work->tables.inputs);
    for (uint32_t i = 0; i < round->count; i++) {
        const struct round_piece *piece = &round->pieces[i];
        tiles[i] = (struct tile){locate(work, round->address + piece->at), piece->length,
                                 .length = piece->length};
    }
    memcpy(work->host + work->tables.constants, hasher_crc32.input(), hasher_crc32.input_bytes);
    work->crc.job = (struct job_params){work->base + work->tables.inputs, round->count,
                                        work->base + work->tables.constants,
                                        work->base + work->tables.sums, round->count * WORD};
    work->summing =
        (struct device_launch){&kernel_crc,      &work->slabs, &work->crc,
                               sizeof work->crc, round->count, .group_size = CRC_COLUMNS};
}

static void queue_kernels(struct work *work)
{
    struct workspace *workspace = work->round->workspace;
    plan_decompression(work);
    if (work->round->codec == ROUND_LZ4)
        plan_xxh32(work);
    else if (work->round->codec == ROUND_DEFLATE)
        plan_crc(work);
    workspace_send_output(workspace, work->tables.end);
    if (work->decompress.task_count)
        workspace_launch(workspace, &work->decompression);
    if (work->summing.kernel)
        workspace_launch(workspace, &work->summing);
    workspace_fetch(workspace, work->tables.inputs);
}

static uint32_t sum_of_word(uint32_t word)
{
    word = htole32(word);
    return XXH32(&word, sizeof word, 0);
}

static int check_results(const struct work *work)
{
    const struct round *round = work->round;
    const uint32_t *sums = (const void *)(work->host + work->tables.sums);
    const struct decompress_task *tasks = (const void *)(work->host + work->tables.tasks);
    for (uint32_t i = 0, count = round->count; round->codec == ROUND_LZ4 && i < count; i++) {
        const struct round_piece *piece = &round->pieces[i];
        if (sums[SUM_OF_SIZE * count + i] != sum_of_word(piece->size) ||
            (is_stored(round, piece) && compressed_bytes(piece->size) != piece->length))
            return -ENODATA;
        if (sums[SUM_OF_SUM * count + i] != sum_of_word(sums[SUM_OF_BLOCK * count + i]))
            return extract_damaged(round->extraction,
                                   "wrong checksum of the block at byte %" PRIu64,
                                   piece->offset - WORD);
    }
    for (uint32_t i = 0; i < work->decompress.task_count; i++)
        if (tasks[i].failed)
            return -ENODATA;
    return 0;
}

static int run(struct round *round)
{
    struct job *job = round->extraction->job;
    const struct store_file *archive = round->extraction->archive;
    const struct round_piece *last = &round->pieces[round->count - 1];
    uint64_t framing = round->codec == ROUND_LZ4 ? WORD : 0, started = clock_now();
    struct work work = {
        .round = round,
        .tables = lay_out(round),
        .host = round->workspace->output,
        .base = device_scratch_offset(job->device, round->workspace->output_at),
        .first = round->pieces[0].offset - framing,
        .end = last->offset + compressed_bytes(last->size) + framing,
        .compressed_at =
            round->address + (round->codec == ROUND_PLAIN ? 0 : round_up(round->bytes, ALIGNMENT)),
    };
    gather_begin(&work.gather, job, round->workspace, work.compressed_at, work.end - work.first);
    gather_file(&work.gather, archive, work.first, work.end - work.first);
    gather_end(&work.gather);
    workspace_allow_moves(job, round->workspace);
    if (!work.gather.status && round->codec != ROUND_PLAIN)
        queue_kernels(&work);
    int status = workspace_wait(round->workspace);
    if (status || work.gather.status)
        return status ? status : work.gather.status;
    if (store_damage_epoch(job->store) &&
        store_damaged(job->store, archive, work.first / CHUNK_BYTES, div_up(work.end, CHUNK_BYTES)))
        return -EIO;
    if (round->bytes <= (uint64_t)round->count * PIECE_BYTES)
        workspaces_record_round(job->workspaces, kernel_of(round), round->bytes,
                                clock_now() - started);
    return check_results(&work);
}

int round_run(struct round *round)
{
    if (round->count)
        return run(round);
    workspace_allow_moves(round->extraction->job, round->workspace);
    return 0;
}

uint32_t round_crc(const struct round *round, uint32_t piece, uint32_t crc)
{
    const uint32_t *sums = round->workspace->output;
    union hash_state state;
    state.crc = ~crc;
    hasher_crc32.absorb(&state, sums + piece, round->pieces[piece].length, false);
    return ~state.crc;
}
