/* What the files of this layer share. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "kernels/builtin.h"

#include "base/buf.h"
#include "base/byte_counter.h"
#include "base/sync.h"
#include "device/foreign.h"
#include "device/poison.h"

#define VENDOR_AMD 0x1002
#define VENDOR_NVIDIA 0x10de

#define QUEUE_OPS 4096
#define SMALL_WRITE_BYTES (32 * KIB) /* up to this, copying beats a transfer of its own */
#define SMALL_READ_BYTES (16 * KIB)
#define MERGE_RING_BYTES (4 * MIB)
#define MOVE_BYTES (512 * KIB)  /* of one scatter or gather; the start of scratch is kept for it */
#define ZEROS_BYTES (512 * KIB) /* of scratch after that, which are never written */
#define GATHER_SLOTS 4
#define DECOMPRESS_TASKS 1024 /* of one launch */

enum op_kind {
    OP_WRITE,
    OP_READ,
    OP_ZERO,
    OP_COPY,
    OP_DECOMPRESS,
    OP_LAUNCH,
    OP_ACQUIRE, /* of foreign memory */
    OP_RELEASE,
};

/* One queued operation. Its ranges lie within one slab each. */
struct op {
    enum op_kind kind;
    uint32_t length;
    uint64_t address;
    uint64_t source;    /* OP_COPY */
    char *host;         /* OP_WRITE, OP_READ */
    uint64_t merge_end; /* not 0 if `host` is in the merge ring: its position after this write */
    struct staging *holder;
    const struct device_launch *launch;
    struct device_blob blob; /* OP_DECOMPRESS */
    struct device_wait *wait;
    bool poisons; /* OP_ZERO: stands for a copy that failed, and so poisons */

    /* Set on submission. Neighbours that share commands are a batch, which the first describes. */
    const char *gathered; /* where a read's bytes arrive, if not at `host` */
    const struct decompress_task *task;
    uint32_t batch_ops;
    bool refused; /* the driver did not accept a command */
    cl_event events[3];
};

/*
 * A ring of operations: complete before `completed`, with the driver before `submitted`, and
 * waiting before `appended`. Any thread appends. One thread at a time, "the driver", makes all
 * OpenCL calls, for everybody: that is what combines concurrent requests.
 */
struct queue {
    pthread_mutex_t append_lock;
    uint64_t merge_head; /* append_lock */
    _Atomic uint64_t appended;
    _Atomic uint64_t urgent; /* operations before this should not wait for company */

    _Alignas(64) atomic_bool has_submitter;
    _Atomic uint64_t submitted;
    _Atomic uint64_t completed;
    _Atomic uint64_t merge_tail;
    struct eventcount progress; /* `completed` grew, or the driver left */

    _Alignas(64) char *merge_ring;
    char *gather_slots;                       /* also for the tasks of an decompression */
    uint64_t gather_busy_until[GATHER_SLOTS]; /* the driver */
    struct op ops[QUEUE_OPS];
};

enum kernel_state {
    KERNEL_PENDING,
    KERNEL_READY,
    KERNEL_UNTESTED, /* it runs on the host for now */
    KERNEL_UNFIT,    /* it does so for good */
};

/* One kernel's state on one card. */
struct kernel_slot {
    const struct kernel *kernel;
    _Atomic enum kernel_state state; /* changes under the lock; publishes the last two fields */
    bool wanted;                     /* under the lock, as are the next two */
    uint64_t pause, retry_at;
    cl_kernel handle;
    size_t group_limit;
};

struct kernels {
    pthread_mutex_t lock;
    pthread_cond_t changed; /* a state, a wish or `stop` */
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
    cl_mem buffer;          /* also its slab, if it has only one */
    uint64_t offset, bytes; /* without its guards */
};

/* See guard.h. */
struct guards {
    pthread_mutex_t lock;    /* held while they are read, so that no buffer goes meanwhile */
    struct guard *list;      /* lock */
    size_t count;            /* lock */
    _Atomic uint64_t alarms; /* counts the failures that call for an inspection */
    _Atomic uint64_t alarms_seen, slept; /* that, and clock_slept(), before the last inspection */
    uint64_t next_pattern;
};

typedef cl_int external_call(cl_command_queue commands, cl_uint count, const cl_mem *buffers,
                             cl_uint wait_count, const cl_event *waits, cl_event *event);

/* `create` is NULL if the driver cannot import memory. */
struct importer {
    cl_mem (*create)(cl_context context, const cl_ulong *properties, cl_mem_flags flags,
                     size_t bytes, void *host, cl_int *status);
    external_call *acquire, *release;
    uint8_t uuid[16];
};

/* One OpenCL device. */
struct card {
    struct queue queue;
    unsigned index;
    struct device_info info;
    cl_device_id id;
    cl_context context;
    cl_command_queue commands;  /* the driver's */
    uint64_t errors_at_renewal; /* likewise */
    pthread_mutex_t side_lock;
    cl_command_queue side;

    /* Fixed once committed. */
    unsigned slab_shift;
    size_t slab_limit;
    cl_mem scratch;
    uint64_t scratch_bytes;
    bool elastic;

    cl_mem *slabs; /* by offset; NULL where there is none. One changes only while it is unused */
    struct buf arenas; /* of struct arena */
    _Atomic uint64_t capacity;
    _Atomic uint32_t arena_count, slab_count;

    struct buf pinned; /* of struct pinned; grows only during start-up */
    struct importer importer;
    _Atomic(cl_mem) foreign[DEVICE_FOREIGN_SLOTS + 1]; /* from 1 on */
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
    char *between_cards; /* STAGING_BYTES, for copies between cards */
};

