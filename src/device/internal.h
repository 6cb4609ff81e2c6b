/* What the files of the device layer share. device.h defines card, arena, slab and scratch. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "kernels/builtin.h"

#include "base/buf.h"
#include "base/byte_counter.h"
#include "base/sync.h"
#include "device/export.h"
#include "device/foreign.h"
#include "device/poison.h"

#define VENDOR_AMD 0x1002
#define VENDOR_NVIDIA 0x10de

#define QUEUE_OPS 4096

/*
 * A write up to this size is copied to the merge ring, which is quicker than a transfer of its own.
 */
#define SMALL_WRITE_BYTES (32 * KIB)

#define SMALL_READ_BYTES (16 * KIB) /* a read up to this size may be part of a gather */
#define MERGE_RING_BYTES (4 * MIB)

/*
 * Scratch starts with MOVE_BYTES for one scatter or gather (see submit.c). Then come ZEROS_BYTES
 * that always hold zeros.
 */
#define MOVE_BYTES (512 * KIB)
#define ZEROS_BYTES (512 * KIB)
#define LEAST_SCRATCH_BYTES (MOVE_BYTES + ZEROS_BYTES)
#define GATHER_SLOTS 4
#define DECOMPRESS_TASKS 1024 /* the most blobs in one launch */

enum op_kind {
    OP_WRITE,
    OP_READ,
    OP_ZERO,
    OP_COPY,
    OP_DECOMPRESS,
    OP_LAUNCH,
    OP_ACQUIRE, /* takes imported memory for OpenCL's use */
    OP_RELEASE, /* hands it back */
};

/* One queued operation. Its ranges lie within one slab each. */
struct op {
    enum op_kind kind;
    uint32_t length;
    uint64_t address;
    uint64_t source; /* for OP_COPY */
    char *host;      /* for OP_WRITE and OP_READ */
    /* If `host` is in the merge ring, the ring's position after this write; otherwise 0. */
    uint64_t merge_end;
    struct staging *holder;
    const struct device_launch *launch;
    struct device_blob blob; /* for OP_DECOMPRESS */
    struct device_wait *wait;
    /* An OP_ZERO with this set stands in for a copy that failed, and poisons its range. */
    bool poisons;

    /*
     * The rest is set on submission. Consecutive operations that share OpenCL commands form a
     * *batch*. Only the batch's first operation has `batch_ops`, `refused` and `events`.
     */
    const char *gathered; /* where a read's bytes arrive, if not at `host` */
    const struct decompress_task *task;
    uint32_t batch_ops;
    bool refused; /* the driver did not accept a command */
    cl_event events[3];
};

/*
 * A ring of operations. Positions only grow: operations before `completed` are done, those before
 * `submitted` have been passed to the driver, and those before `appended` are waiting for that.
 *
 * Any thread may append. A thread that needs a result becomes the *submitter*, unless there is one
 * already, and makes the OpenCL calls for everybody. That is what combines concurrent requests into
 * few commands.
 *
 * Small writes are copied to the *merge ring*, a pinned buffer, so that several can go to the
 * device in one transfer.
 */
struct queue {
    pthread_mutex_t append_lock;
    uint64_t merge_head; /* where the merge ring's free part starts; under append_lock */
    _Atomic uint64_t appended;
    _Atomic uint64_t urgent; /* operations before this must not be held back for merging */

    _Alignas(64) atomic_bool has_submitter;
    _Atomic uint64_t submitted;
    _Atomic uint64_t completed;
    _Atomic uint64_t merge_tail; /* where the merge ring's used part starts */
    struct eventcount progress;  /* signalled when `completed` grows or the submitter leaves */

    _Alignas(64) char *merge_ring;
    /*
     * Pinned buffers of MOVE_BYTES each, for gathered reads and for tables of decompression tasks.
     */
    char *gather_slots;
    uint64_t gather_busy_until[GATHER_SLOTS]; /* queue positions; for the submitter only */
    struct op ops[QUEUE_OPS];
};

enum kernel_state {
    KERNEL_PENDING,  /* not compiled and tested yet */
    KERNEL_READY,    /* runs on the device */
    KERNEL_UNTESTED, /* runs on the host until its test can be tried again */
    KERNEL_UNFIT,    /* runs on the host for good */
};

