#include "jobs/grep_text.h"

#include <errno.h>
#include <stdlib.h>

#include "util/utf8.h"

#define TEXT_BYTES (512 * KIB)
#define BATCH_PIECES 8192
#define MERGE_GAP 512 /* bytes between two lines that cost less than a second read */

void fetcher_restart(struct fetcher *fetcher)
{
    lister_restart(&fetcher->lister);
}

void fetcher_free(struct fetcher *fetcher)
{
    lister_free(&fetcher->lister);
    buf_free(&fetcher->pieces);
    free(fetcher->text);
}

struct batch {
    struct store *store;
    struct device_wait wait;
    char *text;
    size_t used; /* of the text, with the range */

    /* The range that ends the text. It may still grow, so it has not been queued. */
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

/* Returns where the bytes will be, or NULL if there is no room for them. */
static const char *place(struct batch *batch, const struct store_file *file, uint64_t start,
                         size_t length)
{
    bool near = file == batch->file && start - batch->end <= MERGE_GAP;
    size_t gap = near ? start - batch->end : 0;
    if (batch->used + gap + length > TEXT_BYTES)
        return NULL;
    if (!near) {
        queue_range(batch);
        batch->file = file;
        batch->start = start;
    }
    batch->end = start + length;
    batch->used += gap + length;
    return batch->text + batch->used - length;
}

static int plan(struct fetcher *fetcher, struct batch *batch)
{
    for (size_t count = 0; count < BATCH_PIECES; count++) {
        if (!fetcher->pending) {
            int found = lister_next(&fetcher->lister, &fetcher->line);
            if (found <= 0)
                return found;
            fetcher->pending = true;
            fetcher->position = fetcher->line.start;
        }
        uint64_t left = fetcher->line.end - fetcher->position;
        struct piece piece = {
            .line = fetcher->line,
            .length = min_u64(left, TEXT_BYTES),
            .first = fetcher->position == fetcher->line.start,
            .last = left <= TEXT_BYTES,
        };
        piece.data = place(batch, piece.line.file, fetcher->position, piece.length);
        if (!piece.data)
            break;
        if (!BUF_PUSH(&fetcher->pieces, piece))
            return -ENOMEM;
        fetcher->position += piece.length;
        fetcher->pending = !piece.last;
        if (fetcher->pending)
            break;
    }
    return 0;
}

/* Leaves a character that may be cut short to the next piece. */
static void end_at_character(struct fetcher *fetcher, struct piece *piece)
{
    for (size_t back = 1; back < UTF8_MAX_BYTES; back++) {
        if ((uint8_t)piece->data[piece->length - back] >= 0xc0) {
            piece->length -= back;
            fetcher->position -= back;
            return;
        }
    }
}

static int fetch_batch(struct fetcher *fetcher)
{
    if (!fetcher->text)
        fetcher->text = malloc(TEXT_BYTES);
    if (!fetcher->text)
        return -ENOMEM;
    buf_truncate(&fetcher->pieces, 0);
    fetcher->next_piece = 0;

    struct job *job = fetcher->lister.scan->window.job;
    struct batch batch = {.store = job->store, .text = fetcher->text};
    int status = plan(fetcher, &batch);
    queue_range(&batch);
    int read_status = device_wait(job->device, &batch.wait);
    if (status || read_status)
        return status ? status : read_status;

    size_t count = BUF_COUNT(&fetcher->pieces, struct piece);
    struct piece *last = &BUF_ITEMS(&fetcher->pieces, struct piece)[count - 1];
    if (!last->last)
        end_at_character(fetcher, last);
    return 0;
}

int fetcher_next(struct fetcher *fetcher, const struct piece **piece)
{
    bool at_hand = fetcher->next_piece < BUF_COUNT(&fetcher->pieces, struct piece);
    int status = at_hand ? 0 : fetch_batch(fetcher);
    if (!status)
        *piece = &BUF_ITEMS(&fetcher->pieces, struct piece)[fetcher->next_piece++];
    return status;
}
