#include "tools/grep/list.h"

#include <errno.h>

/* More lines than one tile can hold, so that a batch always takes at least one tile. */
#define BATCH_LINES (2 * CHUNK_BYTES)

void lister_restart(struct lister *lister)
{
    lister->hit = lister->batch_end = 0;
    lister->taken = 0;
}

void lister_free(struct lister *lister)
{
    buf_free(&lister->bodies);
}

static const struct store_file *file_of(const struct scan *scan, const struct scan_hit *hit)
{
    return &window_parts(&scan->window)[hit->part].entry->file;
}

struct batch {
    struct slab_set slabs;
    uint32_t tile_count;
    uint32_t line_count;
};

static void plan_batch(struct lister *lister, struct workspace *workspace, struct batch *batch)
{
    const struct scan *scan = lister->scan;
    size_t count = BUF_COUNT(&scan->hits, struct scan_hit);
    for (; lister->batch_end < count; lister->batch_end++) {
        const struct scan_hit *hit = &BUF_ITEMS(&scan->hits, struct scan_hit)[lister->batch_end];
        if (!hit->body_selected)
            continue;
        struct tile *tile = &workspace->tiles[batch->tile_count];
        if (batch->line_count + hit->body_selected > BATCH_LINES ||
            !window_tile(scan->window.job, workspace, &batch->slabs, file_of(scan, hit), hit->chunk,
                         tile))
            break;
        tile->note = batch->line_count;
        batch->line_count += hit->body_selected;
        batch->tile_count++;
    }
}

/* The scan could read these chunks, but one that has since failed was listed as if it held zeros.
 */
static bool batch_is_damaged(const struct lister *lister)
{
    const struct scan *scan = lister->scan;
    struct store *store = scan->window.job->store;
    for (size_t i = lister->hit; store_damage_epoch(store) && i < lister->batch_end; i++) {
        const struct scan_hit *hit = &BUF_ITEMS(&scan->hits, struct scan_hit)[i];
        if (hit->body_selected &&
            store_damaged(store, file_of(scan, hit), hit->chunk, hit->chunk + 1))
            return true;
    }
    return false;
}

static int list_in_workspace(struct lister *lister, struct workspace *workspace)
{
    struct batch batch = {0};
    workspace->follows_chunks = true;
    plan_batch(lister, workspace, &batch);
    size_t bytes = batch.line_count * sizeof(struct grep_line);
    struct grep_params params = scan_send(lister->scan, workspace, 0, batch.tile_count, bytes);
    struct device_launch launch = {
        .kernel = scan_kernels(lister->scan).list,
        .slabs = &batch.slabs,
        .params = &params,
        .params_bytes = sizeof params,
        .groups = batch.tile_count,
        .group_size = GREP_RANGES,
        .local_bytes = automaton_local_bytes(lister->scan->settings.automaton),
    };
    workspace_launch(workspace, &launch);
    int status = workspace_collect(workspace, bytes);
    if (status || batch_is_damaged(lister))
        return status ? status : -EIO;
    buf_truncate(&lister->bodies, 0);
    lister->first_body = 0;
    return buf_add(&lister->bodies, workspace->output, bytes) ? 0 : -ENOMEM;
}

/* Lists the selected body lines of a batch of hits, from the current hit on. */
static int list_batch(struct lister *lister)
{
    struct job *job = lister->scan->window.job;
    struct workspace *workspace;
    int status = workspace_acquire(job, &workspace);
    if (status)
        return status;
    lister->batch_end = lister->hit;
    status = list_in_workspace(lister, workspace);
    workspace_release(job, workspace);
    return status;
}

static int next_body_line(struct lister *lister, const struct scan_hit *hit, struct line *line)
{
    int status = lister->hit < lister->batch_end ? 0 : list_batch(lister);
    if (status)
        return status;
    size_t index = lister->first_body + lister->taken - hit->head_selected;
    struct grep_line found = BUF_ITEMS(&lister->bodies, struct grep_line)[index];
    line->start = hit->chunk * CHUNK_BYTES + (found.span >> 16);
    line->end = hit->chunk * CHUNK_BYTES + (found.span & UINT16_MAX);
    line->number += 1 + found.before;
    return line->start <= line->end && line->end < line->file->size ? 0 : -EIO;
}

static void leave_hit(struct lister *lister, const struct scan_hit *hit)
{
    lister->first_body += hit->body_selected;
    lister->hit++;
    lister->taken = 0;
}

int lister_next(struct lister *lister, uint32_t first_part, struct line *line)
{
    const struct scan_hit *hits = BUF_ITEMS(&lister->scan->hits, struct scan_hit);
    size_t count = BUF_COUNT(&lister->scan->hits, struct scan_hit);
    while (lister->hit < count && hits[lister->hit].part < first_part)
        leave_hit(lister, &hits[lister->hit]);
    if (lister->hit == count)
        return 0;
    const struct scan_hit *hit = &hits[lister->hit];
    *line = (struct line){
        .file = file_of(lister->scan, hit),
        .start = hit->head_start,
        .end = hit->head_end,
        .number = hit->head_number,
        .repeats = hit->head_repeats,
        .part = hit->part,
    };
    int status = hit->head_selected && !lister->taken ? 0 : next_body_line(lister, hit, line);
    if (status)
        return status;
    if (++lister->taken == hit->head_selected + hit->body_selected)
        leave_hit(lister, hit);
    return 1;
}
