/* A filesystem on a real OpenCL device, with no mount. Every function fails the test on an error.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fs/fs.h"

struct fixture {
    struct device *device;
    struct fs *fs;
    struct inode *root;
    char *folders[2]; /* the first is NULL unless the volume uses a disk */
};

extern const struct caller fixture_root;

/* Uses the device that VRAMFS_TEST_DEVICE names, or the CPU, and starts compiling the kernels. */
void fixture_open(struct fixture *fixture, uint64_t bytes, uint64_t slab_bytes);
void fixture_open_with(struct fixture *fixture, uint64_t bytes, uint64_t slab_bytes,
                       struct store_features features);

struct fixture_shape {
    bool pool; /* of the first two devices; main() must have called fixture_allow_pools() */
    bool elastic;
    /* With either, the card holds an eighth of the size, and a new folder in $TMPDIR the rest. */
    bool backed, spills;
};

void fixture_allow_pools(void);
void fixture_open_shaped(struct fixture *fixture, uint64_t bytes, uint64_t slab_bytes,
                         struct store_features features, struct fixture_shape shape);

/* Checks the filesystem first. */
void fixture_close(struct fixture *fixture);
void fixture_check(struct fixture *fixture);

void fixture_expect_problem(struct fixture *fixture, const char *words);

/* Changes a value for one check, and puts it back. */
#define FIXTURE_EXPECT_PROBLEM(fixture, value, change, words)                                      \
    do {                                                                                           \
        (value) += (change);                                                                       \
        fixture_expect_problem(fixture, words);                                                    \
        (value) -= (change);                                                                       \
    } while (0)

/* A new file in the root, with a reference that the test may leave to fixture_close(). */
struct inode *fixture_file(struct fixture *fixture, const char *name);

void fixture_write(struct fixture *fixture, struct inode *inode, uint64_t offset, const void *data,
                   size_t length);

/* Returns the bytes read, or a negative errno. `reader` may be NULL. */
ssize_t fixture_read(struct fixture *fixture, struct inode *inode, struct stream_reader *reader,
                     uint64_t offset, void *data, size_t length);

/* The same in one request, with a buffer as a mount has. */
ssize_t fixture_request(struct fixture *fixture, struct inode *inode, struct stream_reader *reader,
                        uint64_t offset, void *data, size_t length);

void fixture_delete(struct fixture *fixture, const char *name, struct inode *inode);

uint64_t fixture_random(uint64_t *state);
void fixture_fill(uint64_t *state, void *data, size_t length);

/* Data that LZ4 shrinks to about a third. */
void fixture_fill_text(uint64_t *state, void *data, size_t length);
