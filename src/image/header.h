/* The global pax header that marks an image, and records its volume. See docs/internals/formats.md.
 */
#pragma once

#include "format/tar_reader.h"
#include "fs/fs.h"

#define IMAGE_VERSION 1

/* The error of image_header_read() for a version above IMAGE_VERSION. */
#define IMAGE_TOO_NEW (-EPROTONOSUPPORT)

struct image_settings {
    uint64_t size; /* 0 if the image does not record its volume */
    bool compress, dedup, elastic;
};

struct image_header {
    const char *records[2 * 5 + 1]; /* keys and values in turn, and then NULL */
    char version[4], size[24];
};

struct image_settings image_settings_of(struct fs *fs);
void image_header_init(struct image_header *header, struct fs *fs);

/*
 * Reads the settings from the global records that `tar` has seen. On failure, `cause` gets a clause
 * for use inside a longer message.
 */
int image_header_read(const struct tar_reader *tar, struct image_settings *settings,
                      struct error *cause);
