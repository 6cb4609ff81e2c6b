/* The global pax header that marks an image, and records its volume. See docs/formats.md. */
#pragma once

#include "format/tar_reader.h"
#include "fs/fs.h"

#define IMAGE_VERSION 1

/* What image_header_read() gives for a version above that. */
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

/* From the global records that `tar` has read. `cause` gets a clause. */
int image_header_read(const struct tar_reader *tar, struct image_settings *settings,
                      struct error *cause);
