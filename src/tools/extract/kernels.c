/* Defines the kernel that finds tar headers, with its host version and known-answer test. */
#include <string.h>

#include "format/tar_block.h"
#include "kernels/sample.h"
#include "tools/extract/kernels.h"

#define TAR_BLOCKS 300U

/*
 * The number of blocks to collect: the header, and any pax records or long name that follow it.
 * Returns 0 if the block does not look like a header.
 */
static uint32_t header_blocks(const struct tar_block *header)
{
    if (memcmp(header->magic, "ustar", 5) != 0)
        return 0;
    if (!header->kind || !strchr("xgLK", header->kind))
        return 1;
    uint64_t size = 0;
    for (size_t i = 0; i + 1 < sizeof header->size; i++)
        size = min_u64(size * 8 + (header->size[i] & 7), TAR_SCAN_EXTENSION * TAR_SCAN_BLOCK);
    return 1 + (uint32_t)div_up(size, TAR_SCAN_BLOCK);
}

static void keep_block(struct host *host, uint32_t slot, uint32_t block)
{
    const struct tar_scan_params *params = host->launch.params;
    struct tar_block bytes;
    HOST_GET(host, params->blocks, block, bytes);
    HOST_PUT(host, params->scan + sizeof(struct tar_scan), slot, bytes);
    HOST_PUT(host, params->scan + offsetof(struct tar_scan, blocks), slot, block);
}

static void host_tar_headers(struct host *host)
{
    const struct tar_scan_params *params = host->launch.params;
    const struct tar_block *held = (const void *)host->in;
    const uint32_t most = CHUNK_BYTES / TAR_SCAN_BLOCK;
    uint32_t count = 0;
    HOST_GET(host, params->scan, 0, count);
    for (uint32_t block = 0; block < params->block_count; block++) {
        uint32_t left = params->block_count - block;
        if (block % most == 0)
            host_read(host, HOST_SCRATCH, params->blocks + block * TAR_SCAN_BLOCK, host->in,
                      min_u64(left, most) * TAR_SCAN_BLOCK);
        uint64_t blocks = min_u64(header_blocks(&held[block % most]), left);
        for (uint32_t i = 0; i < blocks; i++, count++)
            if (count < TAR_SCAN_SLOTS)
                keep_block(host, count, block + i);
    }
    HOST_PUT(host, params->scan, 0, count);
}

/*
 * The kernel fills its slots in any order. To make results comparable, this moves each slot back
 * over the block that it came from, with one bit flipped to show that it was found.
 */
static void put_slots_back(struct sample *sample, struct sample_memory *memory)
{
    struct tar_scan *scan =
        sample_at(memory, HOST_SCRATCH, SAMPLE_PARAMS(sample, tar_scan_params).scan);
    struct tar_block *blocks =
        sample_at(memory, HOST_SCRATCH, SAMPLE_PARAMS(sample, tar_scan_params).blocks);
    struct tar_block *slots = (void *)(scan + 1);
    for (size_t i = 0; i < min_u64(scan->count, TAR_BLOCKS) && scan->blocks[i] < TAR_BLOCKS; i++) {
        slots[i].name[0] ^= 1;
        blocks[scan->blocks[i]] = slots[i];
        slots[i] = (struct tar_block){0};
        scan->blocks[i] = 0;
    }
}

static bool sample_tar_headers(struct sample *sample)
{
    struct tar_block *blocks = sample_scratch(sample, SAMPLE_OUTPUT);
    memcpy(blocks, sample_text(sample, 0), TAR_BLOCKS * sizeof *blocks);
    for (size_t i = 0; i < TAR_BLOCKS; i += 13) {
        memcpy(blocks[i].magic, "ustar", sizeof blocks[i].magic);
        memcpy(blocks[i].size, i % 2 ? "00000001001" : "00001000000", sizeof blocks[i].size);
        blocks[i].kind = "0xgLK"[i % 5];
    }
    SAMPLE_PARAMS(sample, tar_scan_params) =
        (struct tar_scan_params){SAMPLE_OUTPUT, TAR_BLOCKS, 4 * SAMPLE_OUTPUT};
    ((struct tar_scan *)sample_scratch(sample, SAMPLE_PARAMS(sample, tar_scan_params).scan))
        ->count = 0;
    sample->normalize = put_slots_back;
    return sample_shape(sample, 1, sizeof(struct tar_scan_params),
                        div_up(TAR_BLOCKS, TAR_SCAN_GROUP_SIZE), TAR_SCAN_GROUP_SIZE);
}

extern const char cl_source_tar_headers[];

const struct kernel kernel_tar_headers = {KERNEL_IN(tar_headers, tar_headers), host_tar_headers,
                                          sample_tar_headers, .eager = false};

const struct kernel *const extract_kernels[] = {&kernel_tar_headers, NULL};
