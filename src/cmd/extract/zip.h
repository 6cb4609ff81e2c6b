/* What the zip_*.c files of vramfs-extract share. The central directory alone says what is in one.
 */
#pragma once

#include "cmd/extract/internal.h"
#include "format/zip_directory.h"

/* zip_prefix.c */

/*
 * Fails if what was found lies inside a member of another zip, whose own end is then missing, or
 * of a tar; and with -ENODATA, unexplained, if the file starts as an archive of another format.
 * Otherwise tells whether members of another zip come before it.
 */
int zip_prefix_check(struct input *input, uint64_t prefix, bool *has_members);

/* zip_name.c: names from DOS and Windows, which do not say what their encoding is. */

/* What all of an archive's names tell together. */
struct zip_names {
    bool slashes;       /* its writer separates with them */
    unsigned ruled_out; /* a bit for each double-byte encoding in which some name is not valid */
};

/* Both fail with -ENOMEM, or with -ENOTSUP if iconv lacks a code page. Survey every name first. */
int zip_names_survey(struct zip_names *names, const struct buf *name);

/* Makes it UTF-8, with slashes for its separators. */
int zip_names_convert(const struct zip_names *names, struct buf *name);

/* zip_body.c */

struct zip_body {
    struct input *input;
    const struct zip_entry *entry;
    const char *name; /* of the member, for messages */
    uint64_t size;    /* unpacked */
    uint64_t start;   /* of the packed bytes in the file */
    uint64_t prefix;  /* as in struct zip_directory */

    /* Takes the unpacked bytes in order, and explains its own failure. */
    int (*take)(void *context, uint64_t offset, const void *data, size_t length);
    void *context;
};

/* Succeeds only if the size and the checksum were right. */
int zip_body_decompress(const struct zip_body *body);
