/*
 * The address ranges at which the program has mapped files of a volume.
 *
 * The table is only a hint, since a program can change its mappings with raw system calls. It makes
 * copies from other memory cost next to nothing; source.c asks the kernel before it relies on an
 * entry. No function here takes a lock or allocates, as allocators and signal handlers call munmap.
 */
#pragma once

#include <sys/types.h>

#include "base/base.h"

struct mapping {
    uint64_t start, end;
    uint64_t bias; /* added to an address, modulo 2^64, gives its offset in the file */
    dev_t device;
    uint64_t inode; /* 0 if only the range is known */
};

/* Returns false if the table is full. */
bool mappings_add(struct mapping mapping);

/* Call this before the range is unmapped, since another thread may map it again at once. */
void mappings_remove(uint64_t start, uint64_t end);

/* Whether one entry holds the whole range. If so, `*found` is a copy of it. */
bool mappings_find(uint64_t start, uint64_t end, struct mapping *found);
