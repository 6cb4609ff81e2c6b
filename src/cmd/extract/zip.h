/*
 * What the zip*.c files of vramfs-extract share. The central directory alone says what a zip holds.
 */
#pragma once

#include "cmd/extract/internal.h"
#include "format/zip_directory.h"

/* zip_prefix.c */

/*
 * Examines the `prefix` bytes before the zip. Fails if they show that it is really a member of a
 * tar, or of an outer zip whose end is missing. Fails with -ENODATA, and no message, if the file
 * starts as an archive of another format. Otherwise sets `*has_members` if members of another zip
 * come before this one.
 */
int zip_prefix_check(struct input *input, uint64_t prefix, bool *has_members);

/* zip_name.c: names from DOS and Windows, which do not say what their encoding is. */

/* Clues to the encoding, collected from all names of an archive. */
struct zip_names {
    /* Some name has a slash, so the zip's writer does not separate with backslashes. */
    bool slashes;
    unsigned ruled_out; /* a bit for each double-byte encoding in which some name is not valid */
};

/*
 * Call this for every name before converting any. This and zip_names_convert() fail with -ENOMEM,
 * or with -ENOTSUP if iconv lacks a code page.
 */
int zip_names_survey(struct zip_names *names, const struct buf *name);

/* Converts the name in place to UTF-8, with slashes as separators. */
int zip_names_convert(const struct zip_names *names, struct buf *name);

/* zip_body.c */

struct zip_body {
    struct input *input;
    const struct zip_entry *entry;
    const char *name; /* of the member, for messages */
    uint64_t size;    /* decompressed */
    uint64_t start;   /* of the compressed bytes in the file */

    /* Receives the decompressed bytes in order, and explains its own failure. */
    int (*take)(void *context, uint64_t offset, const void *data, size_t length);
    void *context;
};

/* Succeeds only if the size and the checksum were right. */
int zip_body_decompress(const struct zip_body *body);
