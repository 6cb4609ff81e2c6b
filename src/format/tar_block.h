/* The layout of a tar header block, for the writer and the reader. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define TAR_BLOCK_BYTES 512

/* The name that vramfs gives each pax extended header. Other programs add the member's name. */
#define TAR_OUR_EXTENSION "PaxHeader"

struct tar_block {
    char name[100], mode[8], uid[8], gid[8], size[12], mtime[12], checksum[8], kind, link[100];
    char magic[6], version[2], user[32], group[32], major[8], minor[8], prefix[155], padding[12];
};

_Static_assert(sizeof(struct tar_block) == TAR_BLOCK_BYTES, "a header is one block");

/* Sums the bytes of the block, counting the checksum field itself as spaces. */
static inline uint32_t tar_checksum(const struct tar_block *block)
{
    uint32_t sum = sizeof block->checksum * ' ';
    for (size_t i = 0; i < sizeof *block; i++)
        sum += ((const uint8_t *)block)[i];
    for (size_t i = 0; i < sizeof block->checksum; i++)
        sum -= (uint8_t)block->checksum[i];
    return sum;
}