/* Scratch lies far above any volume. Foreign memory is like it, but its address has a slot too. */
#define SCRATCH_ADDRESS ((uint64_t)1 << 62)
#define SCRATCH_SLAB UINT32_MAX /* in a slab_set */

#define FOREIGN_SHIFT 51

/* 0 for memory of our own. */
static inline unsigned foreign_slot(uint64_t address)
{
    return (unsigned)((address & ~SCRATCH_ADDRESS) >> FOREIGN_SHIFT);
}

static inline struct card *card_at(const struct device *device, uint64_t address)
{
    return device->cards[device_card_of(address)];
}

/* Within its card's arenas, or its scratch. */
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

/* Waits for the event, and releases it. */
cl_int commands_await(struct card *card, cl_event event);

/*
 * For the driver, before each batch. Returns false if earlier ones must complete first: they may
 * fail too, and a launch that builds on them must know.
 */
bool commands_renew_after_failure(struct card *card);

/*
 * Around commands that any thread waits for at once, and that keep no order with the operations.
 * The second takes their status, and returns it.
 */
cl_command_queue side_queue_lock(struct card *card);
cl_int side_queue_unlock(struct card *card, cl_int status);

/* discover.c */

int discover_devices(struct device_info *list, cl_device_id *ids, struct error *error);

/* foreign.c */

void foreign_init(struct card *card);
bool foreign_enqueue(struct card *card, const struct op *op, cl_event *event);

/* free_memory.c */

/* Returns false if the driver does not say. `again` if it will be asked often. */
bool free_memory(cl_device_id id, const struct device_info *info, bool again, uint64_t *bytes);

/* Whether a card that is full may take an allocation all the same, and keep it in host RAM. */
static inline bool may_overcommit(const struct device_info *info)
{
    return info->discrete && info->vendor != VENDOR_NVIDIA;
}

/* host_ram.c */

/* memory_add_arena(), with a warning if the card itself has not given that much. */
cl_int host_ram_watch_arena(struct card *card, uint64_t bytes);

/* memory.c */

/* Sets up the table of slabs, and scratch. */
cl_int memory_init(struct card *card, struct device_sizing sizing);

/* On failure it may leave an arena that is not counted. */
cl_int memory_add_arena(struct card *card, uint64_t bytes);

/* The most that one arena may have. */
uint64_t memory_arena_limit(const struct card *card);
void memory_release_arena(struct card *card, size_t index);

/* All from that place in the list on. */
void memory_release_arenas(struct card *card, size_t first);

cl_mem memory_buffer(const struct card *card, uint64_t address, size_t *offset);

/* Bytes from `address` to the end of its buffer. */
uint64_t memory_span(const struct card *card, uint64_t address);
int memory_locate(const struct card *card, struct slab_set *set, uint64_t address,
                  uint32_t *offset);
void memory_release(struct card *card);

/* pinned.c */

/* Page-aligned; NULL on failure. It lasts until pinned_release(). */
void *pinned_create(struct card *card, size_t bytes);
void pinned_release(struct card *card);

/* Releases any buffer, after ending its mapping if that is not NULL. */
void pinned_unmap(struct card *card, cl_mem buffer, void *mapped);

/* queue.c */

int queue_init(struct card *card);

static inline struct op *queue_op(struct card *card, uint64_t position)
{
    return &card->queue.ops[position % QUEUE_OPS];
}

/* With `small`, those bytes are copied to the merge ring. */
void queue_append(struct card *card, struct op op, const void *small);

/* Until the operations before `ticket` are complete. */
void queue_wait(struct card *card, uint64_t ticket);
void queue_kick(struct card *card);
void queue_flush(struct card *card);

static inline bool blob_poisoned(struct card *card, struct device_blob blob)
{
    return poison_touches(&card->poison, blob.head, blob.head_bytes) ||
           (blob.tail_bytes && poison_touches(&card->poison, blob.tail, blob.tail_bytes));
}

/* submit.c, for the driver alone */

/*
 * Submits one batch, from `first` and before `end`, and returns its length; or 0 if an earlier
 * batch must complete first.
 */
uint32_t submit_batch(struct card *card, uint64_t first, uint64_t end);

/* kernels.c */

void kernels_init(struct kernels *kernels);
void kernels_release(struct card *card);

/* Has the kernel tested again, if that could not be done and has not been tried for a while. */
void kernels_retry(struct kernels *kernels, struct kernel_slot *kernel);

/* The kernel must have been added to the device. */
struct kernel_slot *kernel_slot_of(struct card *card, const struct kernel *kernel);

/* launch.c */

/* For the driver. A launch that runs on the host is over on return, and gives no event. */
bool launch_enqueue(struct card *card, const struct device_launch *launch, cl_event *event);

/* `buffers` are the slabs and then scratch. */
cl_int launch_on_device(cl_command_queue commands, cl_kernel kernel,
                        const cl_mem buffers[LAUNCH_SLABS + 1], const struct device_launch *launch,
                        cl_event *event);

/* verify.c */

enum kernel_verdict {
    VERDICT_SOUND,
    VERDICT_UNTESTED, /* for a cause that may pass */
    VERDICT_UNFIT,
};

/* `cause` gets a clause that follows the kernel's name. */
enum kernel_verdict verify_kernel(struct card *card, const struct kernel *description,
                                  cl_kernel kernel, size_t group_limit, struct error *cause);
