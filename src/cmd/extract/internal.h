/* What the files of vramfs-extract share. Failures are negative errnos, explained in `error`. */
#pragma once

#include "cmd/extract/decoder.h"
#include "tools/extract/extractor.h"
#include "tools/extract/tree.h"

#define INPUT_BYTES MIB

/* Reads the archive, and decompresses it if it is compressed as a whole, as a .tar.gz is. */
struct input {
    int fd;
    const char *name;
    struct error *error;
    uint64_t size; /* 0 for a pipe */
    bool compressed;
    /* For the progress: the current pass over the file, from 0, and how many there are. */
    unsigned pass, passes;
    uint64_t position; /* in the file */
    int failure;       /* an error in reading, once it has been explained */
    unsigned warnings; /* a mask of enum extract_warning */
    /* A buffer of INPUT_BYTES, free for callers that use input_read_at() and not input_read(). */
    char *plain;

    /* Private. */
    char *raw;
    const char *unread; /* points into `raw` */
    size_t unread_bytes;
    const void *peeked;
    ssize_t peeked_bytes;
    const struct decoder *decoder;
    void *decoder_state;
    bool in_frame, ended;
    struct archive *filter;  /* libarchive's decompressor, for a format that has no `decoder` */
    uint64_t filtered_bytes; /* the bytes that `filter` has been given */
    uint64_t zeros_from;     /* where the trailing zeros of those bytes start */
    /* libarchive's code of the one filter to apply, or 0 for as many as it finds. */
    int only_filter;
};

/* input.c. Set the first three fields of the input and `passes`, and the rest to zeros. */

/* Starts reading or, for a file, starts again. Call input_close() whether or not this succeeds. */
int input_open(struct input *input);
void input_close(struct input *input);

/*
 * If libarchive has found several layers of compression, starts the file again to remove only the
 * outer one.
 */
int input_keep_inner_layers(struct input *input);

/*
 * Points `*data` at the next bytes, valid until the next call, and returns their count. Returns 0
 * at the end, once all checksums have been found right.
 */
ssize_t input_read(struct input *input, const void **data);

/* Like input_read(), but the next input_read() gives the same bytes again. */
ssize_t input_peek(struct input *input, const void **data);

/* Both read the file as it is stored, with no decompression. `context` is the input. */
int input_read_at(void *context, uint64_t offset, void *data, size_t length);
bool input_has_magic(struct input *input, uint64_t offset, const char *magic);

/* Reads to the end, only to check the checksums. */
int input_verify(struct input *input);

/*
 * Each explains a failure in `error`, and returns its negative errno. `cause` is a positive errno.
 */
int input_failed(struct input *input, int cause);
int input_damaged(struct input *input, const char *reason);
int input_encrypted(struct input *input);

/* output.c: where the readers put their members. */

/* No more can be held: the last member was not taken. */
#define OUTPUT_FULL (-EXFULL)

struct output {
    struct tree tree;
    struct selection selection;
    bool holds;       /* members get their names only from output_release() */
    bool notes_later; /* the reader calls selection_note() itself */
    bool wants_body;  /* the last member's data must be read, to be written or tested */
    struct buf held;

    /* Private. */
    uint64_t held_bytes;
    /* Counts of members from the archive's start: in this pass, not to be made again, and noted. */
    uint64_t taken, settled, noted;
};

/* As tree_add() and tree_create(). `*file` is also NULL if the member is not to be made. */
int output_add(struct output *output, const struct member *member);
int output_create(struct output *output, const struct member *member, void **file);

/*
 * If `status` is 0, gives a written file its final size and commits or holds it. Otherwise discards
 * the file and returns `status`. `file` may be NULL.
 */
int output_finish(struct output *output, const struct member *member, void *file, int status);

/* Stops holding. Names the held members if `status` is 0, and otherwise discards them. */
int output_release(struct output *output, int status);

/* Call one before the archive is read again: to go on with the last member, or with another reader.
 */
void output_resume(struct output *output);
void output_start_over(struct output *output);

/* dispatch.c: opens the input, and extracts it whatever its format. */
int extract_input(struct input *input, struct output *output);

/*
 * own_tar.c: extracts with format/tar_reader.h. Fails with -ENOTSUP for anything that this reader
 * does not know; some members may have been made by then.
 */
int own_tar_extract(struct input *input, struct output *output);

/* Whether the stream starts like a tar that vramfs wrote, which never gives -ENOTSUP above. */
bool own_tar_is_ours(struct input *input);

/* library.c: -ENODATA, with nothing made or explained, if libarchive finds no member. */
int library_extract(struct input *input, struct output *output);

/* zip.c, for a file that is not compressed as a whole: -ENODATA if it has no zip end record. */
int zip_extract(struct input *input, struct output *output);

/* Whether the file can only be a zip: it starts as one, or is an executable that ends in one. */
bool zip_is_certain(struct input *input);

/* single_file.c: whether the input is named like "NAME.gz", and not like "NAME.tar.gz". */
bool single_file_is_named_so(const struct input *input);
int single_file_extract(struct input *input, struct output *output);

/* host.c: lets a tree make files on any filesystem, through system calls. */

struct host_node {
    int fd;
    uint64_t size; /* as written so far */
    bool is_large; /* it is known to need writer.h */
    bool uses_writer;
    int dir;            /* that holds `temporary`, or -1 */
    char temporary[32]; /* a temporary name, for a node that cannot be made or placed without one */
};

extern const struct tree_target host_target;

int host_write(struct host_node *file, uint64_t offset, const void *data, size_t length);

/* Must follow the writes. Waits for them and, if the file is `whole`, gives it its final size. */
int host_end_writes(struct host_node *file, uint64_t size, bool whole);

/*
 * main.c: reports the position in the file and the selection's records, and fails with -ECANCELED
 * once cancelled. Call it often.
 */
int report_progress(struct input *input, uint64_t position);
