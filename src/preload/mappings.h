/*
 * The address ranges at which the program has mapped files of a volume.
 *
 * The table is only a hint, since a program can change its mappings with raw system calls. It makes
 * copies from other memory cost next to nothing; source.c asks the kernel what is really there. No
 * function here takes a lock or allocates, as allocators and signal handlers call munmap.
 */
#pragma once

#include "base/base.h"

/* If the table is full, the range is left out. */
void mappings_add(uint64_t start, uint64_t end);

/* Call this before the range is unmapped, since another thread may map it again at once. */
void mappings_remove(uint64_t start, uint64_t end);

/* Whether one entry holds the whole range. */
bool mappings_hold(uint64_t start, uint64_t end);