/* One kernel's state on one card. */
struct kernel_slot {
    const struct kernel *kernel;
    /* Changes under kernels.lock. Storing KERNEL_READY publishes `handle` and `group_limit`. */
    _Atomic enum kernel_state state;
    bool wanted;              /* to be compiled next; under kernels.lock */
    uint64_t pause, retry_at; /* the back-off between tests; under kernels.lock */
    cl_kernel handle;
    size_t group_limit;
};

struct kernels {
    pthread_mutex_t lock;
    pthread_cond_t changed; /* signalled when a slot's `state` or `wanted`, or `stop`, changes */
    pthread_t thread;
    bool started;
    atomic_bool stop; /* changes under the lock */
    device_fault *report;
    void *context;
    size_t count;
    struct kernel_slot list[DEVICE_MAX_KERNELS];
};

struct pinned {
    cl_mem buffer; /* NULL for ordinary pages */
    void *memory;
    size_t bytes;
};

struct arena {
    cl_mem buffer;          /* also serves as the slab, if the arena has only one */
    uint64_t offset, bytes; /* in the card's address space, which leaves out the guards */
};

/* See guard.h. */
struct guards {
    pthread_mutex_t lock; /* held while guards are read, so that no buffer is released meanwhile */
    struct guard *list;   /* under the lock */
    size_t count;         /* under the lock */
    _Atomic uint64_t alarms; /* counts the failures that call for an inspection */
    /* The values of `alarms` and of clock_slept() just before the last inspection. */
    _Atomic uint64_t alarms_seen, slept;
    uint64_t next_pattern;
};

typedef cl_int external_call(cl_command_queue commands, cl_uint count, const cl_mem *buffers,
                             cl_uint wait_count, const cl_event *waits, cl_event *event);

/* The OpenCL calls for importing GPU memory. `create` is NULL if the driver lacks them. */
struct importer {
    cl_mem (*create)(cl_context context, const cl_ulong *properties, cl_mem_flags flags,
                     size_t bytes, void *host, cl_int *status);
    external_call *acquire, *release;
    uint8_t uuid[DEVICE_UUID_BYTES];
};

struct export_piece {
    uint64_t handle; /* CUDA's */
    cl_mem buffer;
};

/* One OpenCL device. */
struct card {
    struct queue queue;
    unsigned index;
    struct device_info info;
    cl_device_id id;
    cl_context context;
    cl_command_queue commands;  /* for queued operations; only the submitter uses it */
    uint64_t errors_at_renewal; /* `errors` when `commands` was last replaced; submitter only */
    pthread_mutex_t side_lock;
    cl_command_queue side; /* see side_queue_lock() */

    /* These are fixed by device_commit(). */
    unsigned slab_shift;
    size_t slab_limit;
    uint64_t scratch_bytes;
    bool elastic;

    /* Replaced only while the queue is paused. It may have less than `scratch_bytes`. */
    cl_mem scratch;
    _Atomic uint64_t scratch_held;

    /*
     * Indexed by offset >> slab_shift, and NULL where there is no slab. An entry changes only while
     * no operation uses it.
     */
    cl_mem *slabs;
    struct buf arenas; /* of struct arena */
    _Atomic uint64_t capacity;
    _Atomic uint32_t arena_count, slab_count;

    struct buf pinned; /* of struct pinned; under side_lock */
    struct importer importer;
    _Atomic(cl_mem) foreign[DEVICE_FOREIGN_SLOTS + 1]; /* imported buffers; slot 0 is unused */
    /* By number. An entry, or a piece of one, changes only while no operation uses it. */
    const struct device_export *exports[DEVICE_EXPORTS];
    _Atomic uint64_t export_bytes;
    struct kernels kernels;
    struct poison poison;
    struct guards guards;
    _Atomic uint64_t next_host_ram_warning;

    struct byte_counter bytes_to_device, bytes_from_device;
    _Atomic uint64_t kernel_launches, errors;
};

struct device {
    struct card *cards[DEVICE_MAX_CARDS];
    unsigned count;
    struct device_info info;
    struct device_sizing sizing;
    struct staging_pool staging; /* pinned for the first card */

