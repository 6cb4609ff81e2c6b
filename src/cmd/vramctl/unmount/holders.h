/* The processes that keep a mount busy, as far as /proc shows them to us. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/base.h"
#include "base/clock.h"

#define HOLDERS_PAUSE (200 * MILLISECOND) /* between two searches of one who waits */

struct holder_search {
    dev_t device;
    uint64_t mount_id;
    bool this_mount_only;  /* files that are open through the volume's other mounts do not count */
    bool directories_only; /* look only at working directories, which is much quicker */
};

/* Returns false if `root` cannot be examined. */
bool holder_search_init(struct holder_search *search, const char *root);

/* Neither counts our own process. */
bool holders_exist(const struct holder_search *search);

/* Prints a line for each holder, with its name, its pid and what it holds. False if none. */
bool holders_print(const struct holder_search *search, FILE *out);
