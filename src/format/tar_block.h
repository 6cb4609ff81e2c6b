/* The header block of a tar, for those who write one and those who read one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define TAR_BLOCK_BYTES 512

/* What we call an extended header. Other programs add the member's name to theirs. */
#define TAR_OUR_EXTENSION "PaxHeader"

struct tar_block {
    char name[100], mode[8], uid[8], gid[8], size[12], mtime[12], checksum[8], kind, link[100];
    char magic[6], version[2], user[32], group[32], major[8], minor[8], prefix[155], padding[12];
};

_Static_assert(sizeof(struct tar_block) == TAR_BLOCK_BYTES, "a header is one block");

/* The field of the checksum itself counts as spaces. */
static inline uint32_t tar_checksum(const struct tar_block *block)
{
    uint32_t sum = sizeof block->checksum * ' ';
    for (size_t i = 0; i < sizeof *block; i++)
        sum += ((const uint8_t *)block)[i];
    for (size_t i = 0; i < sizeof block->checksum; i++)
        sum -= (uint8_t)block->checksum[i];
    return sum;
}
