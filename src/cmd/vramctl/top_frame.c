#include "cmd/vramctl/top_frame.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

#include "base/clock.h"
#include "base/size.h"
#include "proto/protocol.h"

#define TEXT_COLUMNS 44 /* of a line, beside its bar */
#define MAX_BAR 60
#define MAX_MAP_ROWS 6
#define VOLUME_ROWS 5
#define DEVICE_ROWS 4
#define JOB_ROWS_BEFORE_MAP 4 /* this many are given room before maps are */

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

/* Whatever takes no room of its own could steer the terminal or reorder the line. */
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
    if (frame->now->lost)
        add_styled(frame, STYLE_ALARM, "DEVICE LOST ");
    if (frame->now->image.error)
        add_styled(frame, STYLE_ALARM, "SAVE FAILED ");
    if (frame->shape.silence)
        buf_printf(frame->out, "%cNO ANSWER FOR %" PRIu64 " s %c", STYLE_ALARM,
                   frame->shape.silence, STYLE_PLAIN);
    add_name(frame, frame->watch->root);
    buf_add_char(frame->out, '\n');
}

static void draw_volume(struct frame *frame)
{
    const struct sample *now = frame->now;
    add_gauge(frame, "Space", now->used_bytes, now->total_bytes);
    buf_printf(frame->out, "%s of %s\n", size_format(now->used_bytes).text,
               size_format(now->total_bytes).text);
    buf_printf(frame->out, "Files     %s in %" PRIu64 " inodes\n",
               size_format(now->logical_bytes).text, now->inodes);
    buf_printf(frame->out, "Saved     %s by compression, %s by dedup, %s of zeros\n",
               size_format(now->compress_saved_bytes).text,
               size_format(now->dedup_saved_bytes).text, size_format(now->zero_saved_bytes).text);
    uint64_t reads = watch_requests(frame->watch, TALLY_READ);
    uint64_t writes = watch_requests(frame->watch, TALLY_WRITE);
    uint64_t others = watch_requests(frame->watch, TALLY_OTHER);
    buf_printf(frame->out,
               "Ops/s     %" PRIu64 ": %" PRIu64 " read, %" PRIu64 " write, %" PRIu64 " other\n",
               reads + writes + others, reads, writes, others);
}

static void draw_image(struct frame *frame)
{
    const struct sample_image *image = &frame->now->image;
    char saved[64] = "not saved yet";
    struct tm when;
    if (image->saved_at && localtime_r(&(time_t){(time_t)image->saved_at}, &when))
        strftime(saved, sizeof saved, "saved %F %T", &when);
    buf_printf(frame->out, "Image     %s", saved);
    if (image->error) {
        buf_add_string(frame->out, "; failed: ");
        add_styled(frame, STYLE_ALARM, strerror(image->error));
    }
    buf_add_char(frame->out, '\n');
}

static void draw_link(struct frame *frame, unsigned device, enum link_direction direction)
{
    struct link_limit limit = frame->now->devices[device].limits[direction];
    uint64_t traffic = watch_traffic(frame->watch, device, direction);
    add_gauge(frame, direction == LINK_TO_DEVICE ? "Link in" : "Link out", traffic,
              limit.bytes_per_second);
    buf_printf(frame->out, "%s/s", size_format(traffic).text);
    if (limit.bytes_per_second)
        buf_printf(frame->out, " of %s/s%s", size_format(limit.bytes_per_second).text,
                   limit.disturbed ? "+" : "");
    buf_add_char(frame->out, '\n');
}

static const struct {
    enum style style;
    const char *name;
    const char *letters[2]; /* for under half full, and for the rest */
} uses[MEMORY_USES] = {
    [MEMORY_FREE] = {STYLE_FAINT, "free", {".", "."}},
    [MEMORY_RAW] = {STYLE_RAW, "raw", {"r", "R"}},
    [MEMORY_SMALL] = {STYLE_SMALL, "small", {"s", "S"}},
    [MEMORY_COMPRESSED] = {STYLE_COMPRESSED, "packed", {"p", "P"}},
};

