/*
 * The encode job. Rounds are cut by position in the output, so that each copy into the file is
 * aligned.
 */
#include "tools/codec/codec.h"
#include "tools/codec/kernels.h"

/* A position past the end of any round, yet small enough that two can be added. */
#define FAR (1U << 30)

/* Here a place is an offset in the output, and a character is a digit or a pad, not a line end. */
static uint64_t characters_before(uint64_t place, uint64_t columns)
{
    return place - (columns ? place / (columns + 1) : 0);
}

static uint64_t place_of(uint64_t character, uint64_t columns)
{
    return character + (columns ? character / columns : 0);
}

static uint64_t digit_count(const struct coding *coding)
{
    return div_up(coding->input->file.size * 8, coding->bits);
}

static uint64_t text_size(const struct coding *coding)
{
    uint64_t characters = round_up(digit_count(coding), CODEC_DIGITS(coding->bits));
    uint64_t columns = codec_options(&coding->job->request)->columns;
    return characters + (columns ? div_up(characters, columns) : 0);
}

static uint32_t near(uint64_t distance)
{
    return (uint32_t)min_u64(distance, FAR);
}

/* The output offset at which the round ends: `wanted`, or less if the window came out short. */
static uint64_t round_end(const struct coding *coding, uint64_t wanted)
{
    if (!window_more(&coding->window))
        return wanted;
    uint64_t digits = coding->window.chunk * CHUNK_BYTES * 8 / coding->bits;
    uint64_t end = min_u64(wanted, place_of(digits, codec_options(&coding->job->request)->columns));
    return round_down(end, CHUNK_BYTES) > coding->sink.size ? round_down(end, CHUNK_BYTES) : end;
}

static int encode_round(struct coding *coding, struct workspace *workspace, uint64_t room)
{
    uint32_t bits = coding->bits;
    uint64_t columns = codec_options(&coding->job->request)->columns, start = coding->sink.size;
    uint64_t digits = digit_count(coding), size = text_size(coding),
             end = min_u64(start + room, size);
    uint64_t first = characters_before(start, columns);
    uint64_t chunk = min_u64(first, digits - 1) * bits / 8 / CHUNK_BYTES;
    uint64_t needed = div_up(characters_before(end, columns) * bits, 8) - chunk * CHUNK_BYTES;
    int status = coding_fill(coding, workspace, chunk, needed);
    if (status)
        return status;
    end = round_end(coding, end);
    struct encode_params params = {
        .job = coding_params(coding, end - start),
        .bits = bits,
        .first_bit = (uint32_t)(first * bits - chunk * CHUNK_BYTES * 8),
        .digits = near(sub_or_zero(digits, first)),
        .first_break = columns ? near(columns - start % (columns + 1)) : FAR,
        .line_bytes = columns ? near(columns + 1) : FAR,
        .last_break = columns ? near(size - 1 - start) : FAR,
    };
    struct device_launch launch = {
        .kernel = &kernel_encode,
        .slabs = &coding->window.slabs,
        .params = &params,
        .params_bytes = sizeof params,
        .groups = div_up(end - start, ENCODE_SPAN),
        .group_size = CODEC_GROUP_SIZE,
    };
    workspace_launch(workspace, &launch);
    coding->finished = end == size;
    return coding_deliver(coding, end - start);
}

static int run(struct job *job)
{
    return coding_run(job, &(struct coder){&kernel_encode, encode_round, text_size, 16});
}

const struct job_type job_encode = {
    .kernels = codec_kernels, .reads_files = true, .uses_kernels = true, .run = run};
