/*
 * The kernels summarize each tile on its own (see cl/grep/grep_core.h), and the host then joins the
 * summaries in order.
 */
#include "tools/grep/scan.h"

#include <errno.h>

#include "base/clock.h"
#include "base/trace.h"
#include "tools/grep/kernels.h"

#define SUMMARIES_BYTES (WORKSPACE_TILES * sizeof(struct grep_summary))

/*
 * Early launches let the device start on a window while the host, which is several times quicker,
 * makes the rest of its tiles. Each extends the window by a factor of 1 << EARLY_LAUNCH_SHIFT.
 */
#define EARLY_LAUNCHES 2
#define EARLY_LAUNCH_SHIFT 2

/* NOLINTNEXTLINE(misc-redundant-expression): they happen to be equal */
_Static_assert(AUTOMATON_MAX_BYTES <= WORKSPACE_INPUT_BYTES,
               "an automaton must fit in a workspace");
_Static_assert((sizeof(struct grep_summary) + sizeof(uint64_t)) * WORKSPACE_TILES <=
                   WORKSPACE_OUTPUT_BYTES,
               "the summaries, and the states after them, must fit in a workspace");

struct scan_kernels scan_kernels(const struct scan *scan)
{
    if (scan->settings.automaton->bit_parallel)
        return (struct scan_kernels){&kernel_grep_nfa_bodies, &kernel_grep_nfa_heads,
                                     &kernel_grep_nfa_list};
    if (scan->settings.automaton->class_count)
        return (struct scan_kernels){&kernel_grep_large_bodies, &kernel_grep_large_heads,
                                     &kernel_grep_large_list};
    return (struct scan_kernels){&kernel_grep_bodies, &kernel_grep_heads, &kernel_grep_list};
}

int scan_begin(struct scan *scan, struct job *job, struct scan_settings settings)
{
    *scan = (struct scan){.settings = settings, .window = window_begin(job)};
    scan->window.skip_holes = true;
    int status = workspace_await_kernel(job, scan_kernels(scan).bodies);
    if (!status)
        status = workspace_await_kernel(job, scan_kernels(scan).heads);
    if (!status && settings.hit_limit)
        status = workspace_await_kernel(job, scan_kernels(scan).list);
    return status;
}

void scan_free(struct scan *scan)
{
    window_free(&scan->window);
    buf_free(&scan->results);
    buf_free(&scan->hits);
}

/* On the device */

struct grep_params scan_send(const struct scan *scan, struct workspace *workspace, uint32_t first,
                             uint32_t end, size_t output_bytes)
{
    const struct automaton *automaton = scan->settings.automaton;
    workspace_send_input(workspace, scan->window.job, automaton->table, automaton->bytes);
    workspace_send_tiles(workspace, first, end);
    return (struct grep_params){
        .job = workspace_params(workspace, end, output_bytes),
        .state_count = automaton->state_count,
        .class_count = automaton->class_count,
        .count_lines = scan->settings.count_lines,
        .bit_parallel = automaton->bit_parallel,
        .carried = scan->progress.state,
    };
}

/* What a queued launch points to. It must stay in place until the workspace has been waited for. */
struct launch {
    struct device_launch launch;
    struct grep_params params;
    struct slab_set slabs;
};

/*
 * Queues a kernel over the tiles from `first` on. The parameters are shifted so that each tile's
 * summary, and its state in the array after the summaries, lands at the index of the tile.
 */
static void queue_kernel(const struct scan *scan, const struct kernel *kernel,
                         const struct slab_set *slabs, uint32_t first, struct launch *launch)
{
    struct job_params *job = &launch->params.job;
    job->tiles += first * (uint32_t)sizeof(struct tile);
    job->tile_count -= first;
    job->output += first * (uint32_t)sizeof(struct grep_summary);
    job->output_bytes -= first * (uint32_t)(sizeof(struct grep_summary) - sizeof(uint64_t));
    bool heads = kernel == scan_kernels(scan).heads;
    size_t limit = device_group_limit(scan->window.workspace->device, kernel);
    size_t tiles =
        heads ? GREP_HEADS_GROUP_SIZE : clamp_u64(limit / GREP_RANGES, 1, GREP_GROUP_TILES);
    launch->slabs = *slabs;
    launch->launch = (struct device_launch){
        .kernel = kernel,
        .slabs = &launch->slabs,
        .params = &launch->params,
        .params_bytes = sizeof launch->params,
        .groups = div_up(job->tile_count, tiles),
        .group_size = heads ? tiles : tiles * GREP_RANGES,
        .local_bytes = automaton_local_bytes(scan->settings.automaton),
    };
    if (job->tile_count)
        workspace_launch(scan->window.workspace, &launch->launch);
}

