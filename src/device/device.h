/*
 * One OpenCL device, or a pool of them, seen as a range of bytes with in-order queues of
 * operations.
 *
 * Arenas hold file data, and device_scratch() is a further range for jobs. An address says which
 * card of the pool it is on. Operations on one card take effect in the order of the calls that
 * queued them, from whichever threads: memory may be given to a new owner as soon as the old one's
 * operations are queued.
 *
 * Writes, copies and zeroing are not waited for. If one fails, its destination is poisoned: reading
 * it gives -EIO until it has been written again.
 *
 * Functions that return int give 0 or a negative errno.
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

/* Fills in all usable devices, GPUs first, and what is free on each. Returns how many; never 0. */
int device_list(struct device_info list[DEVICE_LIST_MAX], uint64_t free_bytes[DEVICE_LIST_MAX],
                struct error *error);

/* The index of the device that `spec` names: an index, part of a name, "gpu", "cpu" or NULL. */
int device_select(const struct device_info *list, int count, const char *spec, struct error *error);

#define DEVICE_MAX_CARDS 8

/* Takes a sentence about something that is wrong, and what to do about it. */
typedef void device_fault(void *context, const struct error *fault);
device_fault device_log_fault;

/* The same for several, with commas or colons between them. Returns how many; never 0. */
int device_select_all(const struct device_info *list, int count, const char *specs,
                      int chosen[DEVICE_MAX_CARDS], struct error *error);

/* Also moves the calling thread to the first card's NUMA node. */
int device_open(const char *spec, struct device **out, struct error *error);
void device_close(struct device *device);

/* Reports each reason why files may be in host RAM on some card. */
void device_warn_of_host_ram(const struct device *device, device_fault *report, void *context);

struct device_sizing {
    uint64_t bytes;         /* a multiple of CHUNK_BYTES */
    uint64_t slab_bytes;    /* an upper limit; 0 for the default */
    bool fit;               /* take less if that much cannot be had */
    uint64_t extra_scratch; /* of each card */
    bool elastic;           /* take no arena yet */
    uint64_t spare_bytes;   /* to hold beyond `bytes`; none if it is elastic */
};

#define DEVICE_ELASTIC_ARENA_BYTES (64 * MIB) /* at most */

/* Takes the memory from the driver and proves that it is there. Call it once, before all I/O. */
int device_commit(struct device *device, struct device_sizing sizing, struct error *error);

/* Of a pool: all names, the sum of the memory, and a GPU only if each card is. */
const struct device_info *device_info(const struct device *device);

/* As it was committed. If that took less, `bytes` says so. */
struct device_sizing device_sizing(const struct device *device);

/* Cards and their arenas */

#define DEVICE_CARD_SHIFT 48

static inline unsigned device_card_of(uint64_t address)
{
    return address >> DEVICE_CARD_SHIFT & (DEVICE_MAX_CARDS - 1);
}

/* The same place, in an arena or in scratch, on that card. */
static inline uint64_t device_address_on(uint64_t address, unsigned card)
{
    return address ^ (uint64_t)(device_card_of(address) ^ card) << DEVICE_CARD_SHIFT;
}

unsigned device_card_count(const struct device *device);
const struct device_info *device_card_info(const struct device *device, unsigned card);

/* What one arena should have, on an elastic device: a whole slab, as slabs are limited in number.
 */
uint64_t device_arena_bytes(const struct device *device);

/* The bytes of all arenas. */
uint64_t device_capacity(const struct device *device);

/* A card's arenas lie within this many bytes of its first address, with gaps between them. */
uint64_t device_span(const struct device *device, unsigned card);

struct device_range {
    uint64_t address, bytes;
};

/* One thread at a time may use the next five. */

/* How much more a card is likely to give. */
uint64_t device_room(const struct device *device, unsigned card);

/* Adds arenas, at the end of the card's list, for all of `bytes`; or none, with -ENOSPC. */
int device_grow(struct device *device, unsigned card, uint64_t bytes);

/* The same over all cards, by their room. An elastic device only checks that it could. */
int device_grow_all(struct device *device, uint64_t bytes, struct error *error);

/* Returns false past the end of the card's list. */
bool device_arena(const struct device *device, unsigned card, size_t index,
                  struct device_range *range);

/* Gives an arena back once all that is queued is done. Those after it move up in the list. */
void device_release(struct device *device, unsigned card, size_t index);

/* On the first card; see device_address_on(). The sizing's `extra_scratch` follows these bytes.
 */
#define DEVICE_SCRATCH_BYTES (96 * MIB)
uint64_t device_scratch(const struct device *device);

/* Host memory that the device reaches at full speed; NULL on failure. Lasts until device_close. */
void *device_pin(struct device *device, size_t bytes);

/* Transfers */

/*
 * Tracks operations that the caller will wait for. Start it as all zeros, and keep it and all
 * memory of its operations in place until device_wait() has returned.
 */
