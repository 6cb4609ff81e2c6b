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

    uint64_t start;  /* in the file, as all offsets here are */
    uint64_t prefix; /* bytes before the zip, such as a launcher, that its own offsets leave out */
    uint64_t trailing; /* bytes after the end record and its comment */
    uint64_t left;     /* bytes of entries */
    bool split;        /* the file is the last of several parts, and no entry can be read */

    /* Private. */
    uint64_t end, stated_count, count, buffered_at;
    struct buf buffer;
};

struct zip_entry {
    unsigned system;     /* that made it */
    uint32_t attributes; /* the external ones */
    bool from_unix;      /* or from a system like it, where a name is bytes */
    bool encrypted;
    unsigned flags, method;
    uint32_t crc;
    uint64_t compressed_bytes;
    uint64_t offset;   /* of its local header */
    uint64_t position; /* of the entry itself */
};

/* These two give -ENODATA for whatever they do not understand. */
int zip_directory_open(struct zip_directory *directory);

/*
 * While some are `left`. The member has its name as it is stored, or from a Unicode Path field, and
 * no times, and for a symlink no target.
 */
int zip_directory_next(struct zip_directory *directory, struct zip_entry *entry,
                       struct member *member);

/* The same, but that entry stays the next. */
int zip_directory_peek(struct zip_directory *directory, struct member *member);

void zip_directory_rewind(struct zip_directory *directory);
void zip_directory_free(struct zip_directory *directory);

/* From the start of a local header to its member's data; 0 if it is none, or not the entry's. */
uint64_t zip_local_bytes(const uint8_t header[ZIP_LOCAL_BYTES], const struct zip_entry *entry);
