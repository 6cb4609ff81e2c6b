#include "cmd/vramctl/top/sample.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stats/options.h"

#define MAX_DEVICES 64 /* more than any volume has; it bounds the work for a false answer */

const char *const chunk_use_names[USE_COUNT] = {
    [USE_FREE] = "free", [USE_RAW] = "raw", [USE_SMALL] = "small", [USE_COMPRESSED] = "packed"};

bool sample_parse(struct sample *sample, const struct buf *answer)
{
    size_t length = answer->length;
    if (!length || length > sizeof sample->lines || answer->data[length - 1] != '\n')
        return false;
    memcpy(sample->lines, answer->data, length);
    sample->length = length;
    for (size_t i = 0; i < length; i++)
        if (sample->lines[i] == '\n')
            sample->lines[i] = '\0';
    return sample_number(sample, "sampled_at_ns") && sample_device_count(sample);
}

void sample_copy(struct sample *to, const struct sample *from)
{
    to->length = from->length;
    memcpy(to->lines, from->lines, from->length);
}

PRINTF_LIKE(2, 0)
static const char *find(const struct sample *sample, const char *format, va_list arguments)
{
    char key[64];
    vsnprintf(key, sizeof key, format, arguments);
    size_t length = strlen(key);
    const char *end = sample->lines + sample->length;
    for (const char *line = sample->lines; line < end; line += strlen(line) + 1)
        if (!strncmp(line, key, length) && line[length] == ' ')
            return line + length + 1;
    return "";
}

const char *sample_text(const struct sample *sample, const char *key, ...)
{
    va_list arguments;
    va_start(arguments, key);
    const char *text = find(sample, key, arguments);
    va_end(arguments);
    return text;
}

uint64_t sample_number(const struct sample *sample, const char *key, ...)
{
    va_list arguments;
    va_start(arguments, key);
    const char *text = find(sample, key, arguments);
    va_end(arguments);
    return strtoull(text, NULL, 10);
}

unsigned sample_device_count(const struct sample *sample)
{
    return (unsigned)min_u64(sample_number(sample, "devices"), MAX_DEVICES);
}

bool sample_has_image(const struct sample *sample)
{
    return *sample_text(sample, "image") != '\0';
}

const char *sample_image_error(const struct sample *sample)
{
    return sample_number(sample, "image_save_failed") ? sample_text(sample, "image_error") : NULL;
}

unsigned sample_job_count(const struct sample *sample)
{
    return (unsigned)min_u64(sample_number(sample, "running_jobs"), TOP_MAX_JOBS);
}

/* `name` starts as all zeros. */
static void decode_name(const char *hex, char name[NAME_MAX + 1])
{
    for (size_t i = 0; i < NAME_MAX && hex[0] && hex[1]; i++, hex += 2)
        name[i] = (char)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
}

struct sample_job sample_job(const struct sample *sample, unsigned index)
{
    struct sample_job job = {
        .operation = sample_text(sample, "job_%u_operation", index),
        .uid = sample_number(sample, "job_%u_uid", index),
        .elapsed_ms = sample_number(sample, "job_%u_elapsed_ms", index),
        .progress = {sample_number(sample, "job_%u_done_bytes", index),
                     sample_number(sample, "job_%u_total_bytes", index)},
    };
    decode_name(sample_text(sample, "job_%u_id_hex", index), job.id);
    return job;
}

unsigned sample_mapping_count(const struct sample *sample)
{
    return (unsigned)min_u64(sample_number(sample, "visible_mappings"), TOP_MAX_MAPPINGS);
}

struct sample_mapping sample_mapping(const struct sample *sample, unsigned index)
{
    struct sample_mapping mapping = {
        .pid = sample_number(sample, "mapping_%u_pid", index),
        .uid = sample_number(sample, "mapping_%u_uid", index),
        .bytes = sample_number(sample, "mapping_%u_bytes", index),
    };
    decode_name(sample_text(sample, "mapping_%u_program_hex", index), mapping.program);
    decode_name(sample_text(sample, "mapping_%u_path_hex", index), mapping.path);
    return mapping;
}

bool sample_has_maps(const struct sample *sample)
{
    return *sample_text(sample, "device_0_map_bytes") != '\0';
}

struct buf sample_map(const struct sample *sample, unsigned device)
{
    const char *counts[USE_COUNT];
    for (size_t use = 0; use < USE_COUNT; use++)
        counts[use] = sample_text(sample, "device_%u_map_%s", device, chunk_use_names[use]);
    for (struct buf map = {0};;) {
        struct map_cell cell;
        for (size_t use = 0; use < USE_COUNT; use++) {
            char *end;
            cell.chunks[use] = (uint32_t)strtoul(counts[use], &end, 10);
            if (end == counts[use])
                return map;
            counts[use] = end;
        }
        BUF_PUSH(&map, cell);
    }
}

struct map_cell sample_map_part(const struct buf *map, size_t index, size_t count)
{
    struct map_cell part = {0};
    size_t cells = BUF_COUNT(map, struct map_cell);
    size_t first = index * cells / count;
    size_t end = max_u64((index + 1) * cells / count, first + 1);
    for (size_t cell = first; cell < end; cell++)
        for (size_t use = 0; use < USE_COUNT; use++)
            part.chunks[use] += BUF_ITEMS(map, struct map_cell)[cell].chunks[use];
    return part;
}
