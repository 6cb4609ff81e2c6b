#include "cmd/vramctl/top/frame.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

#include "base/size.h"
#include "proto/protocol.h"

#define TEXT_COLUMNS 44 /* of a line, beside its bar */
#define MAX_BAR 60
#define MAX_MAP_ROWS 6
#define VOLUME_ROWS 5
#define DEVICE_ROWS 4
/* How many jobs, and how many GPU mappings, get rows before the maps do. */
#define JOB_ROWS_BEFORE_MAP 4
#define MAPPING_ROWS_BEFORE_MAP 4

struct frame {
    const struct watch *watch;
    const struct sample *now;
    struct frame_shape shape;
    struct buf *out;
};

static void add_styled(struct frame *frame, enum style style, const char *text)
{
    buf_printf(frame->out, "%c%s%c", style, text, STYLE_PLAIN);
}

/*
 * Adds text that is not trusted. A character with no width is escaped, since it could control the
 * terminal or reorder the line.
 */
static void add_name(struct frame *frame, const char *text)
{
    for (size_t left = strlen(text), length; left; text += length, left -= length) {
        wchar_t code;
        length = mbrtowc(&code, text, left, &(mbstate_t){0});
        if (length > left || wcwidth(code) < 1) {
            length = 1;
            buf_printf(frame->out, "\\x%02x", (unsigned char)*text);
        } else if (code == '\\') {
            buf_add_string(frame->out, "\\\\");
        } else {
            buf_add(frame->out, text, length);
        }
    }
}

/* Starts a line with a label, a bar if there is room, and a percentage. */
static void add_gauge(struct frame *frame, const char *label, uint64_t part, uint64_t whole)
{
    size_t width = min_u64(sub_or_zero(frame->shape.columns, TEXT_COLUMNS), MAX_BAR);
    unsigned percent =
        whole ? ctl_progress_percent((struct ctl_progress){min_u64(part, whole), whole}) : 0;
    size_t filled = div_up(percent * width, 100);
    buf_printf(frame->out, "%-10s", label);
    for (size_t i = 0; i < width; i++) {
        if (i < filled)
            add_styled(frame, STYLE_BAR, frame->shape.blocks ? "━" : "#");
        else
            add_styled(frame, STYLE_FAINT, frame->shape.blocks ? "─" : "-");
    }
    buf_printf(frame->out, " %3u%%  ", percent);
}

static void draw_title(struct frame *frame)
{
    add_styled(frame, STYLE_HEADING, "vramfs ");
    if (!strcmp(sample_text(frame->now, "state"), "lost"))
        add_styled(frame, STYLE_ALARM, "DEVICE LOST ");
    if (!strcmp(sample_text(frame->now, "state"), "degraded"))
        add_styled(frame, STYLE_ALARM, "DEVICE LOST, USING THE DISK ");
    if (sample_image_error(frame->now))
        add_styled(frame, STYLE_ALARM, "SAVE FAILED ");
    if (frame->shape.silence)
        buf_printf(frame->out, "%cNO ANSWER FOR %" PRIu64 " s %c", STYLE_ALARM,
                   frame->shape.silence, STYLE_PLAIN);
    add_name(frame, frame->watch->root);
    buf_add_char(frame->out, '\n');
}

static struct size_text size_of(const struct frame *frame, const char *key)
{
    return size_format(sample_number(frame->now, "%s", key));
}

/* Whether some files may be on a disk instead of the card. */
static bool has_disk(const struct sample *sample)
{
    return *sample_text(sample, "backing") || sample_number(sample, "spilled_bytes") ||
           sample_number(sample, "resident_limit_bytes") < sample_number(sample, "total_bytes");
}

static void draw_residency(struct frame *frame)
{
    struct ctl_progress hits = {sample_number(frame->now, "cache_hits"),
                                sample_number(frame->now, "cache_misses")};
    hits.total_bytes += hits.done_bytes;
    bool backed = *sample_text(frame->now, "backing");
    buf_printf(frame->out, "Resident  %s of %s, %s %s", size_of(frame, "resident_bytes").text,
               size_of(frame, "resident_limit_bytes").text,
               size_of(frame, backed ? "kept_bytes" : "spilled_bytes").text,
               backed ? "kept" : "spilled");
    if (hits.total_bytes)
        buf_printf(frame->out, "; %u%% of reads hit", ctl_progress_percent(hits));
    buf_add_char(frame->out, '\n');
}

