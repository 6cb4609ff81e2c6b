/* Defines the gather kernel (cl/archive/gather.cl), with its host version and known-answer test. */
#include <string.h>

#include "kernels/builtin.h"
#include "kernels/sample.h"
#include "tools/archive/kernels.h"

static void host_gather_spans(struct host *host)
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

static bool sample_gather_spans(struct sample *sample)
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

extern const char cl_source_gather[];

const struct kernel kernel_gather = {KERNEL_IN(gather, gather_spans), host_gather_spans,
                                     sample_gather_spans, .eager = false};

const struct kernel *const archive_kernels[] = {&kernel_gather, NULL};
