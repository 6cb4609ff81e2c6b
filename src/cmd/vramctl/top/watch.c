#include "cmd/vramctl/top/watch.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "cmd/vramctl/listeners.h"
#include "stats/options.h"
#include "text/words.h"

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
    if (!status && !sample_parse(sample, &answer.output))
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
    bool first = sample_number(&watch->now, "pid") != sample_number(sample, "pid");
    sample_copy(&watch->before, first ? sample : &watch->now);
    sample_copy(&watch->now, sample);
}

static uint64_t growth(const struct watch *watch, const char *key)
{
    return sub_or_zero(sample_number(&watch->now, "%s", key),
                       sample_number(&watch->before, "%s", key));
}

uint64_t watch_interval(const struct watch *watch)
{
    return growth(watch, "sampled_at_ns");
}

uint64_t watch_rate(const struct watch *watch, const char *key)
{
    uint64_t elapsed = watch_interval(watch);
    if (!elapsed)
        return 0;
    /* Doubling, adding one and halving rounds to the nearest whole number. */
    return (uint64_t)((double)growth(watch, key) * 2 * SECOND / (double)elapsed + 1) / 2;
}

struct link_load watch_link(const struct watch *watch, unsigned device, const char *way)
{
    char traffic[64];
    snprintf(traffic, sizeof traffic, "device_%u_bytes_%s", device, way);
    return (struct link_load){
        .traffic = watch_rate(watch, traffic),
        .limit = sample_number(&watch->now, "device_%u_limit_%s", device, way),
        .disturbed = sample_number(&watch->now, "device_%u_limit_disturbed_%s", device, way) != 0,
    };
}