/*
 * Queues the kernels for one segment, which starts at tile `first`. The kernels see a segment as a
 * window of its own, so the state that enters its first head is a guess. The tiles before `sent`
 * are on the device already, with their bodies queued.
 */
static void queue_segment(const struct scan *scan, const struct window_segment *segment,
                          uint32_t first, uint32_t sent, bool with_bodies,
                          struct launch launches[2])
{
    struct workspace *workspace = scan->window.workspace;
    if (workspace->tiles[first].note == GREP_NOTE_AUTO)
        workspace->tiles[first].note = GREP_PASSED;
    workspace_use_card(workspace, segment->slabs.card);
    launches[0].params = launches[1].params =
        scan_send(scan, workspace, sent, segment->end_tile, SUMMARIES_BYTES);
    if (with_bodies)
        queue_kernel(scan, scan_kernels(scan).bodies, &segment->slabs, sent, &launches[0]);
    else /* for the states that note_wrong_heads() gave */
        workspace_send_output(workspace, segment->end_tile * sizeof(struct grep_summary));
    queue_kernel(scan, scan_kernels(scan).heads, &segment->slabs, first, &launches[1]);
    workspace_fetch_to(workspace, first * sizeof(struct grep_summary),
                       (segment->end_tile - first) * sizeof(struct grep_summary));
}

/* Leaves a summary of each tile in the workspace's output. The bodies need doing only once. */
static int summarize(const struct scan *scan, struct workspace *workspace, uint32_t sent,
                     bool with_bodies)
{
    const struct window *window = &scan->window;
    struct launch launches[DEVICE_MAX_CARDS][2];
    for (uint32_t i = 0, first = 0; i < window->segment_count;
         first = window->segments[i++].end_tile)
        if (first < window->segments[i].end_tile)
            queue_segment(scan, &window->segments[i], first, i ? first : sent, with_bodies,
                          launches[i]);
    return workspace_wait(workspace);
}

static uint64_t first_state(const struct scan *scan, const struct window_part *part)
{
    return part->first_chunk ? scan->progress.state : GREP_PASSED;
}

static bool heads_are_right(const struct scan *scan, const struct grep_summary *summaries)
{
    const struct window_part *parts = window_parts(&scan->window);
    uint64_t difference = 0;
    for (size_t i = 0; i < window_part_count(&scan->window); i++) {
        uint64_t state = first_state(scan, &parts[i]);
        const struct grep_summary *summary = summaries + parts[i].first_tile;
        for (uint32_t left = parts[i].tile_count; left; left--, summary++) {
            difference |= summary->entered ^ state;
            state = summary->left;
        }
    }
    return !difference;
}

/*
 * Sets the tiles' notes so that the heads which were entered in a wrong state are run again. Later
 * tiles of the same line start from a better guess, as their true state is not known yet.
 */
static void note_wrong_heads(struct tile *tiles, struct grep_summary *summaries, uint32_t count,
                             uint64_t state)
{
    bool known = true;
    for (uint32_t i = 0; i < count; i++) {
        bool right = known && summaries[i].entered == state;
        tiles[i].note = right ? GREP_NOTE_NONE : known ? GREP_NOTE_GIVEN : GREP_NOTE_GUESS;
        summaries[i].entered = state;
        known = right || summaries[i].flags & GREP_HAS_END;
        if (known)
            state = summaries[i].left;
    }
}

static void note_corrections(const struct scan *scan, struct workspace *workspace)
{
    struct grep_summary *summaries = workspace->output;
    const struct window_part *parts = window_parts(&scan->window);
    for (size_t i = 0; i < window_part_count(&scan->window); i++) {
        uint32_t first = parts[i].first_tile;
        note_wrong_heads(workspace->tiles + first, summaries + first, parts[i].tile_count,
                         first_state(scan, &parts[i]));
    }
}

static void note_first_states(const struct scan *scan, uint32_t from)
{
    const struct window_part *parts = window_parts(&scan->window);
    for (size_t i = 0; i < window_part_count(&scan->window); i++)
        if (parts[i].tile_count && parts[i].first_tile >= from)
            scan->window.workspace->tiles[parts[i].first_tile].note =
                parts[i].first_chunk ? GREP_NOTE_CARRIED : GREP_PASSED;
}

/*
 * Fills the window. Sets `*sent` to the number of tiles that early launches have uploaded, with
 * their bodies queued.
 */
