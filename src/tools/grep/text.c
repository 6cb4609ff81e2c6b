#include "tools/grep/text.h"

#include <errno.h>
#include <stdlib.h>

#define TEXT_BYTES READER_GATHER_BYTES
#define BATCH_LINES READER_GATHER_RANGES
/* Copying a gap of this many bytes between two lines is cheaper than a second range. */
#define MERGE_GAP 64

/* Context is fetched with each line, by a guess at its size. The reader gets what that misses. */
#define FIRST_GUESS 160
/* Batches double from this size, so that a bad guess is revised before it costs much. */
#define FIRST_BATCH_LINES 16
#define LARGEST_MARGIN (128 * KIB)
#define LINES_PER_MISS 32 /* with more misses than this allows, the guess is doubled */

/* NOLINTNEXTLINE(misc-redundant-expression): they happen to be equal */
_Static_assert(BATCH_LINES <= POOL_SLICES * POOL_SLICE_LINES, "the pool takes a batch");

void fetcher_restart(struct fetcher *fetcher)
{
    if (fetcher->pool)
        line_pool_abandon(fetcher->pool);
    lister_restart(&fetcher->lister);
    fetcher->batches[fetcher->current].count = 0;
    fetcher->next = 0;
    fetcher->pending = fetcher->ahead = false;
}

void fetcher_free(struct fetcher *fetcher)
{
    line_pool_free(fetcher->pool);
    lister_free(&fetcher->lister);
    buf_free(&fetcher->spans);
    for (size_t i = 0; i < ARRAY_LEN(fetcher->batches); i++) {
        struct text_batch *batch = &fetcher->batches[i];
        slices_free(&batch->slices);
        free(batch->text);
        free(batch->lines);
        free(batch->ranges);
    }
}

/* Fetching */

/* The bytes to fetch on both sides of each line. */
struct margins {
    uint64_t before, after;
};

static uint64_t margin_for(const struct fetcher *fetcher, uint64_t lines)
{
    return min_u64(min_u64(lines, LARGEST_MARGIN) * fetcher->guess, LARGEST_MARGIN);
}

/* Gives the line its place in the batch's text. Returns false if there is no room for it. */
static bool place(struct text_batch *batch, struct line *line, struct margins margins)
{
    uint64_t start = sub_or_zero(line->start, margins.before);
    uint64_t end = min_u64(line->end + margins.after, line->file->size);
    size_t index = batch->range_count;
    char *data = batch->text;
    if (index) {
        const struct reader_range *last = &batch->ranges[index - 1];
        data = last->data;
        if (line->file == last->file && start <= last->end + MERGE_GAP) {
            start = last->start;
            index--;
        } else {
            data += last->end - last->start;
        }
    }
    if ((size_t)(data - batch->text) + (end - start) > TEXT_BYTES)
        return false;
    batch->ranges[index] = (struct reader_range){line->file, start, end, data};
    batch->range_count = index + 1;
    line->range = (uint32_t)index;
    line->text = data + (line->start - start);
    return true;
}

static int plan(struct fetcher *fetcher, uint32_t part, struct text_batch *batch)
{
    struct margins margins = {margin_for(fetcher, fetcher->before),
                              margin_for(fetcher, fetcher->after)};
    fetcher->batch_lines =
        fetcher->before || fetcher->after
            ? min_u64(max_u64(2 * fetcher->batch_lines, FIRST_BATCH_LINES), BATCH_LINES)
            : BATCH_LINES;
    for (; batch->count < fetcher->batch_lines; batch->count++) {
        struct line *line = &batch->lines[batch->count];
        int found = 1;
        if (fetcher->pending && fetcher->line.part >= part)
            *line = fetcher->line;
        else
            found = lister_next(&fetcher->lister, part, line);
        fetcher->pending = false;
        if (found <= 0)
            return found;
        if (!place(batch, line, margins)) {
            fetcher->line = *line;
            fetcher->pending = batch->count;
            batch->count += !fetcher->pending;
            break;
        }
    }
    return 0;
}

static int fetch_batch(struct fetcher *fetcher, uint32_t part, struct text_batch *batch)
{
    if (!batch->text) {
        batch->text = malloc(TEXT_BYTES);
        batch->lines = malloc(BATCH_LINES * sizeof *batch->lines);
        batch->ranges = malloc(BATCH_LINES * sizeof *batch->ranges);
    }
    batch->count = batch->range_count = 0;
    int status =
        batch->text && batch->lines && batch->ranges ? job_stopped(fetcher->reader->job) : -ENOMEM;
    if (!status)
        status = plan(fetcher, part, batch);
    return status ? status : reader_gather(fetcher->reader, batch->ranges, batch->range_count);
}