/* The colour is that of most of its used chunks, and the shade says how many those are. */
static void add_cell(struct frame *frame, struct memory_cell cell)
{
    static const char *const shades[] = {"·", "░", "▒", "▓", "█"};
    enum memory_use most = MEMORY_FREE;
    uint64_t used = 0;
    for (enum memory_use use = MEMORY_RAW; use < MEMORY_USES; use++) {
        if (cell.chunks[use] > (most == MEMORY_FREE ? 0 : cell.chunks[most]))
            most = use;
        used += cell.chunks[use];
    }
    uint64_t all = max_u64(used + cell.chunks[MEMORY_FREE], 1);
    add_styled(frame, uses[most].style,
               frame->shape.blocks ? shades[div_up(4 * used, all)]
                                   : uses[most].letters[2 * used >= all]);
}

static void draw_map(struct frame *frame, const struct memory_map *map, size_t rows)
{
    size_t columns = frame->shape.columns;
    rows = min_u64(rows, div_up(map->cell_count, columns));
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < columns; column++)
            add_cell(frame, watch_map_part(map, row * columns + column, rows * columns));
        buf_add_char(frame->out, '\n');
    }
}

static void draw_device(struct frame *frame, unsigned index, size_t map_rows)
{
    const struct sample_device *device = &frame->now->devices[index];
    buf_printf(frame->out, "\n%cDevice %u  %c%s used on %s ", STYLE_HEADING, index, STYLE_PLAIN,
               size_format(device->used_bytes).text, device->gpu ? "gpu" : "cpu");
    add_name(frame, device->name);
    buf_add_char(frame->out, '\n');
    draw_link(frame, index, LINK_TO_DEVICE);
    draw_link(frame, index, LINK_FROM_DEVICE);
    draw_map(frame, &device->map, map_rows);
}

static void draw_legend(struct frame *frame, size_t map_rows)
{
    if (!frame->now->mapped || !map_rows) {
        add_styled(frame, STYLE_FAINT,
                   frame->now->mapped ? "The map needs more rows."
                                      : "The map is for root and the user who mounted the volume.");
    } else {
        for (enum memory_use use = 0; use < MEMORY_USES; use++) {
            struct memory_cell cell = {0};
            cell.chunks[use] = 1;
            add_cell(frame, cell);
            buf_printf(frame->out, " %s  ", uses[use].name);
        }
    }
    buf_add_char(frame->out, '\n');
}

static void draw_job(struct frame *frame, const struct sample_job *job)
{
    char label[sizeof job->operation] = {0};
    memcpy(label, job->operation, strspn(job->operation, "abcdefghijklmnopqrstuvwxyz-"));
    add_gauge(frame, label, job->progress.done_bytes, job->progress.total_bytes);
    buf_printf(frame->out, "%s %" PRIu64 "s uid %u ", size_format(job->progress.total_bytes).text,
               job->elapsed / SECOND, job->uid);
    add_name(frame, job->id);
    buf_add_char(frame->out, '\n');
}

static void draw_jobs(struct frame *frame, size_t rows)
{
    const struct sample *now = frame->now;
    size_t shown = min_u64(now->job_count, rows);
    buf_printf(frame->out, "\n%cJobs      %c%u running", STYLE_HEADING, STYLE_PLAIN, now->running);
    if (shown < now->running)
        buf_printf(frame->out, ", %zu shown", shown);
    buf_add_char(frame->out, '\n');
    for (size_t i = 0; i < shown; i++)
        draw_job(frame, &now->jobs[i]);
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
    size_t below_maps = 3 + min_u64(now->job_count, JOB_ROWS_BEFORE_MAP);
    size_t spare = sub_or_zero(shape.rows, VOLUME_ROWS + (size_t)now->image.present +
                                               DEVICE_ROWS * now->device_count + below_maps);
    size_t map_rows = min_u64(spare / max_u64(now->device_count, 1), MAX_MAP_ROWS);
    draw_title(&frame);
    draw_volume(&frame);
    if (now->image.present)
        draw_image(&frame);
    for (unsigned i = 0; i < now->device_count; i++)
        draw_device(&frame, i, map_rows);
    draw_legend(&frame, map_rows);
    draw_jobs(&frame, sub_or_zero(shape.rows, count_lines(out) + 2));
}
