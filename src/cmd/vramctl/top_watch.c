#include "cmd/vramctl/top_watch.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/words.h"
#include "cmd/vramctl/listeners.h"
#include "stats/options.h"

int watch_begin(struct watch *watch, const char *path, struct error *error)
{
    struct locator locator = {0};
    struct place place = mount_locate(&locator, path);
    int status = place.binding.status;
    if (!status) {
        const char *root = BUF_ITEMS(&locator.mounts, struct mount)->root;
        snprintf(watch->root, sizeof watch->root, "%s", *root ? root : "/");
    }
    free(place.real_path);
    mount_close_all(&locator);
    return status ? error_set(error, status, "%.400s: %s", path, request_path_error(status)) : 0;
}

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

/* Another user's daemon may have sent it, so no count and no string is taken on trust. */
static bool decompress(const struct buf *bytes, struct sample *sample)
{
    if (bytes->length < sample_bytes(1) || bytes->length > sizeof *sample)
        return false;
    memcpy(sample, bytes->data, bytes->length);
    if (bytes->length != sample_bytes(sample->device_count) ||
        sample->device_count > SAMPLE_DEVICES || sample->job_count > SAMPLE_JOBS)
        return false;
    for (size_t i = 0; i < sample->job_count; i++) {
        TERMINATE(sample->jobs[i].operation);
        TERMINATE(sample->jobs[i].id);
    }
    for (size_t i = 0; i < sample->device_count; i++) {
        TERMINATE(sample->devices[i].name);
        if (sample->devices[i].map.cell_count > MEMORY_MAP_CELLS)
            return false;
    }
    return true;
}

static int explain_refusal(const struct buf *messages, struct error *error)
{
    const char *text = buf_string(messages), *after_name = strstr(text, ": ");
    text = after_name ? after_name + 2 : text;
    return error_set(error, -EIO, "%.*s", (int)strcspn(text, "\n"), text);
}

static int ask(int ctl, struct sample *sample, struct error *error)
{
    struct ctl_message message = {.operation = &operation_top};
    struct collected_answer answer = {0};
    struct listener listener = collecting_listener(&answer);
    struct binding binding = {.path = "/"};
    words_add(&message.words, binding.path);
    int status = BUF_PUSH(&message.bindings, binding) && !message.words.failed
                     ? call_daemon(ctl, &message, &listener, error)
                     : error_no_memory(error);
    if (status > 0)
        status = explain_refusal(&answer.messages, error);
    if (!status && !decompress(&answer.output, sample))
        status = error_set(error, -EPROTO,
                           "the answer is not from this version of vramfs; use the vramctl that "
                           "came with the mount's daemon");
    buf_free(&answer.output);
    buf_free(&answer.messages);
    ctl_message_free(&message);
    return status;
}

int watch_fetch(const char *root, struct sample *sample, struct error *error)
{
    struct locator locator = {0};
    struct place place = mount_locate(&locator, root);
    int status = place.binding.status;
    /* With the volume gone, its mount point may be a folder of another one. */
    if (status == -EMEDIUMTYPE || status == -ENOENT ||
        (!status && strcmp(place.binding.path, "/") != 0))
        status = error_set(error, -ENODEV, "%.400s: the volume was unmounted", root);
    else if (status)
        status = error_set(error, status, "%.400s: %s", root, request_path_error(status));
    else
        status = ask(BUF_ITEMS(&locator.mounts, struct mount)->ctl, sample, error);
    free(place.real_path);
    mount_close_all(&locator);
    return status;
}

void watch_add(struct watch *watch, const struct sample *sample)
{
    bool first = !watch->now.device_count || watch->now.pid != sample->pid;
    watch->before = first ? *sample : watch->now;
    watch->now = *sample;
}

static uint64_t rate(const struct watch *watch, uint64_t now, uint64_t before)
{
    uint64_t elapsed = sub_or_zero(watch->now.time, watch->before.time);
    if (!elapsed)
        return 0;
    return (uint64_t)((double)sub_or_zero(now, before) * 2 * SECOND / (double)elapsed + 1) / 2;
}

uint64_t watch_requests(const struct watch *watch, enum tally_kind kind)
{
    return rate(watch, watch->now.requests[kind], watch->before.requests[kind]);
}

uint64_t watch_traffic(const struct watch *watch, unsigned device, enum link_direction direction)
{
    return rate(watch, watch->now.devices[device].traffic[direction],
                watch->before.devices[device].traffic[direction]);
}

struct memory_cell watch_map_part(const struct memory_map *map, size_t index, size_t count)
{
    struct memory_cell part = {0};
    size_t first = index * map->cell_count / count;
    size_t end = max_u64((index + 1) * map->cell_count / count, first + 1);
    for (size_t cell = first; cell < end; cell++)
        for (size_t use = 0; use < MEMORY_USES; use++)
            part.chunks[use] += map->cells[cell].chunks[use];
    return part;
}
