/* The queue of operations: appending, taking turns as the driver, and completing. */
#include <errno.h>
#include <string.h>

#include "device/internal.h"
#include "util/clock.h"

/* How long a waiter, or the driver, spins. Sleeping and waking cost about as much. */
#define SPIN_TIME (100 * MICROSECOND)

int queue_init(struct device *device)
{
    struct queue *queue = &device->queue;
    sync_mutex_init_brief(&queue->append_lock);
    queue->merge_ring = device_pin(device, MERGE_RING_BYTES + GATHER_SLOTS * MOVE_BYTES);
    if (!queue->merge_ring)
        return -ENOMEM;
    queue->gather_slots = queue->merge_ring + MERGE_RING_BYTES;
    return 0;
}

/* Completing, as the driver */

static void mark(struct device *device, const struct op *op, bool poisoned)
{
    if (poisoned)
        poison_add(&device->poison, op->address, op->length);
    else
        poison_remove(&device->poison, op->address, op->length);
}

static void complete_op(struct device *device, const struct op *op, bool failed)
{
    struct poison *poison = &device->poison;
    if (op->kind == OP_READ) {
        failed = failed || poison_touches(poison, op->address, op->length);
        if (op->gathered)
            memcpy(op->host, op->gathered, op->length);
    } else if (op->kind == OP_UNPACK) {
        bool poisoned = device_blob_poisoned(device, op->blob);
        failed = failed || (op->task->failed && !poisoned);
        if (!op->wait)
            mark(device, op, failed || poisoned);
    } else if (op->kind != OP_LAUNCH && op->address < SCRATCH_ADDRESS) {
        mark(device, op,
             failed || (op->kind == OP_COPY && poison_touches(poison, op->source, op->length)));
    }
    if (failed && op->wait)
        op->wait->status = -EIO;
    if (op->holder)
        staging_put(op->holder);
    if (op->merge_end)
        atomic_store_explicit(&device->queue.merge_tail, op->merge_end, memory_order_release);
}

/* A failed query counts as done, so that the wait which follows reports it. */
static bool batch_is_done(const struct op *first)
{
    cl_event last = NULL;
    for (size_t i = 0; i < ARRAY_LEN(first->events); i++)
        last = first->events[i] ? first->events[i] : last;
    cl_int state;
    return !last ||
           clGetEventInfo(last, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL) ||
           state <= CL_COMPLETE;
}

/* Waits for the oldest batch that is with the driver. */
static void complete_batch(struct device *device)
{
    struct queue *queue = &device->queue;
    uint64_t position = queue->completed;
    struct op *first = queue_op(device, position);
    bool failed = first->refused;
    for (size_t i = 0; i < ARRAY_LEN(first->events); i++) {
        if (!first->events[i])
            continue;
        if (!cl_check(device, clWaitForEvents(1, &first->events[i]), "a device command")) {
            failed = true;
            /* If only the wait failed, the command may still be using its host memory. */
            cl_check(device, clFinish(device->commands), "clFinish");
        }
        cl_check(device, clReleaseEvent(first->events[i]), "clReleaseEvent");
    }
    uint64_t end = position + first->batch_ops;
    for (; position < end; position++)
        complete_op(device, queue_op(device, position), failed);
    queue->completed = end;
    pulse_send(&queue->progress);
}

/* Driving */

static bool try_drive(struct queue *queue)
{
    return !atomic_load(&queue->driving) && !atomic_exchange(&queue->driving, true);
}

static void submit_all(struct device *device)
{
    struct queue *queue = &device->queue;
    uint64_t end = queue->appended;
    if (queue->submitted == end)
        return;
    while (queue->submitted < end) {
        uint32_t count = submit_batch(device, queue->submitted, end);
        if (count)
            queue->submitted += count;
        else
            complete_batch(device);
    }
    /* If this fails, waiting flushes again and reports each command's own fate. */
    cl_check(device, clFlush(device->commands), "clFlush");
}

/* Whoever found the role taken counts on its holder to submit what is urgent. */
static void stop_driving(struct device *device)
{
    struct queue *queue = &device->queue;
    for (;;) {
        queue->driving = false;
        if (queue->urgent <= queue->submitted || !try_drive(queue))
            break;
        submit_all(device);
    }
    pulse_send(&queue->progress);
}

/* A CPU device needs the processor itself. */
static uint64_t spin_deadline(const struct device *device)
{
    return clock_now() + (device->info.gpu ? SPIN_TIME : 0);
}

/* Keeps submitting for others meanwhile, so that the device is not left idle between batches. */
static void drive_until(struct device *device, uint64_t ticket)
{
    struct queue *queue = &device->queue;
    uint64_t spin_until = spin_deadline(device);
    while (queue->completed < ticket) {
        if (queue->submitted < max_u64(ticket, queue->urgent))
            submit_all(device);
        while (queue->completed < ticket &&
               (clock_now() >= spin_until || batch_is_done(queue_op(device, queue->completed))))
            complete_batch(device);
    }
}

static void wait_until(struct device *device, uint64_t ticket)
{
    struct queue *queue = &device->queue;
    uint64_t spin_until = 0;
    for (;;) {
        uint32_t seen = pulse_read(&queue->progress);
        if (queue->completed >= ticket)
            return;
        if (try_drive(queue)) {
            drive_until(device, ticket);
            stop_driving(device);
            return;
        }
        if (!spin_until)
            spin_until = spin_deadline(device);
        if (clock_now() < spin_until)
            sync_relax();
        else
            pulse_wait(&queue->progress, seen);
    }
}