static int fill_window(struct scan *scan, struct workspace *workspace,
                       struct launch launches[EARLY_LAUNCHES], uint32_t *sent)
{
    struct window *window = &scan->window;
    uint64_t launch_bytes =
        workspaces_launch_bytes(window->job->workspaces, scan_kernels(scan).bodies);
    unsigned left = device_card_count(workspace->device) == 1 ? EARLY_LAUNCHES : 0;
    uint64_t bytes = launch_bytes >> left * EARLY_LAUNCH_SHIFT;
    int status = window_fill(window, workspace, bytes, GREP_NOTE_AUTO);
    while (!status && left && window_more(window) && window->bytes + CHUNK_BYTES > bytes) {
        struct launch *launch = &launches[--left];
        note_first_states(scan, *sent);
        launch->params = scan_send(scan, workspace, *sent, window->tile_count, SUMMARIES_BYTES);
        queue_kernel(scan, scan_kernels(scan).bodies, &window->slabs, *sent, launch);
        device_flush(workspace->device);
        *sent = window->tile_count;
        bytes = launch_bytes >> left * EARLY_LAUNCH_SHIFT;
        status = window_grow(window, bytes, GREP_NOTE_AUTO);
    }
    note_first_states(scan, *sent);
    return status;
}

static int run_kernels(struct scan *scan, struct workspace *workspace)
{
    const struct window *window = &scan->window;
    struct launch launches[EARLY_LAUNCHES];
    uint64_t started = clock_now();
    uint32_t sent = 0;
    int status = fill_window(scan, workspace, launches, &sent);
    if (status || !window->tile_count) {
        workspace_wait(workspace);
        return status;
    }
    status = summarize(scan, workspace, sent, true);
    workspaces_record_round(window->job->workspaces, scan_kernels(scan).bodies, window->bytes,
                            clock_now() - started);
    trace_timed(TRACE_JOB_LAUNCH, window->bytes, started);

    /* Each pass puts right at least the first wrong head of every line. */
    while (!status && !heads_are_right(scan, workspace->output)) {
        note_corrections(scan, workspace);
        status = job_stopped(window->job);
        if (!status)
            status = summarize(scan, workspace, 0, false);
    }
    return status;
}

/* On the host */

static void push_hit(struct scan *scan, struct scan_progress before, struct scan_hit hit)
{
    hit.part = (uint32_t)BUF_COUNT(&scan->results, struct scan_result);
    hit.head_start = before.line_start;
    hit.head_number = before.lines + 1;
    BUF_PUSH(&scan->hits, hit);
}

/*
 * Joins summaries into `progress`, and records hits. grep -c spends most of its time here, so a
 * local copy of the progress stays in registers.
 */
static void fold_tiles(struct scan *scan, uint64_t chunk, const struct grep_summary *summary,
                       uint32_t count)
{
    struct scan_progress progress = scan->progress;
    uint64_t hit_limit = scan->settings.hit_limit;
    uint32_t flags = 0;
    for (; count; count--, chunk++, summary++) {
        progress.state = summary->left;
        flags |= summary->flags;
        if (!(summary->flags & GREP_HAS_END))
            continue;
        bool head = summary->flags & GREP_HEAD_SELECTED;
        uint32_t body = summary->counts >> 16;
        if (progress.selected < hit_limit && (head || body))
            push_hit(scan, progress,
                     (struct scan_hit){.chunk = chunk,
                                       .head_end = chunk * CHUNK_BYTES + (summary->flags >> 16),
                                       .head_selected = head,
                                       .body_selected = body});
        progress.selected += head + body;
        progress.lines += 1 + (summary->counts & UINT16_MAX);
        progress.line_start = chunk * CHUNK_BYTES + summary->tail;
    }
    if (flags & GREP_HAS_NUL)
        progress.binary = scan->settings.nul_means_binary;
    scan->progress = progress;
}

/*
 * Ends the current line with `byte` at offset `end`. `repeats` more lines follow, if it is empty.
 */
static void fold_line_end(struct scan *scan, char byte, uint64_t end, uint64_t repeats)
{
    struct scan_progress *progress = &scan->progress;
    if (automaton_step(scan->settings.automaton, progress->state, (uint8_t)byte) == GREP_SELECTED) {
        struct scan_hit hit = {.head_end = end, .head_repeats = repeats, .head_selected = true};
        if (progress->selected < scan->settings.hit_limit)
            push_hit(scan, *progress, hit);
        progress->selected += 1 + repeats;
    }
    progress->state = GREP_PASSED;
    progress->lines += 1 + repeats;
    progress->line_start = end + 1 + repeats;
}

/*
 * Returns the state after `count` zero bytes. The states soon form a cycle, whose whole turns are
 * skipped.
 */
static uint64_t step_over_zeros(const struct automaton *automaton, uint64_t state, uint64_t count)
{
    uint64_t mark = state;
    for (uint64_t done = 1, marked_at = 0; done <= count; done++) {
        state = automaton_step(automaton, state, 0);
        if (state == mark)
            count = done + (count - done) % (done - marked_at);
        if (done > 2 * marked_at) {
            mark = state;
            marked_at = done;
        }
    }
    return state;
}

