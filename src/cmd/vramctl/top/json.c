/* The output of `vramctl top --json`. */
#include <inttypes.h>

#include "base/clock.h"
#include "cmd/vramctl/top/frame.h"
#include "text/json.h"

#define MAP_PARTS 256

static void add_number(struct buf *out, const char *key, uint64_t number)
{
    buf_printf(out, ", \"%s\": %" PRIu64, key, number);
}

static void add_string(struct buf *out, const char *key, const char *text)
{
    buf_printf(out, ", \"%s\": ", key);
    json_add_string(out, text);
}

/* Passes on a number of `stats` under its own key. */
static void add_figure(struct buf *out, const struct sample *now, const char *key)
{
    add_number(out, key, sample_number(now, "%s", key));
}

static void add_link(struct buf *out, const struct watch *watch, unsigned device, const char *way)
{
    struct link_load link = watch_link(watch, device, way);
    buf_printf(out, ", \"%s\": {\"bytes_per_second\": %" PRIu64, way, link.traffic);
    if (link.limit) {
        add_number(out, "limit", link.limit);
        buf_printf(out, ", \"limit_disturbed\": %s", link.disturbed ? "true" : "false");
    }
    buf_add_char(out, '}');
}

static void add_map(struct buf *out, const struct sample *now, unsigned device)
{
    struct buf map = sample_map(now, device);
    size_t count = min_u64(BUF_COUNT(&map, struct map_cell), MAP_PARTS);
    add_number(out, "map_bytes", sample_number(now, "device_%u_map_bytes", device));
    buf_add_string(out, ", \"map\": [");
    for (size_t i = 0; i < count; i++) {
        struct map_cell part = sample_map_part(&map, i, count);
        buf_printf(out, "%s[%u, %u, %u, %u]", i ? ", " : "", part.chunks[USE_FREE],
                   part.chunks[USE_RAW], part.chunks[USE_SMALL], part.chunks[USE_COMPRESSED]);
    }
    buf_add_char(out, ']');
    out->failed |= map.failed;
    buf_free(&map);
}

static void add_devices(struct buf *out, const struct watch *watch)
{
    const struct sample *now = &watch->now;
    buf_add_string(out, ", \"devices\": [");
    for (unsigned i = 0; i < sample_device_count(now); i++) {
        buf_printf(out, "%s{\"type\": ", i ? ", " : "");
        json_add_string(out, sample_text(now, "device_%u_type", i));
        add_string(out, "name", sample_text(now, "device_%u_name", i));
        add_number(out, "used_bytes", sample_number(now, "device_%u_used_bytes", i));
        add_link(out, watch, i, "to_device");
        add_link(out, watch, i, "from_device");
        if (sample_has_maps(now))
            add_map(out, now, i);
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
}

static void add_jobs(struct buf *out, const struct sample *now)
{
    add_figure(out, now, "running_jobs");
    buf_add_string(out, ", \"jobs\": [");
    for (unsigned i = 0; i < sample_job_count(now); i++) {
        struct sample_job job = sample_job(now, i);
        buf_printf(out, "%s{\"uid\": %" PRIu64, i ? ", " : "", job.uid);
        if (*job.id)
            add_string(out, "id", job.id);
        add_string(out, "operation", job.operation);
        add_number(out, "done_bytes", job.progress.done_bytes);
        add_number(out, "total_bytes", job.progress.total_bytes);
        add_number(out, "elapsed_ms", job.elapsed_ms);
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
}

static void add_mappings(struct buf *out, const struct sample *now)
{
    add_figure(out, now, "gpu_mappings");
    add_figure(out, now, "gpu_mapped_files");
    add_figure(out, now, "gpu_mapped_bytes");
    add_figure(out, now, "gpu_mapping_saved_bytes");
    buf_add_string(out, ", \"mappings\": [");
    for (unsigned i = 0; i < sample_mapping_count(now); i++) {
        struct sample_mapping mapping = sample_mapping(now, i);
        buf_printf(out, "%s{\"pid\": %" PRIu64, i ? ", " : "", mapping.pid);
        add_number(out, "uid", mapping.uid);
        add_string(out, "program", mapping.program);
        add_string(out, "path", mapping.path);
        add_number(out, "bytes", mapping.bytes);
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
}

void frame_json(const struct watch *watch, struct buf *out)
{
    const struct sample *now = &watch->now;
    buf_add_string(out, "{\"operation\": \"top\"");
    add_string(out, "mount", watch->root);
    add_string(out, "state", sample_text(now, "state"));
    add_number(out, "interval_ms", watch_interval(watch) / MILLISECOND);
    add_figure(out, now, "total_bytes");
    add_figure(out, now, "used_bytes");
    add_figure(out, now, "logical_bytes");
    add_figure(out, now, "inodes");
    add_figure(out, now, "compress_saved_bytes");
    add_figure(out, now, "dedup_saved_bytes");
    add_figure(out, now, "zero_saved_bytes");
    add_figure(out, now, "run_bytes_on_device");
    add_figure(out, now, "run_bytes_from_host");
    add_number(out, "reads_per_second", watch_rate(watch, "read_requests"));
    add_number(out, "writes_per_second", watch_rate(watch, "write_requests"));
    add_number(out, "others_per_second", watch_rate(watch, "other_requests"));
    if (sample_has_image(now)) {
        add_figure(out, now, "image_saved_at");
        add_string(out, "image_error", sample_text(now, "image_error"));
    }
    add_devices(out, watch);
    add_mappings(out, now);
    add_jobs(out, now);
    buf_add_string(out, ", \"ran_on\": \"host\", \"exit_status\": 0}\n");
}
