/* A frame for programs. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "cmd/vramctl/top_frame.h"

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

static void add_link(struct buf *out, const struct watch *watch, unsigned device,
                     enum link_direction direction)
{
    struct link_limit limit = watch->now.devices[device].limits[direction];
    buf_printf(out, ", \"%s\": {\"bytes_per_second\": %" PRIu64,
               direction == LINK_TO_DEVICE ? "to_device" : "from_device",
               watch_traffic(watch, device, direction));
    if (limit.bytes_per_second) {
        add_number(out, "limit", limit.bytes_per_second);
        buf_printf(out, ", \"limit_disturbed\": %s", limit.disturbed ? "true" : "false");
    }
    buf_add_char(out, '}');
}

static void add_map(struct buf *out, const struct memory_map *map)
{
    size_t count = min_u64(map->cell_count, MAP_PARTS);
    add_number(out, "map_bytes", map->bytes);
    buf_add_string(out, ", \"map\": [");
    for (size_t i = 0; i < count; i++) {
        struct memory_cell part = watch_map_part(map, i, count);
        buf_printf(out, "%s[%u, %u, %u, %u]", i ? ", " : "", part.chunks[MEMORY_FREE],
                   part.chunks[MEMORY_RAW], part.chunks[MEMORY_SMALL],
                   part.chunks[MEMORY_COMPRESSED]);
    }
    buf_add_char(out, ']');
}

static void add_devices(struct buf *out, const struct watch *watch)
{
    buf_add_string(out, ", \"devices\": [");
    for (unsigned i = 0; i < watch->now.device_count; i++) {
        const struct sample_device *device = &watch->now.devices[i];
        buf_printf(out, "%s{\"type\": \"%s\"", i ? ", " : "", device->gpu ? "gpu" : "cpu");
        add_string(out, "name", device->name);
        add_number(out, "used_bytes", device->used_bytes);
        add_link(out, watch, i, LINK_TO_DEVICE);
        add_link(out, watch, i, LINK_FROM_DEVICE);
        if (watch->now.mapped)
            add_map(out, &device->map);
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
}

static void add_jobs(struct buf *out, const struct sample *now)
{
    add_number(out, "running_jobs", now->running);
    buf_add_string(out, ", \"jobs\": [");
    for (size_t i = 0; i < now->job_count; i++) {
        const struct sample_job *job = &now->jobs[i];
        buf_printf(out, "%s{\"uid\": %u", i ? ", " : "", job->uid);
        if (*job->id)
            add_string(out, "id", job->id);
        add_string(out, "operation", job->operation);
        add_number(out, "done_bytes", job->progress.done_bytes);
        add_number(out, "total_bytes", job->progress.total_bytes);
        add_number(out, "elapsed_ms", job->elapsed / MILLISECOND);
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
}

void frame_json(const struct watch *watch, struct buf *out)
{
    const struct sample *now = &watch->now;
    buf_add_string(out, "{\"operation\": \"top\"");
    add_string(out, "mount", watch->root);
    add_string(out, "state", now->lost ? "lost" : "ok");
    add_number(out, "interval_ms", sub_or_zero(now->time, watch->before.time) / MILLISECOND);
    add_number(out, "total_bytes", now->total_bytes);
    add_number(out, "used_bytes", now->used_bytes);
    add_number(out, "logical_bytes", now->logical_bytes);
    add_number(out, "inodes", now->inodes);
    add_number(out, "compress_saved_bytes", now->compress_saved_bytes);
    add_number(out, "dedup_saved_bytes", now->dedup_saved_bytes);
    add_number(out, "zero_saved_bytes", now->zero_saved_bytes);
    add_number(out, "reads_per_second", watch_requests(watch, TALLY_READ));
    add_number(out, "writes_per_second", watch_requests(watch, TALLY_WRITE));
    add_number(out, "others_per_second", watch_requests(watch, TALLY_OTHER));
    if (now->image.present) {
        add_number(out, "image_saved_at", now->image.saved_at);
        add_string(out, "image_error", now->image.error ? strerror(now->image.error) : "none");
    }
    add_devices(out, watch);
    add_jobs(out, now);
    buf_add_string(out, ", \"ran_on\": \"host\", \"exit_status\": 0}\n");
}
