/* Samples for the kernels that copy bytes as they are, or compare them. */
#include <string.h>

#include "format/tar_block.h"
#include "kernels/sample.h"

#define TAR_BLOCKS 300U

bool sample_move_pieces(struct sample *sample)
{
    struct move_params *params = &sample->params.move;
    params->to_slabs = sample->number;
    memcpy(sample_scratch(sample, SAMPLE_OUTPUT), sample_text(sample, 0), (size_t)2 * CHUNK_BYTES);
    params->pieces[0] = (struct move_piece){CHUNK_BYTES, SAMPLE_OUTPUT, 3 << 24 | CHUNK_BYTES};
    for (uint32_t i = 1; i < MOVE_PIECES; i++) {
        bool zeros = params->to_slabs && i % 7 == 0;
        params->pieces[i] = (struct move_piece){
            i * 1024 + i % 2, zeros ? MOVE_ZEROS : SAMPLE_OUTPUT + 2 * CHUNK_BYTES - i * 1024,
            i % LAUNCH_SLABS << 24 | (i * 16 - i % 3)};
    }
    return sample_shape(sample, 2, sizeof *params, MOVE_PIECES,
                        min_u64(MOVE_GROUP_SIZE, sample->group_limit));
}

bool sample_gather_spans(struct sample *sample)
{
    struct tile *spans = sample_tiles(sample);
    spans[0].stored = spans[0].length = DEFLATE_BOUND(CHUNK_BYTES);
    for (uint32_t i = 0, place = 0; i < SAMPLE_TILES; i++) {
        spans[i].offset += i;
        spans[i].stored -= 3 * i;
        spans[i].length -= 3 * i;
        spans[i].note = place;
        place += spans[i].length;
    }
    return sample_shape(sample, 1, sizeof(struct job_params), SAMPLE_TILES, GATHER_GROUP_SIZE);
}

/* A tile and a copy of it, which for the odd ones has one bit changed. */
bool sample_compare_tiles(struct sample *sample)
{
    struct tile *pairs = sample_scratch(sample, SAMPLE_INPUT);
    for (size_t i = 0; i < SAMPLE_TILES; i++) {
        struct tile tile = pairs[2 * i] = sample_tiles(sample)[i];
        tile.offset = SAMPLE_SLAB_OUTPUT + (uint32_t)i * CHUNK_BYTES;
        tile.flags = (uint32_t)i;
        pairs[2 * i + 1] = tile;
        uint8_t *copy = sample_at(sample->memory, tile.flags, tile.offset);
        memcpy(copy, sample_text(sample, i), tile.stored);
        copy[tile.stored - 1] ^= i % 2;
    }
    sample->params.job.tiles = SAMPLE_INPUT;
    sample->params.job.tile_count = 2 * SAMPLE_TILES;
    return sample_shape(sample, 1, sizeof(struct job_params), SAMPLE_TILES, FINGERPRINT_GROUP_SIZE);
}

/* The slots come in no order. So each takes the place of its block, with a bit changed. */
static void put_slots_back(struct sample *sample, struct sample_memory *memory)
{
    struct tar_scan *scan = sample_at(memory, HOST_SCRATCH, sample->params.tar.scan);
    struct tar_block *blocks = sample_at(memory, HOST_SCRATCH, sample->params.tar.blocks);
    struct tar_block *slots = (void *)(scan + 1);
    for (size_t i = 0; i < min_u64(scan->count, TAR_BLOCKS) && scan->blocks[i] < TAR_BLOCKS; i++) {
        slots[i].name[0] ^= 1;
        blocks[scan->blocks[i]] = slots[i];
        slots[i] = (struct tar_block){0};
        scan->blocks[i] = 0;
    }
}

bool sample_tar_headers(struct sample *sample)
{
    struct tar_block *blocks = sample_scratch(sample, SAMPLE_OUTPUT);
    memcpy(blocks, sample_text(sample, 0), TAR_BLOCKS * sizeof *blocks);
    for (size_t i = 0; i < TAR_BLOCKS; i += 13) {
        memcpy(blocks[i].magic, "ustar", sizeof blocks[i].magic);
        memcpy(blocks[i].size, i % 2 ? "00000001001" : "00001000000", sizeof blocks[i].size);
        blocks[i].kind = "0xgLK"[i % 5];
    }
    sample->params.tar = (struct tar_scan_params){SAMPLE_OUTPUT, TAR_BLOCKS, 4 * SAMPLE_OUTPUT};
    ((struct tar_scan *)sample_scratch(sample, sample->params.tar.scan))->count = 0;
    sample->normalize = put_slots_back;
    return sample_shape(sample, 1, sizeof(struct tar_scan_params),
                        div_up(TAR_BLOCKS, TAR_SCAN_GROUP_SIZE), TAR_SCAN_GROUP_SIZE);
}
