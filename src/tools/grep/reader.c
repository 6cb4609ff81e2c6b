#include "tools/grep/reader.h"

#include <errno.h>
#include <string.h>

#include "tools/grep/options.h"

#define MARGIN_BYTES (8 * KIB) /* fetched on both sides of what is asked for */
#define ROUND_BYTES (8 * MIB)  /* read between two checks of whether the job was stopped */

/* The search for a line end doubles its steps, since most lines are short and some are huge. */
#define FIRST_STEP 256
#define LARGEST_STEP MIB

void reader_free(struct reader *reader)
{
    buf_free(&reader->cache);
}

static int fill(struct reader *reader, const struct store_file *file, uint64_t start, uint64_t end)
{
    struct job *job = reader->job;
    reader->file = NULL;
    buf_truncate(&reader->cache, 0);
    char *data = buf_extend(&reader->cache, end - start);
    if (!data)
        return -ENOMEM;
    for (uint64_t at = start; at < end; at += ROUND_BYTES) {
        struct device_wait wait = {0};
        store_read(job->store, file, at, data + (at - start), min_u64(end - at, ROUND_BYTES),
                   &wait);
        int status = device_wait(job->device, &wait);
        if (status || (status = job_stopped(job)))
            return status;
    }
    reader->file = file;
    reader->start = start;
    return 0;
}

int reader_get(struct reader *reader, const struct store_file *file, uint64_t start, size_t length,
               const char **data)
{
    if (file != reader->file || start < reader->start ||
        start + length > reader->start + reader->cache.length) {
        int status = fill(reader, file, sub_or_zero(start, MARGIN_BYTES),
                          min_u64(start + length + MARGIN_BYTES, file->size));
        if (status)
            return status;
    }
    *data = reader->cache.data + (start - reader->start);
    return 0;
}

int reader_find_end(struct reader *reader, const struct store_file *file, uint64_t *at)
{
    for (size_t step = FIRST_STEP; *at < file->size; step = min_u64(2 * step, LARGEST_STEP)) {
        size_t length = min_u64(step, file->size - *at);
        const char *data;
        int status = reader_get(reader, file, *at, length, &data);
        if (status)
            return status;
        const char *end = memchr(data, grep_options(&reader->job->request)->line_end, length);
        *at += end ? (size_t)(end - data) : length;
        if (end)
            break;
    }
    return 0;
}

int reader_step_back(struct reader *reader, const struct store_file *file, uint64_t *at)
{
    --*at;
    for (size_t step = FIRST_STEP; *at; step = min_u64(2 * step, LARGEST_STEP)) {
        size_t length = min_u64(step, *at);
        const char *data;
        int status = reader_get(reader, file, *at - length, length, &data);
        if (status)
            return status;
        const char *end = memrchr(data, grep_options(&reader->job->request)->line_end, length);
        *at -= end ? (size_t)(data + length - (end + 1)) : length;
        if (end)
            break;
    }
    return 0;
}