static void fold_hole(struct scan *scan, uint64_t start, uint64_t length)
{
    const struct scan_settings *settings = &scan->settings;
    struct scan_progress *progress = &scan->progress;
    progress->binary = settings->nul_means_binary;
    if (automaton_step(settings->automaton, GREP_SKIPPING, 0) == GREP_PASSED) {
        fold_line_end(scan, '\0', start, 0);
        fold_line_end(scan, '\0', start + 1, length - 2);
    } else {
        progress->state = step_over_zeros(settings->automaton, progress->state, length);
    }
}

/* Takes back the hits of the newest part. */
static void drop_hits(struct scan *scan, struct scan_result *result)
{
    const struct scan_hit *hits = BUF_ITEMS(&scan->hits, struct scan_hit);
    size_t count = BUF_COUNT(&scan->hits, struct scan_hit), kept = count;
    while (result->has_hits && kept && hits[kept - 1].part == hits[count - 1].part)
        kept--;
    buf_truncate(&scan->hits, kept * sizeof *hits);
    result->has_hits = false;
}

static int fold_part(struct scan *scan, const struct window_part *part,
                     const struct grep_summary *summaries)
{
    struct scan_progress *progress = &scan->progress;
    if (!part->first_chunk)
        *progress = (struct scan_progress){.state = GREP_PASSED};
    size_t hits_before = scan->hits.length;
    if (!part->error) {
        fold_tiles(scan, part->first_chunk, summaries + part->first_tile, part->tile_count);
        if (part->hole_chunks)
            fold_hole(scan, (part->first_chunk + part->tile_count) * CHUNK_BYTES,
                      part->hole_chunks * CHUNK_BYTES);
        if (part->last && progress->line_start < part->entry->file.size)
            fold_line_end(scan, scan->settings.line_end, part->entry->file.size, 0);
    }
    if (scan->hits.failed)
        return -ENOMEM;
    struct scan_result result = {
        .selected = progress->selected,
        .binary = progress->binary,
        .has_hits = scan->hits.length > hits_before,
    };
    if (result.binary && !scan->settings.binary_hits)
        drop_hits(scan, &result);
    return BUF_PUSH(&scan->results, result) ? 0 : -ENOMEM;
}

static int read_in_workspace(struct scan *scan, struct workspace *workspace)
{
    struct window *window = &scan->window;
    workspace->follows_chunks = window->spans_cards = true;
    int status = run_kernels(scan, workspace);
    if (status)
        return status;
    window_find_damage(window);
    buf_truncate(&scan->results, 0);
    buf_truncate(&scan->hits, 0);
    for (size_t i = 0; !status && i < window_part_count(window); i++)
        status = fold_part(scan, &window_parts(window)[i], workspace->output);
    return status;
}

static int read_window(struct scan *scan)
{
    struct workspace *workspace;
    int status = workspace_acquire(scan->window.job, &workspace);
    if (status)
        return status;
    status = read_in_workspace(scan, workspace);
    workspace_release(scan->window.job, workspace);
    return status;
}

/* Looks for a NUL in the rest of the file that the window ends in. */
static int probe_rest(struct scan *scan, struct window_part *part, struct scan_result *result)
{
    struct scan probe = {.settings = scan->settings, .window = window_begin(scan->window.job)};
    probe.settings.hit_limit = 0;
    probe.settings.count_lines = false;
    probe.window.skip_holes = true;
    probe.window.entry = scan->window.entry;
    probe.window.chunk = scan->window.chunk;
    probe.window.end = scan->window.entry + 1;
    int status = 0;
    while (!status && window_more(&probe.window) && !probe.progress.binary)
        status = read_window(&probe);
    if (!status)
        part->error = window_parts(&probe.window)->error;
    scan->progress.probed = true;
    scan->progress.binary = result->binary = probe.progress.binary;
    if ((result->binary && !scan->settings.binary_hits) || part->error)
        drop_hits(scan, result);
    if (part->error)
        window_skip_file(&scan->window);
    scan_free(&probe);
    return status;
}

int scan_next(struct scan *scan)
{
    int status = read_window(scan);
    if (status)
        return status;
    size_t last = window_part_count(&scan->window) - 1;
    struct window_part *part = &window_parts(&scan->window)[last];
    struct scan_result *result = &BUF_ITEMS(&scan->results, struct scan_result)[last];
    bool uncertain = scan->settings.nul_means_binary && !result->binary && !scan->progress.probed;
    if (scan->settings.probe && uncertain && !part->last && result->selected)
        return probe_rest(scan, part, result);
    return 0;
}