/* Call it once the batch at hand has been printed. Its two ends may always miss. */
static void revise_guess(struct fetcher *fetcher)
{
    uint64_t misses = fetcher->reader->misses - fetcher->misses;
    const struct text_batch *batch = &fetcher->batches[fetcher->current];
    if (!fetcher->guess)
        fetcher->guess = FIRST_GUESS;
    else if (batch->count > 1 && misses > 2 + batch->count / LINES_PER_MISS)
        fetcher->guess = min_u64(2 * fetcher->guess, LARGEST_MARGIN);
    fetcher->misses = fetcher->reader->misses;
}

/* Examining */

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
    line_take_result(line, &result, spans);
    return result.selected;
}

static int hand_to_pool(struct fetcher *fetcher, struct text_batch *batch)
{
    if (!fetcher->pool)
        fetcher->pool = line_pool_create(fetcher->lister.scan, fetcher->matcher, fetcher->drafts);
    if (!fetcher->pool)
        return -ENOMEM;
    line_pool_start(fetcher->pool, batch->lines, batch->range_count ? batch->count : 0,
                    &batch->slices);
    return 0;
}

/*
 * Makes the batch that the pool has the current one. The next is fetched before the wait and
 * handed over after it, so that the pool's threads have work during both fetching and printing.
 */
static int turn_batches(struct fetcher *fetcher, uint32_t part)
{
    struct text_batch *spent = &fetcher->batches[fetcher->current];
    fetcher->current ^= 1;
    fetcher->ahead = fetcher->reads_ahead && fetcher->batches[fetcher->current].count;
    int status = fetcher->ahead ? fetch_batch(fetcher, part, spent) : 0;
    if (!status)
        status = line_pool_finish(fetcher->pool, &fetcher->reader->job->failure);
    return !status && fetcher->ahead ? hand_to_pool(fetcher, spent) : status;
}

/* Gets the next batch, which is empty if the window has no more lines. */
static int refill(struct fetcher *fetcher, uint32_t part)
{
    revise_guess(fetcher);
    reader_return_ranges(fetcher->reader);
    fetcher->next = fetcher->next_slice = 0;
    if (!fetcher->matcher && !fetcher->drafts)
        return fetch_batch(fetcher, part, &fetcher->batches[fetcher->current]);
    struct text_batch *other = &fetcher->batches[!fetcher->current];
    int status = fetcher->ahead ? 0 : fetch_batch(fetcher, part, other);
    if (!status && !fetcher->ahead)
        status = hand_to_pool(fetcher, other);
    return status ? status : turn_batches(fetcher, part);
}

/* Returns 1 if a line of the batch at hand is selected, 0 if not, or a negative errno. */
static int confirm(struct fetcher *fetcher, struct line *line)
{
    if (!line->text && fetcher->matcher)
        return line_examine(line, fetcher->matcher, fetcher->reader, &fetcher->spans);
    if (line->text && !line->rejected && (fetcher->before || fetcher->after))
        reader_lend_range(fetcher->reader, &fetcher->batches[fetcher->current].ranges[line->range]);
    return !line->rejected;
}

/* If the next line starts a slice with a draft of at most `most` lines, takes all of that slice. */
static const struct grep_draft *take_draft(struct fetcher *fetcher, uint64_t most)
{
    const struct text_batch *batch = &fetcher->batches[fetcher->current];
    size_t lines_each = batch->slices.lines_each;
    if (!fetcher->drafts || fetcher->next != fetcher->next_slice * lines_each)
        return NULL;
    const struct slice *slice = &batch->slices.items[fetcher->next_slice++];
    if (!slice->drafted || slice->draft.selected > most)
        return NULL;
    fetcher->next = min_u64(fetcher->next + lines_each, batch->count);
    return &slice->draft;
}

int fetcher_next(struct fetcher *fetcher, uint32_t part, uint64_t most_drafted, struct fetched *out)
{
    *out = (struct fetched){0};
    for (;;) {
        if (fetcher->next == fetcher->batches[fetcher->current].count) {
            int status = refill(fetcher, part);
            if (status || !fetcher->batches[fetcher->current].count)
                return status;
        }
        struct line *line = &fetcher->batches[fetcher->current].lines[fetcher->next];
        if (line->part > part)
            return 0;
        const struct grep_draft *draft =
            take_draft(fetcher, line->part == part ? most_drafted : UINT64_MAX);
        fetcher->next += !draft;
        if (line->part < part)
            continue;
        int selected = draft ? draft->selected > 0 : confirm(fetcher, line);
        if (selected > 0)
            *out = (struct fetched){draft ? NULL : line, draft};
        if (selected)
            return selected < 0 ? selected : 0;
    }
}
