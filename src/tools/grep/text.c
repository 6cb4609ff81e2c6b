#include "tools/grep/text.h"

#include <errno.h>
#include <stdlib.h>

#define TEXT_BYTES (512 * KIB)
#define BATCH_LINES 8192
/* Reading a gap of this many bytes between two lines is cheaper than a second read. */
#define MERGE_GAP 512

void fetcher_restart(struct fetcher *fetcher)
{
    lister_restart(&fetcher->lister);
    buf_truncate(&fetcher->lines, 0);
    fetcher->next = 0;
    fetcher->pending = false;
}

void fetcher_free(struct fetcher *fetcher)
{
    lister_free(&fetcher->lister);
    buf_free(&fetcher->lines);
    buf_free(&fetcher->results);
    buf_free(&fetcher->spans);
    free(fetcher->text);
}

/* Fetching */

struct batch {
    struct store *store;
    struct device_wait wait;
    char *text;
    size_t used; /* bytes of `text` that are taken, including the range below */

    /*
     * The range of a file that goes at the end of `text`. It may still grow, so its read is not
     * queued.
     */
    const struct store_file *file;
    uint64_t start, end;
};

static void queue_range(struct batch *batch)
{
    size_t length = batch->end - batch->start;
    if (length)
        store_read(batch->store, batch->file, batch->start, batch->text + batch->used - length,
                   length, &batch->wait);
}

/* Returns where the line's bytes will be, or NULL if there is no room for them. */
static const char *place(struct batch *batch, const struct line *line)
{
    bool near = line->file == batch->file && line->start - batch->end <= MERGE_GAP;
    size_t gap = near ? line->start - batch->end : 0, length = line->end - line->start;
    if (batch->used + gap + length > TEXT_BYTES)
        return NULL;
    if (!near) {
        queue_range(batch);
        batch->file = line->file;
        batch->start = line->start;
    }
    batch->end = line->end;
    batch->used += gap + length;
    return batch->text + batch->used - length;
}

/* A line that is longer than the whole buffer makes a batch on its own. */
static int plan(struct fetcher *fetcher, uint32_t part, struct batch *batch)
{
    struct line *line = &fetcher->line;
    for (size_t count = 0; count < BATCH_LINES; count++) {
        if (!fetcher->pending || line->part < part) {
            fetcher->pending = false;
            int found = lister_next(&fetcher->lister, part, line);
            if (found <= 0)
                return found;
        }
        line->text = place(batch, line);
        fetcher->pending = !line->text && (count || line->part > part);
        if (!fetcher->pending && !BUF_PUSH(&fetcher->lines, *line))
            return -ENOMEM;
        if (!line->text)
            break;
    }
    return 0;
}

static int fetch_batch(struct fetcher *fetcher, uint32_t part)
{
    if (!fetcher->text)
        fetcher->text = malloc(TEXT_BYTES);
    if (!fetcher->text)
        return -ENOMEM;
    struct job *job = fetcher->reader->job;
    struct batch batch = {.store = job->store, .text = fetcher->text};
    int status = plan(fetcher, part, &batch);
    queue_range(&batch);
    int read_status = device_wait(job->device, &batch.wait);
    return status ? status : read_status;
}

/* Examining */

static void take_spans(struct line *line, const struct match_line *result, const struct buf *spans)
{
    line->span_count = result->span_count;
    if (line->span_count)
        line->spans = BUF_ITEMS(spans, struct match_span) + result->first_span;
}

/*
 * Examines one line, and charges its memory to the user. The charge never shrinks, since the
 * buffers keep their largest size until the job ends. It covers the text, half as much again for a
 * finder, and the spans, of which there may be one for each byte until the line has been examined.
 */
static int examine_charged(struct matcher *matcher, struct reader *reader, const struct line *line,
                           struct match_line *result, struct buf *spans)
{
    struct job *job = reader->job;
    uint64_t held = job->lines.amount, text = result->length + result->length / 2;
    uint64_t most = min_u64(result->length, MATCHER_MAX_SPANS) * sizeof(struct match_span);
    int status = claim_set(&job->lines, max_u64(held, text + most), &job->failure);
    if (!status)
        status = reader_get(reader, line->file, line->start, result->length, &result->text);
    if (!status)
        status = matcher_examine(matcher, result, 1, spans, &job->failure);
    if (status)
        return status;
    return claim_set(&job->lines, max_u64(held, text + spans->length), &job->failure);
}

int line_examine(struct line *line, struct matcher *matcher, struct reader *reader,
                 struct buf *spans)
{
    struct job *job = reader->job;
    struct match_line result = {.length = line->end - line->start};
    if (result.length > MATCHER_LINE_BYTES)
        return error_set(&job->failure, -E2BIG,
                         "a line of over %u MiB is too long for -o, --color, or a pattern that "
                         "needs the processor",
                         (unsigned)(MATCHER_LINE_BYTES / MIB));
    int status = examine_charged(matcher, reader, line, &result, spans);
    if (status)
        return status;
    take_spans(line, &result, spans);
    return result.selected;
}

/* Leaves only the selected lines in the batch. */
static int examine_batch(struct fetcher *fetcher)
{
    struct line *lines = BUF_ITEMS(&fetcher->lines, struct line);
    size_t count = BUF_COUNT(&fetcher->lines, struct line), kept = 0;
    if (!lines->text) {
        int selected = line_examine(lines, fetcher->matcher, fetcher->reader, &fetcher->spans);
        fetcher->next = !selected;
        return selected < 0 ? selected : 0;
    }
    buf_truncate(&fetcher->results, 0);
    struct match_line *results = buf_extend(&fetcher->results, count * sizeof *results);
    if (!results)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        results[i] =
            (struct match_line){.text = lines[i].text, .length = lines[i].end - lines[i].start};
    int status = matcher_examine(fetcher->matcher, results, count, &fetcher->spans,
                                 &fetcher->reader->job->failure);
    for (size_t i = 0; !status && i < count; i++) {
        take_spans(&lines[i], &results[i], &fetcher->spans);
        if (results[i].selected)
            lines[kept++] = lines[i];
    }
    buf_truncate(&fetcher->lines, kept * sizeof *lines);
    return status;
}

/* Returns 1, or 0 if the part has no more lines, or a negative errno. */
static int refill(struct fetcher *fetcher, uint32_t part)
{
    buf_truncate(&fetcher->lines, 0);
    fetcher->next = 0;
    int status = job_stopped(fetcher->reader->job);
    if (!status)
        status = fetch_batch(fetcher, part);
    if (status || !fetcher->lines.length)
        return status;
    status = fetcher->matcher ? examine_batch(fetcher) : 0;
    return status ? status : 1;
}

int fetcher_next(struct fetcher *fetcher, uint32_t part, const struct line **line)
{
    *line = NULL;
    for (;;) {
        const struct line *lines = BUF_ITEMS(&fetcher->lines, struct line);
        for (; fetcher->next < BUF_COUNT(&fetcher->lines, struct line); fetcher->next++) {
            if (lines[fetcher->next].part == part)
                *line = &lines[fetcher->next++];
            if (*line || lines[fetcher->next].part > part)
                return 0;
        }
        int more = refill(fetcher, part);
        if (more <= 0)
            return more;
    }
}
