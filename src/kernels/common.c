/* The kernels that copy bytes as they are, or compare them. */
#include <string.h>

#include "format/tar_block.h"
#include "kernels/host.h"

void host_move_pieces(struct host *host)
{
    const struct move_params *params = host->launch.params;
    for (size_t i = 0; i < min_u64(host->launch.groups, MOVE_PIECES); i++) {
        struct move_piece piece = params->pieces[i];
        uint32_t slab = (piece.slab_length >> 24) % LAUNCH_SLABS;
        size_t length = min_u64(piece.slab_length & 0xffffff, CHUNK_BYTES);
        if (piece.scratch == MOVE_ZEROS) {
            host_write(host, slab, piece.offset, memset(host->in, 0, length), length);
        } else if (params->to_slabs) {
            host_read(host, HOST_SCRATCH, piece.scratch, host->in, length);
            host_write(host, slab, piece.offset, host->in, length);
        } else {
            host_read(host, slab, piece.offset, host->in, length);
            host_write(host, HOST_SCRATCH, piece.scratch, host->in, length);
        }
    }
}

void host_gather_spans(struct host *host)
{
    const struct job_params *job = host->launch.params;
    for (size_t i = 0; i < host->launch.groups; i++) {
        struct tile span = {0};
        HOST_GET(host, job->tiles, i, span);
        uint64_t length = min_u64(span.length, sub_or_zero(job->output_bytes, span.note));
        for (uint32_t at = 0; at < length; at += CHUNK_BYTES) {
            struct tile part = {span.offset + at, (uint32_t)sub_or_zero(span.stored, at),
                                (uint32_t)min_u64(length - at, CHUNK_BYTES), .flags = span.flags};
            host_write(host, HOST_SCRATCH, job->output + span.note + at,
                       host_text(host, part, host->in), part.length);
        }
    }
}

void host_compare_tiles(struct host *host)
{
    const struct job_params *job = host->launch.params;
    for (size_t i = 0; i < min_u64(host->launch.groups, job->output_bytes / sizeof(uint32_t));
         i++) {
        struct tile a = host_tile(host, job, 2 * i), b = host_tile(host, job, 2 * i + 1);
        uint32_t same = a.length == b.length && !memcmp(host_text(host, a, host->in),
                                                        host_text(host, b, host->out), a.length);
        HOST_PUT(host, job->output, i, same);
    }
}

/* With the records or the long name that follow it. 0 if it does not look like a header. */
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

void host_tar_headers(struct host *host)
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
