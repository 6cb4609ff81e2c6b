/* The last two samples of a volume, and the rates that follow from them. */
#pragma once

#include "base/log.h"
#include "cmd/vramctl/top/sample.h"

struct watch {
    char root[PATH_MAX];
    struct sample before, now;
};

/* Finds the mount that `path` is on. */
int watch_begin(struct watch *watch, const char *path, struct error *error);

/*
 * Asks the daemon for a sample. The mount is held open only during this call, so that the volume
 * can be unmounted while it is watched.
 */
int watch_fetch(const char *root, struct sample *sample, struct error *error);

/* Makes `sample` the newer of the two. The first sample from a daemon becomes both. */
void watch_add(struct watch *watch, const struct sample *sample);

/* The nanoseconds between the two samples. */
uint64_t watch_interval(const struct watch *watch);

/* How much the counter `key` grows in a second; 0 while there is only one sample. */
uint64_t watch_rate(const struct watch *watch, const char *key);

/* One direction of the link to a device. */
struct link_load {
    uint64_t traffic, limit; /* in bytes a second; the limit is 0 if it is not known */
    bool disturbed;          /* the limit was measured among other work, and may be too low */
};

/* `way` is "to_device" or "from_device". */
struct link_load watch_link(const struct watch *watch, unsigned device, const char *way);
