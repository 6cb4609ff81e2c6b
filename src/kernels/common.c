/* The kernels that the device layer itself launches: their host versions and their tests. */
#include <string.h>

#include "kernels/builtin.h"
#include "kernels/sample.h"

static void host_long_loop(struct host *host)
{
    const struct loop_params *params = host->launch.params;
    uint32_t value = 1;
    for (uint32_t turn = 0; turn < params->turns; turn++)
        value = LOOP_STEP(value);
    HOST_PUT(host, 0, 0, value);
}

#define LOOP_TURNS 100000 /* Mesa's llvmpipe stops after 65,535 */

static bool sample_long_loop(struct sample *sample)
{
    SAMPLE_PARAMS(sample, loop_params).turns = LOOP_TURNS;
    return sample_shape(sample, 1, sizeof(struct loop_params), 1, 1);
}

static void host_move_pieces(struct host *host)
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

static bool sample_move_pieces(struct sample *sample)
{
    struct move_params *params = sample->params;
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

extern const char cl_source_loop[], cl_source_move[];

const struct kernel kernel_loop = {KERNEL_IN(loop, long_loop), host_long_loop, sample_long_loop,
                                   .eager = true};
const struct kernel kernel_move = {KERNEL_IN(move, move_pieces), host_move_pieces,
                                   sample_move_pieces, .eager = true};

const struct kernel *const builtin_kernels[] = {&kernel_loop,
                                                &kernel_move,
                                                &kernel_lz4_compress,
                                                &kernel_lz4_decompress,
                                                &kernel_deflate_compress,
                                                &kernel_deflate_decompress,
                                                &kernel_zstd_compress,
                                                &kernel_zstd_decompress,
                                                &kernel_fingerprint,
                                                &kernel_compare,
                                                NULL};