static void draw_volume(struct frame *frame)
{
    uint64_t used = sample_number(frame->now, "used_bytes");
    uint64_t total = sample_number(frame->now, "total_bytes");
    add_gauge(frame, "Space", used, total);
    buf_printf(frame->out, "%s of %s\n", size_format(used).text, size_format(total).text);
    if (has_disk(frame->now))
        draw_residency(frame);
    buf_printf(frame->out, "Files     %s in %" PRIu64 " inodes\n",
               size_of(frame, "logical_bytes").text, sample_number(frame->now, "inodes"));
    buf_printf(frame->out, "Saved     %s by compression, %s by dedup, %s of zeros\n",
               size_of(frame, "compress_saved_bytes").text,
               size_of(frame, "dedup_saved_bytes").text, size_of(frame, "zero_saved_bytes").text);
    if (sample_number(frame->now, "run_bytes_on_device") ||
        sample_number(frame->now, "run_bytes_from_host"))
        buf_printf(frame->out, "Loaded    %s inside the GPU by vramctl run, %s through the host\n",
                   size_of(frame, "run_bytes_on_device").text,
                   size_of(frame, "run_bytes_from_host").text);
    uint64_t reads = watch_rate(frame->watch, "read_requests");
    uint64_t writes = watch_rate(frame->watch, "write_requests");
    uint64_t others = watch_rate(frame->watch, "other_requests");
    buf_printf(frame->out,
               "Ops/s     %" PRIu64 ": %" PRIu64 " read, %" PRIu64 " write, %" PRIu64 " other\n",
               reads + writes + others, reads, writes, others);
}

static void draw_image(struct frame *frame)
{
    time_t saved_at = (time_t)sample_number(frame->now, "image_saved_at");
    char saved[64] = "not saved yet";
    struct tm when;
    if (saved_at && localtime_r(&saved_at, &when))
        strftime(saved, sizeof saved, "saved %F %T", &when);
    buf_printf(frame->out, "Image     %s", saved);
    const char *error = sample_image_error(frame->now);
    if (error) {
        buf_printf(frame->out, "; failed: %c", STYLE_ALARM);
        add_name(frame, error);
        buf_add_char(frame->out, STYLE_PLAIN);
    }
    buf_add_char(frame->out, '\n');
}

static void draw_link(struct frame *frame, const char *label, struct link_load link)
{
    add_gauge(frame, label, link.traffic, link.limit);
    buf_printf(frame->out, "%s/s", size_format(link.traffic).text);
    if (link.limit)
        buf_printf(frame->out, " of %s/s%s", size_format(link.limit).text,
                   link.disturbed ? "+" : "");
    buf_add_char(frame->out, '\n');
}

static const struct {
    enum style style;
    const char *letters[2]; /* for a cell that is under half full, and for any other */
} uses[USE_COUNT] = {
    [USE_FREE] = {STYLE_FAINT, {".", "."}},
    [USE_RAW] = {STYLE_RAW, {"r", "R"}},
    [USE_SMALL] = {STYLE_SMALL, {"s", "S"}},
    [USE_COMPRESSED] = {STYLE_COMPRESSED, {"p", "P"}},
};

/*
 * A cell has the colour of the commonest use among its used chunks, and its shade says how full it
 * is.
 */
static void add_cell(struct frame *frame, struct map_cell cell)
{
    static const char *const shades[] = {"·", "░", "▒", "▓", "█"};
    enum chunk_use most = USE_FREE;
    uint64_t used = 0;
    for (enum chunk_use use = USE_RAW; use < USE_COUNT; use++) {
        if (cell.chunks[use] > (most == USE_FREE ? 0 : cell.chunks[most]))
            most = use;
        used += cell.chunks[use];
    }
    uint64_t all = max_u64(used + cell.chunks[USE_FREE], 1);
    add_styled(frame, uses[most].style,
               frame->shape.blocks ? shades[div_up(4 * used, all)]
                                   : uses[most].letters[2 * used >= all]);
}

static void draw_map(struct frame *frame, unsigned device, size_t rows)
{
    struct buf map = sample_map(frame->now, device);
    size_t columns = frame->shape.columns;
    rows = min_u64(rows, div_up(BUF_COUNT(&map, struct map_cell), columns));
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < columns; column++)
            add_cell(frame, sample_map_part(&map, row * columns + column, rows * columns));
        buf_add_char(frame->out, '\n');
    }
    frame->out->failed |= map.failed;
    buf_free(&map);
}

static void draw_device(struct frame *frame, unsigned index, size_t map_rows)
{
    const struct sample *now = frame->now;
    buf_printf(frame->out, "\n%cDevice %u  %c%s used on ", STYLE_HEADING, index, STYLE_PLAIN,
               size_format(sample_number(now, "device_%u_used_bytes", index)).text);
    add_name(frame, sample_text(now, "device_%u_type", index));
    buf_add_char(frame->out, ' ');
    add_name(frame, sample_text(now, "device_%u_name", index));
    buf_add_char(frame->out, '\n');
    draw_link(frame, "Link in", watch_link(frame->watch, index, "to_device"));
    draw_link(frame, "Link out", watch_link(frame->watch, index, "from_device"));
    draw_map(frame, index, map_rows);
}