int device_wait(struct device *device, struct device_wait *wait)
{
    wait_until(device, wait->ticket);
    return wait->status;
}

void device_drain(struct device *device)
{
    wait_until(device, device->queue.appended);
}

void device_kick(struct device *device)
{
    struct queue *queue = &device->queue;
    if (queue->urgent <= queue->submitted || !try_drive(queue))
        return;
    submit_all(device);
    /* Takes back staging buffers while they are still in the processor's cache. */
    while (queue->completed < queue->submitted && batch_is_done(queue_op(device, queue->completed)))
        complete_batch(device);
    stop_driving(device);
}

void device_flush(struct device *device)
{
    struct queue *queue = &device->queue;
    pthread_mutex_lock(&queue->append_lock);
    queue->urgent = queue->appended;
    pthread_mutex_unlock(&queue->append_lock);
    device_kick(device);
}

struct staging *device_staging(struct device *device)
{
    struct queue *queue = &device->queue;
    for (;;) {
        uint64_t completed = queue->completed;
        struct staging *staging = staging_try_get(&device->staging);
        if (staging)
            return staging;
        wait_until(device, min_u64(completed + 1, queue->appended));
    }
}

/* Appending */

/* Where the next small write goes: unbroken, and aligned as its address is, for the kernel. */
static uint64_t merge_position(const struct queue *queue, const struct op *op)
{
    uint64_t position = queue->merge_head + (op->address - queue->merge_head) % 16;
    if (position % MERGE_RING_BYTES + op->length > MERGE_RING_BYTES)
        position = round_up(position, MERGE_RING_BYTES) + op->address % 16;
    return position;
}

/* With `small`, those bytes are copied to the merge ring. Returns false if a ring is full. */
static bool try_append(struct device *device, struct op *op, const void *small)
{
    struct queue *queue = &device->queue;
    uint64_t position = queue->appended;
    if (position - queue->completed == QUEUE_OPS)
        return false;
    if (small) {
        uint64_t start = merge_position(queue, op);
        if (start + op->length - queue->merge_tail > MERGE_RING_BYTES)
            return false;
        op->host = memcpy(queue->merge_ring + start % MERGE_RING_BYTES, small, op->length);
        op->merge_end = queue->merge_head = start + op->length;
    }
    *queue_op(device, position) = *op;
    queue->appended = ++position;
    if (op->wait)
        op->wait->ticket = position;
    /* What is unpacked is used by a later operation, and the more in one launch the better. */
    bool patient = small || op->kind == OP_ZERO;
    if (op->kind != OP_UNPACK && (!patient || position - queue->submitted >= MOVE_PIECES))
        queue->urgent = position;
    return true;
}

static void append(struct device *device, struct op op, const void *small)
{
    struct queue *queue = &device->queue;
    if (op.holder)
        staging_hold(op.holder);
    for (;;) {
        uint64_t completed = queue->completed;
        pthread_mutex_lock(&queue->append_lock);
        bool appended = try_append(device, &op, small);
        pthread_mutex_unlock(&queue->append_lock);
        if (appended)
            return;
        wait_until(device, completed + 1);
    }
}

/* Appends `op` over `length` bytes, cut at slab borders. */
static void append_range(struct device *device, struct op op, uint64_t length, const char *small)
{
    while (length) {
        uint64_t part = min_u64(length, memory_span(device, op.address));
        if (op.kind == OP_COPY)
            part = min_u64(part, memory_span(device, op.source));
        if (small)
            part = min_u64(part, SMALL_WRITE_BYTES);
        op.length = (uint32_t)part;
        append(device, op, small);
        op.address += part;
        op.source += part;
        op.host = op.host ? op.host + part : NULL;
        small = small ? small + part : NULL;
        length -= part;
    }
}

void device_write(struct device *device, uint64_t address, const void *data, size_t length,
                  struct staging *holder)
{
    struct op op = {.kind = OP_WRITE, .address = address};
    if (holder && length > SMALL_WRITE_BYTES) {
        op.host = (char *)data;
        op.holder = holder;
    }
    append_range(device, op, length, op.holder ? NULL : data);
}

void device_zero(struct device *device, uint64_t address, uint64_t length)
{
    append_range(device, (struct op){.kind = OP_ZERO, .address = address}, length, NULL);
}

void device_copy(struct device *device, uint64_t address, uint64_t source, uint64_t length)
{
    device_move(device, address, source, length, NULL);
}

void device_move(struct device *device, uint64_t address, uint64_t source, uint64_t length,
                 struct device_wait *wait)
{
    struct op op = {.kind = OP_COPY, .address = address, .source = source, .wait = wait};
    append_range(device, op, length, NULL);
}

void device_unpack(struct device *device, uint64_t address, struct device_blob blob,
                   uint32_t length, struct device_wait *wait)
{
    append(device, (struct op){OP_UNPACK, length, address, .blob = blob, .wait = wait}, NULL);
}

void device_read(struct device *device, uint64_t address, void *data, size_t length,
                 struct device_wait *wait)
{
    struct op op = {.kind = OP_READ, .address = address, .host = data, .wait = wait};
    append_range(device, op, length, NULL);
}

void device_upload(struct device *device, uint64_t address, const void *data, size_t length,
                   struct device_wait *wait)
{
    struct op op = {.kind = OP_WRITE, .address = address, .host = (char *)data, .wait = wait};
    append_range(device, op, length, NULL);
}

void device_launch(struct device *device, const struct device_launch *launch,
                   struct device_wait *wait)
{
    append(device, (struct op){.kind = OP_LAUNCH, .launch = launch, .wait = wait}, NULL);
}
