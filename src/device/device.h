/*
 * The device layer: one OpenCL device, or a pool of them, seen as one address space with in-order
 * queues of operations.
 *
 * A *card* is one OpenCL device of the pool. Every address says which card it is on.
 * An *arena* is one OpenCL allocation that holds file data, of at most 1 GiB.
 * A *slab* is all of an arena or, if smaller slabs were asked for, a sub-buffer of one. Transfers
 * and kernels address slabs.
 * *Scratch* is one further buffer on each card, for the temporary data of jobs and of the store.
 * The *driver* is the GPU vendor's OpenCL implementation.
 *
 * Operations on one card take effect in the order of the calls that queued them, from whichever
 * threads. So memory may be given to a new owner as soon as the old owner's operations are queued.
 *
 * Writes, copies and zeroing are not waited for. If one fails, its destination is *poisoned*:
 * reading it gives -EIO until it has been written again.
 *
 * Functions that return int give 0 or a negative errno, unless they say otherwise.
 */
#pragma once

#include "base/log.h"
#include "common/abi.h"
#include "device/staging.h"
#include "kernels/kernel.h"

struct device;

struct device_info {
    char name[128];
    bool gpu;
    bool discrete;     /* has memory of its own */
    bool old_language; /* OpenCL C before 1.2, so it can run no kernel */
    uint32_t vendor;
    uint64_t memory;
    uint64_t largest_allocation;
    unsigned compute_units;
    char pci_address[16]; /* "0000:01:00.0", or empty if the driver does not say */
};

#define DEVICE_LIST_MAX 64
#define DEVICE_FREE_UNKNOWN UINT64_MAX

/*
 * Lists all usable devices, GPUs first, and the free bytes on each or DEVICE_FREE_UNKNOWN. Returns
 * how many there are, or a negative errno if there is none.
 */
int device_list(struct device_info list[DEVICE_LIST_MAX], uint64_t free_bytes[DEVICE_LIST_MAX],
                struct error *error);

/*
 * Returns the index of the device that `spec` names, or a negative errno. `spec` is an index, part
 * of a name, "gpu", "cpu", or NULL for the best device.
 */
int device_select(const struct device_info *list, int count, const char *spec, struct error *error);

#define DEVICE_MAX_CARDS 8

/* A callback that receives one sentence on something that is wrong, and what to do about it. */
typedef void device_fault(void *context, const struct error *fault);

/* A device_fault that logs the sentence as a warning. */
device_fault device_log_fault;

/*
 * Like device_select(), for several specs separated by commas or colons. Returns how many devices
 * it put in `chosen`, which is at least one, or a negative errno.
 */
int device_select_all(const struct device_info *list, int count, const char *specs,
                      int chosen[DEVICE_MAX_CARDS], struct error *error);

/*
 * Opens the cards that `spec` names, as for device_select_all(). It also moves the calling thread
 * to the first card's NUMA node.
 */
int device_open(const char *spec, struct device **out, struct error *error);
void device_close(struct device *device);

/* Reports each reason why files may be in host RAM on some card. */
void device_warn_of_host_ram(const struct device *device, device_fault *report, void *context);

struct device_sizing {
    uint64_t bytes;           /* a multiple of CHUNK_BYTES */
    uint64_t slab_bytes;      /* an upper limit; 0 for the default */
    bool fit;                 /* take less if `bytes` cannot be had */
    uint64_t extra_scratch;   /* bytes to add to each card's scratch */
    bool elastic;             /* take arenas only as they are needed */
    uint64_t spare_bytes;     /* to allocate beyond `bytes`; ignored if elastic */
    uint64_t keep_free_bytes; /* on each card, if its driver says how much is free */
};

/* Memory goes back to the driver a whole arena at a time, so none is larger than this. */
#define DEVICE_MOST_ARENA_BYTES GIB
#define DEVICE_ELASTIC_ARENA_BYTES (64 * MIB) /* the largest arena of an elastic device */

/*
 * Allocates the memory and fills it, since drivers allocate lazily and only that proves that it
 * exists. Call this once, before any I/O.
 */
int device_commit(struct device *device, struct device_sizing sizing, struct error *error);

/*
 * For a pool, this has all the cards' names and the sum of their memory, and is a GPU only if every
 * card is.
 */
const struct device_info *device_info(const struct device *device);

/* The sizing that was committed. If `fit` took less than was asked for, `bytes` is what it took. */
struct device_sizing device_sizing(const struct device *device);

/* Cards and their arenas */

#define DEVICE_CARD_SHIFT 48

static inline unsigned device_card_of(uint64_t address)
{
    return address >> DEVICE_CARD_SHIFT & (DEVICE_MAX_CARDS - 1);
}

/* Returns the address at the same offset, in the arenas or in scratch, on another card. */
static inline uint64_t device_address_on(uint64_t address, unsigned card)
{
    return address ^ (uint64_t)(device_card_of(address) ^ card) << DEVICE_CARD_SHIFT;
}

unsigned device_card_count(const struct device *device);
const struct device_info *device_card_info(const struct device *device, unsigned card);

