/*
 * libvramfs: moves the bytes of a file straight between a vramfs volume and a program's own memory,
 * maps a file's own device memory, and searches and hashes files where they lie. See libvramfs(3).
 *
 * Functions return a count or 0, or a negative errno; vramfs_error() then says why. All are safe
 * from many threads.
 */
#ifndef VRAMFS_VRAMFS_H
#define VRAMFS_VRAMFS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

const char *vramfs_version(void);

/* Why this thread's last failed call failed, as one sentence. */
const char *vramfs_error(void);

/* Memory that a volume can reach */

struct vramfs_memory;

/* Shared host memory, all zeros. `bytes` may be 0. */
int vramfs_alloc_host(size_t bytes, struct vramfs_memory **memory);

/*
 * Host memory of your own, which must outlive the result. The bytes pass through a shared staging
 * buffer of up to 32 MiB, and several threads copy them. For memory that is filled only once, this
 * is much faster than vramfs_alloc_host(), whose first transfer must register every page.
 */
int vramfs_wrap_host(void *address, size_t bytes, struct vramfs_memory **memory);

/*
 * Memory of the CUDA device with that number, usable in its primary context, as the CUDA runtime
 * and PyTorch use it. That context then stays until the program ends. The contents are unset, and
 * other GPUs' kernels cannot reach them. Fails with -ENODEV without CUDA or that device.
 */
int vramfs_alloc_cuda(int device, size_t bytes, struct vramfs_memory **memory);

/*
 * CUDA memory of your own, which must outlive the result. `exported` is -1, or a descriptor from
 * cuMemExportToShareableHandle() for an allocation of exactly `bytes` that is mapped at `address`.
 * It stays yours to close. With -1, as for memory from cudaMalloc(), or if the allocation is over a
 * quarter of the GPU, the bytes pass through a staging buffer of up to 256 MiB on that GPU, which
 * is held until the memory is unregistered.
 */
int vramfs_wrap_cuda(int device, void *address, size_t bytes, int exported,
                     struct vramfs_memory **memory);

/* A host or a device pointer, at a multiple of 4,096 if the library allocated it. */
void *vramfs_memory_address(const struct vramfs_memory *memory);
size_t vramfs_memory_size(const struct vramfs_memory *memory);

/*
 * The first transfer registers the memory with that volume, which takes some time and counts
 * against a limit. This undoes that for all volumes; a later transfer registers it again.
 */
void vramfs_memory_unregister(struct vramfs_memory *memory);

/*
 * Unregisters the memory permanently: the contents stay, and later transfers are ordinary copies.
 * Host memory holds a descriptor until then, so this lets a program keep more allocations than
 * 'ulimit -n' allows.
 */
void vramfs_memory_detach(struct vramfs_memory *memory);

/* NULL is allowed. No transfer, and no GPU work, may be using it. */
void vramfs_memory_free(struct vramfs_memory *memory);

/* Transfers */

struct vramfs_range {
    uint64_t file_offset;
    uint64_t memory_offset;
    uint64_t length;
};

/*
 * Both take any open regular file, leave its offset alone, and return once the bytes have arrived.
 * Your own GPU work on the ranges must be finished before the call. A range outside the memory
 * gives -ERANGE, and nothing is moved.
 *
 * A read returns the bytes that it read: what lies past the end of the file is left as it was.
 * A write returns the sum of the lengths. If it fails, it may have written some of the bytes.
 */
int64_t vramfs_read(int fd, struct vramfs_memory *memory, const struct vramfs_range *ranges,
                    size_t count);
int64_t vramfs_write(int fd, struct vramfs_memory *memory, const struct vramfs_range *ranges,
                     size_t count);

enum vramfs_path {
    VRAMFS_PATH_NONE = 0,   /* no byte was asked for */
    VRAMFS_PATH_DEVICE = 1, /* inside the GPU */
    VRAMFS_PATH_SHARED = 2, /* between the device and shared host memory */
    VRAMFS_PATH_COPY = 3,   /* all or some went by pread() or pwrite() */
};

