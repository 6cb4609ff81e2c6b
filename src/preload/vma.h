/* What the kernel has mapped at an address: one virtual memory area, or line of /proc/self/maps. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/base.h"

struct vma {
    uint64_t start, end;
    uint64_t offset; /* in the file, of `start` */
    dev_t device;
    uint64_t inode; /* 0 for anonymous memory */
    bool readable;
};

/* Fails unless one readable mapping of a file holds all those addresses. */
bool vma_find(struct byte_range addresses, struct vma *vma);

/* Gives the file's present path. That of a deleted file ends in " (deleted)". */
bool vma_path(const struct vma *vma, char path[PATH_MAX]);
