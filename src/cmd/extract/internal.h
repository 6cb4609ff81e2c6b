/* What the files of vramfs-extract share. Failures are negative errnos, explained in `error`. */
#pragma once

#include "cmd/extract/decoder.h"
#include "tools/extract/extractor.h"
#include "tools/extract/tree.h"

#define INPUT_BYTES MIB

/* The archive, with any compression around the whole of it taken off. */
struct input {
    int fd;
    const char *name;
    struct error *error;
    uint64_t size; /* 0 for a pipe */
    bool compressed;
    unsigned pass, passes; /* over the file, for the progress */
    uint64_t position;     /* in the file */
    int failure;           /* of reading, once it has been explained */
    unsigned warnings;     /* of enum extract_warning */
    char *plain; /* INPUT_BYTES, free for those who use input_read_at() and not input_read() */

    /* Private. */
    char *raw;
    const char *unread; /* of `raw` */
    size_t unread_bytes;
    const void *peeked;
    ssize_t peeked_bytes;
    const struct decoder *decoder;
    void *decoder_state;
    bool in_frame, ended;
    struct archive *filter;  /* where there is no decoder */
    uint64_t filtered_bytes; /* that it has been given */
    uint64_t zeros_from;     /* where the zeros at the end of those start */
    int only_filter;         /* libarchive's code for it, or 0 for as many as it finds */
};

/* input.c. Set the first three fields, and the rest to zeros. input_close() is owed either way. */

/* Starts, or for a file starts again. */
int input_open(struct input *input);
void input_close(struct input *input);

/* Starts a file again if that is needed to take off no more than its outer compression. */
int input_keep_inner_layers(struct input *input);

/* The next bytes, valid until the next call; 0 at the end, once all checksums have been right. */
ssize_t input_read(struct input *input, const void **data);

/* The same, but input_read() gives those bytes once more. */
ssize_t input_peek(struct input *input, const void **data);

/* Of the file as it is stored. The first has an input for its context. */
int input_read_at(void *context, uint64_t offset, void *data, size_t length);
bool input_has_magic(struct input *input, uint64_t offset, const char *magic);

/* Reads to the end. */
int input_verify(struct input *input);

/* Each explains a failure, and returns it. `cause` is a positive errno. */
int input_failed(struct input *input, int cause);
int input_damaged(struct input *input, const char *reason);
int input_encrypted(struct input *input);

/* unpack.c: opens the input, and extracts whatever it is. */
int extract_input(struct input *input, struct tree *tree);

/* own_tar.c: -ENOTSUP if it is no tar that our reader knows; some members may then have been made.
 */
int own_tar_extract(struct input *input, struct tree *tree);

/* Whether the stream starts as our own tars do, which own_tar_extract() never gives up on. */
bool own_tar_is_ours(struct input *input);

/* library.c: -ENODATA, with nothing made or explained, if libarchive finds no member. */
int library_extract(struct input *input, struct tree *tree);

/* zip.c, for a file that is not compressed: likewise if it has no end record. */
int zip_extract(struct input *input, struct tree *tree);

/* Whether it can be no other archive: it starts as a zip, or is a program that ends in one. */
bool zip_is_certain(struct input *input);

/* single_file.c. The first: whether the input's name has a compressor's ending, after no ".tar". */
bool single_file_is_named_so(const struct input *input);
int single_file_extract(struct input *input, struct tree *tree);

/* host.c: any filesystem as a tree's target. */

struct host_node {
    int fd;
    uint64_t size;      /* as written so far */
    int dir;            /* that holds `temporary`, or -1 */
    char temporary[32]; /* its name meanwhile, where it cannot do without one */
};

extern const struct tree_target host_target;

int host_write(struct host_node *file, uint64_t offset, const void *data, size_t length);

/* Gives a written file its size, and commits it; or with a `status`, discards it and returns that.
 */
int host_finish(struct tree *tree, const struct member *member, void *file, int status);

/* main.c: call it often. Fails with -ECANCELED. */
int report_progress(struct input *input, uint64_t position);