/*
 * The path that this thread's last transfer took. The reason is empty unless the path is
 * VRAMFS_PATH_COPY.
 */
enum vramfs_path vramfs_last_path(void);
const char *vramfs_last_path_reason(void);

/* Mapping a file's own device memory, so that all programs use one copy of it */

struct vramfs_mapping;

struct vramfs_extent {
    uint64_t offset; /* in the file */
    uint64_t length;
};

enum {
    VRAMFS_MAP_NO_COPY = 1 << 0, /* fail with -ENOTSUP instead of making a private copy */
};

/*
 * Makes the whole file readable in the primary context of the CUDA device with that number. The
 * bytes are a snapshot: they last until vramfs_unmap(), whatever becomes of the file or the volume.
 * Never write to them, since that faults, and CUDA cannot go on after a fault.
 *
 * The file is placed so that as many bytes as possible lie in `extents` that start at a multiple of
 * 16, and then of 256. A `count` of 0 stands for the whole file. If another program has the file
 * mapped already, only the multiples of 16 are certain.
 *
 * The memory is shared only with a caller who may open the file for writing. For anyone else, for a
 * file that is not on a volume on that GPU, and whenever else sharing fails, this makes a private
 * copy, and vramfs_mapping_copy_reason() says why.
 */
int vramfs_map_cuda(int fd, int device, const struct vramfs_extent *extents, size_t count,
                    unsigned flags, struct vramfs_mapping **mapping);

/* The device pointer of the file's first byte, and the file's size. */
const void *vramfs_mapping_address(const struct vramfs_mapping *mapping);
size_t vramfs_mapping_size(const struct vramfs_mapping *mapping);

/* NULL if the memory is shared. Otherwise one sentence, which lasts as long as the mapping. */
const char *vramfs_mapping_copy_reason(const struct vramfs_mapping *mapping);

/* NULL is allowed. It first waits for the GPU work of this program. */
void vramfs_unmap(struct vramfs_mapping *mapping);

/*
 * Searching and hashing files that are on vramfs. A callback's strings last until it returns. If
 * it returns anything but 0, the work stops and the call returns -ECANCELED. A file that cannot be
 * read makes the call fail after the results of the others, with its error, such as -ENOENT.
 */

enum {
    VRAMFS_RECURSIVE = 1 << 0, /* grep -r; hashing takes only this and VRAMFS_FOLLOW */
    VRAMFS_EXTENDED = 1 << 1,  /* grep -E; with neither, -G */
    VRAMFS_FIXED = 1 << 2,     /* grep -F */
    VRAMFS_IGNORE_CASE = 1 << 3,
    VRAMFS_INVERT = 1 << 4,
    VRAMFS_WORDS = 1 << 5,
    VRAMFS_WHOLE_LINES = 1 << 6,
    VRAMFS_UTF8 = 1 << 7,   /* match as UTF-8; without it, as in the C locale */
    VRAMFS_COUNT = 1 << 8,  /* one result for each file, with no line */
    VRAMFS_FOLLOW = 1 << 9, /* grep -R: as VRAMFS_RECURSIVE, and follows every symlink */
    VRAMFS_PERL = 1 << 10,  /* grep -P */
};

struct vramfs_match {
    const char *path;
    uint64_t number;  /* of the line, from 1; with VRAMFS_COUNT, how many lines are selected */
    uint64_t offset;  /* of the line's first byte */
    const char *line; /* without its newline; it may hold NULs, and one follows it */
    size_t length;
};

/*
 * Binary files are searched as text. Returns the number of selected lines. A bad pattern gives
 * -EINVAL, and one that is too large -E2BIG.
 */
int64_t vramfs_grep(const char *pattern, unsigned flags, const char *const *paths, size_t count,
                    int (*found)(const struct vramfs_match *match, void *context), void *context);

/* `algorithm` is one that vramctl hash takes, or NULL for xxh3. Returns the number of files. */
int64_t vramfs_hash(const char *algorithm, unsigned flags, const char *const *paths, size_t count,
                    int (*hashed)(const char *path, const char *hex_digest, void *context),
                    void *context);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