/*
 * The size to give a new arena. On an elastic device that is exactly one slab: no less, because the
 * number of slabs is limited.
 */
uint64_t device_arena_bytes(const struct device *device);

/* The total size of all arenas. */
uint64_t device_capacity(const struct device *device);

/* A card's arenas lie within this many bytes of its first address, with gaps between them. */
uint64_t device_span(const struct device *device, unsigned card);

struct device_range {
    uint64_t address, bytes;
};

/*
 * Estimates how many more bytes the card could allocate. Not thread-safe: the caller keeps arenas
 * from being added or released meanwhile.
 */
uint64_t device_room(const struct device *device, unsigned card);

/* Asks the card's driver how many bytes are free, and returns false if it does not say. */
bool device_free_memory(const struct device *device, unsigned card, uint64_t *bytes);

/*
 * Appends arenas of `bytes` in total to the card's list. Adds either all or, with -ENOSPC, none.
 * Not thread-safe: the caller keeps other threads from using any card's list of arenas.
 */
int device_grow(struct device *device, unsigned card, uint64_t bytes);

/*
 * Like device_grow(), but divides `bytes` among all cards in proportion to their room. An elastic
 * device allocates nothing, and only checks that the bytes would fit. Not thread-safe, as for
 * device_grow().
 */
int device_grow_all(struct device *device, uint64_t bytes, struct error *error);

/*
 * Gives the card's arena at `index`, or returns false past the end of its list. Not thread-safe:
 * the caller keeps arenas from being added or released meanwhile.
 */
bool device_arena(const struct device *device, unsigned card, size_t index,
                  struct device_range *range);

/*
 * Waits for all queued operations, and then frees the card's arena at `index`. Later arenas move
 * down one index. Not thread-safe, as for device_grow().
 */
void device_release(struct device *device, unsigned card, size_t index);

/* The part of scratch that is for jobs. The sizing's `extra_scratch` follows these bytes. */
#define DEVICE_SCRATCH_BYTES (96 * MIB)

/* The address of those bytes on the first card. Use device_address_on() for the other cards. */
uint64_t device_scratch(const struct device *device);

/*
 * With `whole` false, frees the part of scratch from device_scratch() on, which nobody may use
 * until this has succeeded with `whole` true. Fails with -ENOSPC. Not thread-safe, as for
 * device_grow().
 */
int device_hold_scratch(struct device *device, bool whole);

/* The bytes that device_hold_scratch() has freed on each card, or 0. */
uint64_t device_missing_scratch(const struct device *device);

/*
 * Allocates pinned host memory, which the device reaches at full speed. Returns NULL on failure.
 * The memory lasts until device_close().
 */
void *device_pin(struct device *device, size_t bytes);

/* Transfers */

/*
 * Tracks operations that the caller will wait for. Start with a zeroed struct. Keep it, and all
 * memory that its operations use, in place until device_wait() has returned.
 */
struct device_wait {
    /* For each card, the queue position after the last operation. */
    uint64_t tickets[DEVICE_MAX_CARDS];
    _Atomic int status;
};

/*
 * Queues a write. If `holder` is the staging buffer that `data` lies in, a large write keeps a
 * reference to the buffer instead of copying the bytes. With no `holder`, `data` may be reused as
 * soon as this returns.
 */
void device_write(struct device *device, uint64_t address, const void *data, size_t length,
                  struct staging *holder);
void device_zero(struct device *device, uint64_t address, uint64_t length);

/*
 * Queues a copy. The ranges must not overlap. A copy between two cards goes through host memory,
 * and blocks until it is done.
 */
void device_copy(struct device *device, uint64_t address, uint64_t source, uint64_t length);

/* Like device_copy(), but the copy can be waited for with `wait`, which may be NULL. */
void device_copy_tracked(struct device *device, uint64_t address, uint64_t source, uint64_t length,
                         struct device_wait *wait);

/* Queues the zeroing of foreign memory (see foreign.h), for which device_zero() is not safe. */
void device_clear(struct device *device, uint64_t address, uint64_t length,
                  struct device_wait *wait);

/*
 * A *blob* is one chunk, or less, compressed as an LZ4 block. It lies in device memory in two
 * pieces, the head and then the tail. The tail may be empty.
 */
struct device_blob {
    uint64_t head, tail;
    uint32_t head_bytes, tail_bytes;
};

/*
 * Queues the decompression of the first `length` bytes of a blob's contents to `address`, in the
 * scratch of the blob's card. kernel_lz4_decompress must have been awaited.
 *
 * If `wait` is NULL, a failure or a poisoned blob poisons the destination. Otherwise a failure is
 * reported through `wait`, and the caller must check for a poisoned blob itself.
 */
void device_decompress(struct device *device, uint64_t address, struct device_blob blob,
                       uint32_t length, struct device_wait *wait);

/* Queues a read straight into `data`. That is fastest if `data` is pinned. */
void device_read(struct device *device, uint64_t address, void *data, size_t length,
                 struct device_wait *wait);

/* Queues a write straight from `data`, with no copy. That is fastest if `data` is pinned. */
void device_upload(struct device *device, uint64_t address, const void *data, size_t length,
                   struct device_wait *wait);