    pthread_mutex_t between_cards_lock;
    char *between_cards; /* STAGING_BYTES of pinned memory, for copies between cards */
};

/*
 * The layout of an address: the offset is below bit DEVICE_CARD_SHIFT, and the card's number
 * follows. Addresses in scratch also have the bit SCRATCH_ADDRESS, which puts them above all
 * arenas. Addresses in imported GPU memory have that bit too, and their slot in card->foreign from
 * bit FOREIGN_SHIFT on. The slots after those of card->foreign stand for card->exports.
 */
#define SCRATCH_ADDRESS ((uint64_t)1 << 62)
#define SCRATCH_SLAB UINT32_MAX /* stands for scratch in a slab_set */

#define FOREIGN_SHIFT 51

/* Returns 0 for an address that is not in imported memory. */
static inline unsigned foreign_slot(uint64_t address)
{
    return (unsigned)((address & ~SCRATCH_ADDRESS) >> FOREIGN_SHIFT);
}

static inline struct card *card_at(const struct device *device, uint64_t address)
{
    return device->cards[device_card_of(address)];
}

/* The offset of an address within its card's arenas, its scratch, or an imported buffer. */
static inline uint64_t address_offset(uint64_t address)
{
    return address & (((uint64_t)1 << DEVICE_CARD_SHIFT) - 1);
}

/* status.c */

const char *cl_status_name(cl_int status);

/* Counts and logs a failure. Returns whether `status` is a success. */
bool cl_check(struct card *card, cl_int status, const char *call);

/* commands.c */

cl_int commands_open(struct card *card);
void commands_close(struct card *card);

/* Replaces both queues, while the card's own queue is paused. Returns false if that fails. */
bool commands_renew(struct card *card);

/* Waits for the event, and releases it. */
cl_int commands_await(struct card *card, cl_event event);

/*
 * The submitter calls this before each batch, to replace the command queue if any call has failed.
 * Returns false if the batches already submitted must complete first: they may fail too, and a
 * launch that depends on them must know that.
 */
bool commands_renew_after_failure(struct card *card);

/*
 * The *side queue* is a second command queue, for commands that any thread enqueues and waits for
 * at once. They are not ordered with the queued operations. side_queue_unlock() takes the commands'
 * status, replaces the queue if that is a failure, and returns the status.
 */
cl_command_queue side_queue_lock(struct card *card);
cl_int side_queue_unlock(struct card *card, cl_int status);

/* discover.c */

int discover_devices(struct device_info *list, cl_device_id *ids, struct error *error);

/* foreign.c */

void foreign_init(struct card *card);

/* Explains that no card can import memory, and returns -ENOTSUP. */
int foreign_unsupported(const struct device *device, struct error *error);

/*
 * Makes an OpenCL buffer of the CUDA allocation behind `fd`, and takes over the descriptor. Returns
 * NULL on failure, and then leaves the descriptor open.
 */
cl_mem foreign_import_buffer(struct card *card, int fd, uint64_t bytes, struct error *error);

/* Queues an OP_ACQUIRE or OP_RELEASE of the imported buffer at `address`, unless that is 0. */
void foreign_hand_over(struct device *device, enum op_kind kind, uint64_t address,
                       struct device_wait *wait);
bool foreign_enqueue(struct card *card, const struct op *op, cl_event *event);

/* free_memory.c */

/*
 * Asks how many bytes are free on a device, and returns false if its driver does not say. Set
 * `again` if the question will be repeated often.
 */
bool free_memory(cl_device_id id, const struct device_info *info, bool again, uint64_t *bytes);

/* Whether a card that is full may accept an allocation all the same, and keep it in host RAM. */
static inline bool may_overcommit(const struct device_info *info)
{
    return info->discrete && info->vendor != VENDOR_NVIDIA;
}

/* host_ram.c */

/* Calls memory_add_arena(), and warns if the card's memory in use did not grow to match. */
cl_int host_ram_watch_arena(struct card *card, uint64_t bytes);

/* memory.c */

/* Sets up the table of slabs, and scratch. */
cl_int memory_init(struct card *card, struct device_sizing sizing);