struct device_wait {
    uint64_t tickets[DEVICE_MAX_CARDS];
    _Atomic int status;
};

/*
 * If `holder` is the staging buffer that `data` lies in, a large write keeps a reference to it in
 * place of a copy. Otherwise `data` is free again on return.
 */
void device_write(struct device *device, uint64_t address, const void *data, size_t length,
                  struct staging *holder);
void device_zero(struct device *device, uint64_t address, uint64_t length);

/* The ranges must not overlap. Between cards it goes through the host, and waits for that. */
void device_copy(struct device *device, uint64_t address, uint64_t source, uint64_t length);

/* The same for a caller that will wait, or with no `wait`. */
void device_move(struct device *device, uint64_t address, uint64_t source, uint64_t length,
                 struct device_wait *wait);

/* Zeroes foreign memory. */
void device_clear(struct device *device, uint64_t address, uint64_t length,
                  struct device_wait *wait);

/* An LZ4 block of at most a chunk, in two pieces. The second may be empty. */
struct device_blob {
    uint64_t head, tail;
    uint32_t head_bytes, tail_bytes;
};

/*
 * Decodes the first `length` bytes of a blob into its card's scratch; kernel_lz4_decompress must be
 * ready. With no `wait`, a failure or a poisoned blob poisons the destination. With one, a failure
 * goes there, and a poisoned blob is for the caller to notice.
 */
void device_decompress(struct device *device, uint64_t address, struct device_blob blob,
                       uint32_t length, struct device_wait *wait);

/* These two use `data` in place, which is fastest if it is pinned. */
void device_read(struct device *device, uint64_t address, void *data, size_t length,
                 struct device_wait *wait);
void device_upload(struct device *device, uint64_t address, const void *data, size_t length,
                   struct device_wait *wait);

/* Returns -EIO if any operation given `wait` failed. */
int device_wait(struct device *device, struct device_wait *wait);

/* Waits for everything queued so far. */
void device_drain(struct device *device);

/*
 * Queued operations reach the driver when somebody waits, or on one of these; neither waits.
 * device_kick() lets a few small writes stay behind, to be merged with the next.
 */
void device_kick(struct device *device);
void device_flush(struct device *device);

/* A staging buffer with one reference. Waits for the device if all are carrying writes. */
struct staging *device_staging(struct device *device);

/* Failures */

/*
 * Whether a card has lost its memory, for good: all of it is poisoned, and its operations fail.
 * It waits for the device only after an error or a suspend.
 */
bool device_lost(struct device *device);

/* Grows whenever a range is poisoned; 0 while none ever was. */
uint32_t device_poison_epoch(const struct device *device);

/* Knows only of operations that are complete. */
bool device_poisoned(struct device *device, uint64_t address, uint64_t length);
bool device_blob_poisoned(struct device *device, struct device_blob blob);

/* Kernels */

/*
 * A kernel runs on a device only after it has passed a known-answer test there. The launches of one
 * that has not, or does not build or fit, are carried out by the host, and the log says why.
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

/* In place of that, does it for all kernels on this thread, and logs nothing. */
void device_test_kernels(struct device *device, device_fault *report_fault, void *context);

/*
 * 0 once the kernel can be launched, or -EAGAIN if that is not so within `timeout` ns. Awaited
 * kernels are compiled before the others.
 */
int device_await_kernel(struct device *device, const struct kernel *kernel, uint64_t timeout);

/* Whether every card runs it, and none leaves it to the host. */
bool device_runs_kernel(const struct device *device, const struct kernel *kernel);

/* The largest work-group that an awaited kernel can have: at least that of its samples. */
size_t device_group_limit(const struct device *device, const struct kernel *kernel);

/* Where a launch runs, and the slabs that it can reach. All zeros is none, on the first card. */
struct slab_set {
    uint32_t card;
    uint32_t count;
    uint32_t slabs[LAUNCH_SLABS];
};

/*
 * Adds the slab of `address` and returns its place in the set, or -1 if the set is full or
 * is for another card.
 * `*offset` receives the address within the slab. No chunk straddles two slabs. Scratch counts as
 * one.
 */
int device_locate(const struct device *device, struct slab_set *set, uint64_t address,
                  uint32_t *offset);

/* The bytes from `address` to the end of its slab. */
uint64_t device_slab_rest(const struct device *device, uint64_t address);

/* A scratch address as kernels know it. */
uint32_t device_scratch_offset(const struct device *device, uint64_t address);

struct device_launch {
    const struct kernel *kernel;
    const struct slab_set *slabs;
    const void *params;
    size_t params_bytes;
    size_t groups;
    size_t group_size;
    size_t local_bytes;
    const struct device_wait *needs; /* NULL, or another wait whose operations it builds on */
};

/* It does not run if the driver has refused an earlier operation of `wait` or of `needs`. */
void device_launch(struct device *device, const struct device_launch *launch,
                   struct device_wait *wait);

/* Figures */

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