/* Waits for all operations that were given `wait`. Returns -EIO if any of them failed. */
int device_wait(struct device *device, struct device_wait *wait);

/* Waits for everything queued so far. */
void device_drain(struct device *device);

/*
 * Queued operations are submitted to the driver when some thread waits, or by one of these two
 * calls, neither of which waits. device_flush() submits them all. device_kick() may hold back a few
 * small writes, so that they can be merged with the next ones.
 */
void device_kick(struct device *device);
void device_flush(struct device *device);

/*
 * Returns a staging buffer with one reference. If all are in use by queued writes, it waits for
 * one.
 */
struct staging *device_staging(struct device *device);

/* Failures */

/*
 * Whether any card has lost its memory. All of that card is then poisoned, and its operations fail.
 * This call waits for the device only after an error or a suspend.
 */
bool device_lost(struct device *device);

/* Says whether the device's memory holds only what is on a disk too. That changes only the log. */
void device_set_expendable(struct device *device, bool expendable);

/*
 * Makes a lost device usable again, if its driver still answers. It must have no arena, and nobody
 * may be using scratch, which is left as by device_hold_scratch() with `whole` false. Not
 * thread-safe, as for device_grow().
 */
bool device_revive(struct device *device);

/* A counter that grows whenever a range is poisoned. It is 0 if none was since the start, or since
 * device_revive(). */
uint32_t device_poison_epoch(const struct device *device);

/*
 * Whether any of the bytes is poisoned. Only operations that have completed are taken into account.
 */
bool device_poisoned(struct device *device, uint64_t address, uint64_t length);
bool device_blob_poisoned(struct device *device, struct device_blob blob);

/* Kernels */

/*
 * A kernel runs on a card only after it has passed a known-answer test there. If it fails the test,
 * does not build or exceeds the card's limits, its launches run on the host, and the log says why.
 */

#define DEVICE_MAX_KERNELS 64

/*
 * Makes more kernels known, beside those of kernels/builtin.h. The list ends with NULL. Call this
 * before device_compile(), for every kernel that will be awaited or launched.
 */
void device_add_kernels(struct device *device, const struct kernel *const *list);

/* Kernels are numbered from 0, in the order in which they were added. */
size_t device_kernel_count(const struct device *device);
size_t device_kernel_index(const struct device *device, const struct kernel *kernel);

/* Starts compiling and testing kernels in the background. */
void device_compile(struct device *device);

/*
 * An alternative to device_compile() that compiles and tests every kernel on the calling thread.
 * Faults go to `report_fault` instead of the log.
 */
void device_test_kernels(struct device *device, device_fault *report_fault, void *context);

/*
 * Waits until the kernel can be launched, whether on the device or on the host. Returns 0, or
 * -EAGAIN after `timeout` nanoseconds. Awaited kernels are compiled before the others.
 */
int device_await_kernel(struct device *device, const struct kernel *kernel, uint64_t timeout);

/* Whether the kernel runs on every card, so that none of its launches falls back to the host. */
bool device_runs_kernel(const struct device *device, const struct kernel *kernel);

/*
 * The largest work-group that an awaited kernel can have. It is at least the size that the kernel's
 * test used.
 */
size_t device_group_limit(const struct device *device, const struct kernel *kernel);

/*
 * The card that a launch runs on, and the slabs that it can reach. A zeroed struct is an empty set
 * on the first card.
 */
struct slab_set {
    uint32_t card;
    uint32_t count;
    uint32_t slabs[LAUNCH_SLABS];
};

/*
 * Adds the slab that holds `address` to the set, unless it is there already, and returns its index
 * in the set. Returns -1 if the set is full or is for another card. `*offset` receives the offset
 * within the slab. Scratch counts as one slab, and no chunk straddles two.
 */
int device_locate(const struct device *device, struct slab_set *set, uint64_t address,
                  uint32_t *offset);

/* The bytes from `address` to the end of its slab. */
uint64_t device_slab_rest(const struct device *device, uint64_t address);

/* Converts an address in scratch to the offset that kernels use. */
uint32_t device_scratch_offset(const struct device *device, uint64_t address);

struct device_launch {
    const struct kernel *kernel;
    const struct slab_set *slabs;
    const void *params;
    size_t params_bytes;
    size_t groups;
    size_t group_size;
    size_t local_bytes;
    const struct device_wait *needs; /* NULL, or a wait whose operations supply its input */
};

/*
 * Queues a launch. It is skipped, and fails, if the driver has refused an earlier operation of
 * `wait` or of `launch->needs`.
 */
void device_launch(struct device *device, const struct device_launch *launch,
                   struct device_wait *wait);

/* Statistics */

struct device_stats {
    uint64_t reserved_bytes;
    uint64_t bytes_to_device;
    uint64_t bytes_from_device;
    uint64_t coarse_bytes_to_device, coarse_bytes_from_device; /* see coarse_size() */
    uint64_t kernel_launches;
    uint64_t errors;
    uint32_t arenas;
    uint32_t slabs;
    bool lost;
};

struct device_stats device_stats(struct device *device);
struct device_stats device_card_stats(struct device *device, unsigned card);