static void draw_legend(struct frame *frame, size_t map_rows)
{
    bool mapped = sample_has_maps(frame->now);
    if (!mapped || !map_rows) {
        add_styled(frame, STYLE_FAINT,
                   mapped ? "The map needs more rows."
                          : "The map is for root and the user who mounted the volume.");
    } else {
        for (enum chunk_use use = 0; use < USE_COUNT; use++) {
            struct map_cell cell = {0};
            cell.chunks[use] = 1;
            add_cell(frame, cell);
            buf_printf(frame->out, " %s  ", chunk_use_names[use]);
        }
    }
    buf_add_char(frame->out, '\n');
}

static void draw_job(struct frame *frame, struct sample_job job)
{
    char label[16];
    snprintf(label, sizeof label, "%.*s", (int)strspn(job.operation, "abcdefghijklmnopqrstuvwxyz-"),
             job.operation);
    add_gauge(frame, label, job.progress.done_bytes, job.progress.total_bytes);
    buf_printf(frame->out, "%s %" PRIu64 "s uid %" PRIu64 " ",
               size_format(job.progress.total_bytes).text, job.elapsed_ms / 1000, job.uid);
    add_name(frame, job.id);
    buf_add_char(frame->out, '\n');
}

static void draw_jobs(struct frame *frame, size_t rows)
{
    uint64_t running = sample_number(frame->now, "running_jobs");
    size_t shown = min_u64(sample_job_count(frame->now), rows);
    buf_printf(frame->out, "\n%cJobs      %c%" PRIu64 " running", STYLE_HEADING, STYLE_PLAIN,
               running);
    if (shown < running)
        buf_printf(frame->out, ", %zu shown", shown);
    buf_add_char(frame->out, '\n');
    for (unsigned i = 0; i < shown; i++)
        draw_job(frame, sample_job(frame->now, i));
}

static void draw_mapping(struct frame *frame, const struct sample_mapping *mapping)
{
    buf_printf(frame->out, "%-10s%" PRIu64 " ", size_format(mapping->bytes).text, mapping->pid);
    add_name(frame, mapping->program);
    buf_add_char(frame->out, ' ');
    add_name(frame, mapping->path);
    buf_add_char(frame->out, '\n');
}

static void draw_mappings(struct frame *frame, size_t rows)
{
    uint64_t count = sample_number(frame->now, "gpu_mappings");
    size_t shown = min_u64(sample_mapping_count(frame->now), rows);
    buf_printf(frame->out,
               "\n%cMappings  %c%" PRIu64 " of %s in %" PRIu64 " files, which save up to %s",
               STYLE_HEADING, STYLE_PLAIN, count, size_of(frame, "gpu_mapped_bytes").text,
               sample_number(frame->now, "gpu_mapped_files"),
               size_of(frame, "gpu_mapping_saved_bytes").text);
    if (shown < count)
        buf_printf(frame->out, "; %zu shown", shown);
    buf_add_char(frame->out, '\n');
    for (unsigned i = 0; i < shown; i++) {
        struct sample_mapping mapping = sample_mapping(frame->now, i);
        draw_mapping(frame, &mapping);
    }
}

static size_t count_lines(const struct buf *text)
{
    size_t lines = 0;
    for (size_t i = 0; i < text->length; i++)
        lines += text->data[i] == '\n';
    return lines;
}

void frame_draw(const struct watch *watch, struct frame_shape shape, struct buf *out)
{
    const struct sample *now = &watch->now;
    shape.columns = max_u64(shape.columns, 1);
    struct frame frame = {watch, now, shape, out};
    size_t devices = sample_device_count(now);
    bool has_mappings = sample_number(now, "gpu_mappings");
    size_t job_rows = 2 + min_u64(sample_job_count(now), JOB_ROWS_BEFORE_MAP);
    size_t mapping_rows =
        has_mappings ? 2 + min_u64(sample_mapping_count(now), MAPPING_ROWS_BEFORE_MAP) : 0;
    size_t below_maps = 1 + mapping_rows + job_rows;
    size_t spare =
        sub_or_zero(shape.rows, VOLUME_ROWS + (size_t)sample_has_image(now) +
                                    (size_t)has_disk(now) + DEVICE_ROWS * devices + below_maps);
    size_t map_rows = min_u64(spare / max_u64(devices, 1), MAX_MAP_ROWS);
    draw_title(&frame);
    draw_volume(&frame);
    if (sample_has_image(now))
        draw_image(&frame);
    for (unsigned i = 0; i < devices; i++)
        draw_device(&frame, i, map_rows);
    draw_legend(&frame, map_rows);
    if (has_mappings)
        draw_mappings(&frame, sub_or_zero(shape.rows, count_lines(out) + 2 + job_rows));
    draw_jobs(&frame, sub_or_zero(shape.rows, count_lines(out) + 2));
}