/* Replaces scratch by a new buffer of `bytes`, or else keeps it. The queue must be paused. */
cl_int memory_replace_scratch(struct card *card, uint64_t bytes);

/*
 * On failure this may leave a partly built arena at the end of the list, which `arena_count` does
 * not count. memory_release_arenas() removes it.
 */
cl_int memory_add_arena(struct card *card, uint64_t bytes);

/* The largest size that one arena may have. */
uint64_t memory_arena_limit(const struct card *card);
void memory_release_arena(struct card *card, size_t index);

/* Releases all arenas from index `first` on. */
void memory_release_arenas(struct card *card, size_t first);

/* Returns the OpenCL buffer that holds `address`, and the offset within it. */
cl_mem memory_buffer(const struct card *card, uint64_t address, size_t *offset);

/* Bytes from `address` to the end of its buffer. */
uint64_t memory_span(const struct card *card, uint64_t address);

/* Like device_locate(), but does not check the set's card. */
int memory_locate(const struct card *card, struct slab_set *set, uint64_t address,
                  uint32_t *offset);
void memory_release(struct card *card);

/* pinned.c */

/* Returns page-aligned pinned memory, or NULL on failure. It lasts until pinned_release(). */
void *pinned_create(struct card *card, size_t bytes);
void pinned_release(struct card *card);

/* Releases an OpenCL buffer, after unmapping `mapped` unless that is NULL. */
void pinned_unmap(struct card *card, cl_mem buffer, void *mapped);

/* queue.c */

int queue_init(struct card *card);

static inline struct op *queue_op(struct card *card, uint64_t position)
{
    return &card->queue.ops[position % QUEUE_OPS];
}

/*
 * Appends an operation, and waits if the queue is full. If `small` is not NULL, it is the data of a
 * write, and is copied to the merge ring.
 */
void queue_append(struct card *card, struct op op, const void *small);

/* Waits until the operations before position `ticket` are complete. */
void queue_wait(struct card *card, uint64_t ticket);

/*
 * queue_pause() completes all operations, and then keeps later ones from being submitted until
 * queue_resume().
 */
void queue_pause(struct card *card);
void queue_resume(struct card *card);

/* See device_kick() and device_flush(). */
void queue_kick(struct card *card);
void queue_flush(struct card *card);

static inline bool blob_poisoned(struct card *card, struct device_blob blob)
{
    return poison_touches(&card->poison, blob.head, blob.head_bytes) ||
           (blob.tail_bytes && poison_touches(&card->poison, blob.tail, blob.tail_bytes));
}

/* submit.c; only the submitter may call this */

/*
 * Submits one batch of the operations in [first, end), starting at `first`. Returns how many
 * operations it holds, or 0 if an earlier batch must complete first.
 */
uint32_t submit_batch(struct card *card, uint64_t first, uint64_t end);

/* kernels.c */

void kernels_init(struct kernels *kernels);
void kernels_release(struct card *card);

/*
 * If the kernel is KERNEL_UNTESTED and its back-off has passed, asks the compiler thread to test it
 * again.
 */
void kernels_retry(struct kernels *kernels, struct kernel_slot *kernel);

/* The kernel must have been added to the device. */
struct kernel_slot *kernel_slot_of(struct card *card, const struct kernel *kernel);

/* launch.c */

/*
 * For the submitter only. A launch that runs on the host is complete on return, and gives no event.
 */
bool launch_enqueue(struct card *card, const struct device_launch *launch, cl_event *event);

/* `buffers` are the slabs and then scratch. */
cl_int launch_on_device(cl_command_queue commands, cl_kernel kernel,
                        const cl_mem buffers[LAUNCH_SLABS + 1], const struct device_launch *launch,
                        cl_event *event);

/* verify.c */

enum kernel_verdict {
    VERDICT_PASSED,
    VERDICT_UNTESTED, /* the test could not be run, for a reason that may be temporary */
    VERDICT_UNFIT,
};

/*
 * Runs the kernel's known-answer test. Unless it passes, `cause` gets a clause to follow the
 * kernel's name, such as "gave a wrong result in its test".
 */
enum kernel_verdict verify_kernel(struct card *card, const struct kernel *description,
                                  cl_kernel kernel, size_t group_limit, struct error *cause);
