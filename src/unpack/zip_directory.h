/* Reads the central directory of a zip, an entry at a time. */
#pragma once

#include "unpack/member.h"

#define ZIP_LOCAL_BYTES 30
#define ZIP_STORED 0
#define ZIP_DEFLATED 8

/* Set the first three fields, and the rest to zeros. */
struct zip_directory {
    int (*read)(void *context, uint64_t offset, void *data, size_t length);
    void *context;
    uint64_t file_bytes;

    uint64_t start;
    uint64_t left; /* entries */

    /* Private. */
    uint64_t next, end, buffered_at;
    struct buf buffer;
};

struct zip_entry {
    bool from_unix, encrypted;
    unsigned method;
    uint32_t crc;
    uint64_t packed_bytes;
    uint64_t offset; /* of its local header */
};

/* These two give -ENODATA for whatever they do not understand, which libarchive may then judge. */
int zip_directory_open(struct zip_directory *directory);

/* While some are `left`. The member has its name as it is stored, and for a symlink no target. */
int zip_directory_next(struct zip_directory *directory, struct zip_entry *entry,
                       struct member *member);

void zip_directory_free(struct zip_directory *directory);

/* From the start of a local header to its member's data; 0 if it is none, or not the entry's. */
uint64_t zip_local_bytes(const uint8_t header[ZIP_LOCAL_BYTES], const struct zip_entry *entry);
