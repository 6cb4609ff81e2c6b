/* The last two samples of a volume, and what follows from them. */
#pragma once

#include "base/log.h"
#include "stats/sample.h"

struct watch {
    char root[PATH_MAX];
    struct sample before, now;
};

/* Finds the mount that `path` is on. */
int watch_begin(struct watch *watch, const char *path, struct error *error);

/* The mount is open only during this call, so that it can be unmounted while it is watched. */
int watch_fetch(const char *root, struct sample *sample, struct error *error);

/* Makes `sample` the newer of the two. A daemon's first one is both. */
void watch_add(struct watch *watch, const struct sample *sample);

/* Both are for a second, and 0 while there is only one sample. */
uint64_t watch_requests(const struct watch *watch, enum tally_kind kind);
uint64_t watch_traffic(const struct watch *watch, unsigned device, enum link_direction direction);

/* The chunks in part `index` of a map that has cells and is cut into `count` parts. */
struct memory_cell watch_map_part(const struct memory_map *map, size_t index, size_t count);
