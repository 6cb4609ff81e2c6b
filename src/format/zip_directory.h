/* Finds the central directory of a zip by its end record, and reads it an entry at a time. */
#pragma once

#include "format/member.h"

#define ZIP_LOCAL_BYTES 30
#define ZIP_STORED 0
#define ZIP_DEFLATED 8
#define ZIP_DEFLATED64 9

/* Set the first three fields, and the rest to zeros. */
struct zip_directory {
    int (*read)(void *context, uint64_t offset, void *data, size_t length);
    void *context;
    uint64_t file_bytes;

    /* Of the central directory; all offsets here count from the start of the file. */
    uint64_t start;
    uint64_t prefix; /* bytes before the zip, such as a launcher, that its own offsets leave out */
    uint64_t trailing; /* bytes after the end record and its comment */
    uint64_t left;     /* bytes of entries that have not been read yet */
    bool split;        /* the file is the last of several parts, and no entry can be read */

    /* Private. */
    uint64_t end, stated_count, count, buffered_at;
    struct buf buffer;
};

struct zip_entry {
    unsigned system;     /* the code of the operating system that made the entry */
    uint32_t attributes; /* the external file attributes */
    bool from_unix;      /* made on Unix or a similar system, where a name is plain bytes */
    bool encrypted;
    unsigned flags, method;
    uint32_t crc;
    uint64_t compressed_bytes;
    uint64_t offset; /* of its local header */
};

/* This and zip_directory_next() fail with -ENODATA for whatever they do not understand. */
int zip_directory_open(struct zip_directory *directory);

/*
 * Reads the next entry; call it while `left` is not 0. The member gets its name as stored, or from
 * a Unicode Path field. It gets no times and no symlink target, which are not in the directory.
 */
int zip_directory_next(struct zip_directory *directory, struct zip_entry *entry,
                       struct member *member);

/* Like zip_directory_next(), without advancing. */
int zip_directory_peek(struct zip_directory *directory, struct member *member);

void zip_directory_rewind(struct zip_directory *directory);
void zip_directory_free(struct zip_directory *directory);

/*
 * Returns the distance from the start of a local header to its member's data, or 0 if the header
 * has no signature or another method than `entry`.
 */
uint64_t zip_local_bytes(const uint8_t header[ZIP_LOCAL_BYTES], const struct zip_entry *entry);
