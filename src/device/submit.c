/*
 * Turns queued operations into as few OpenCL commands as it can, since a command costs microseconds
 * whatever its size. Operations on adjacent ranges become one transfer. Scattered small writes
 * become a *scatter*: one transfer to scratch, and one launch of kernel_move that puts each piece
 * in its place. Scattered small reads become a *gather*, which is the reverse.
 */
#include <errno.h>

#include "base/trace.h"
#include "device/internal.h"

/* From this many separate transfers on, a kernel and one transfer are quicker. */
#define MOVE_WORTHWHILE 4

static bool enqueue_write(struct card *card, uint64_t address, const void *host, size_t length,
                          cl_event *event)
{
    size_t offset;
    cl_mem buffer = memory_buffer(card, address, &offset);
    byte_counter_add(&card->bytes_to_device, length);
    return cl_check(card,
                    clEnqueueWriteBuffer(card->commands, buffer, CL_FALSE, offset, length, host, 0,
                                         NULL, event),
                    "clEnqueueWriteBuffer");
}

static bool enqueue_read(struct card *card, uint64_t address, void *host, size_t length,
                         cl_event *event)
{
    size_t offset;
    cl_mem buffer = memory_buffer(card, address, &offset);
    byte_counter_add(&card->bytes_from_device, length);
    return cl_check(
        card,
        clEnqueueReadBuffer(card->commands, buffer, CL_FALSE, offset, length, host, 0, NULL, event),
        "clEnqueueReadBuffer");
}

static bool enqueue_zero(struct card *card, uint64_t address, size_t length, cl_event *event)
{
    static const cl_uchar zero = 0;
    size_t offset;
    cl_mem buffer = memory_buffer(card, address, &offset);
    return cl_check(card,
                    clEnqueueFillBuffer(card->commands, buffer, &zero, sizeof zero, offset, length,
                                        0, NULL, event),
                    "clEnqueueFillBuffer");
}

static bool enqueue_copy(struct card *card, uint64_t address, uint64_t source, size_t length,
                         cl_event *event)
{
    size_t to_offset, from_offset;
    cl_mem to = memory_buffer(card, address, &to_offset);
    cl_mem from = memory_buffer(card, source, &from_offset);
    return cl_check(card,
                    clEnqueueCopyBuffer(card->commands, from, to, from_offset, to_offset, length, 0,
                                        NULL, event),
                    "clEnqueueCopyBuffer");
}

/* Whether `next` carries on where the `length` bytes that start with `first` end. */
static bool continues(const struct card *card, const struct op *first, uint64_t length,
                      const struct op *next)
{
    uint64_t total = length + next->length;
    if (next->kind != first->kind || first->kind >= OP_LAUNCH ||
        next->address != first->address + length || total > memory_span(card, first->address))
        return false;
    if (first->kind == OP_COPY)
        return next->source == first->source + length &&
               total <= memory_span(card, first->source) &&
               !ranges_overlap(first->address, total, first->source, total);
    return first->kind == OP_ZERO ||
           (next->host == first->host + length && !next->merge_end == !first->merge_end);
}

/*
 * Submits one command for the first operation and all that continue it. Returns how many those are.
 */
static uint32_t submit_run(struct card *card, uint64_t first, uint64_t end)
{
    struct op *op = queue_op(card, first);
    uint64_t length = op->length;
    uint32_t count = 1;
    while (first + count < end && continues(card, op, length, queue_op(card, first + count)))
        length += queue_op(card, first + count++)->length;

    bool accepted = false;
    switch (op->kind) {
    case OP_WRITE:
        trace_count(count > 1 ? TRACE_DEVICE_WRITE_MERGED : TRACE_DEVICE_WRITE, length);
        accepted = enqueue_write(card, op->address, op->host, length, op->events);
        break;
    case OP_READ:
        trace_count(TRACE_DEVICE_READ, length);
        accepted = enqueue_read(card, op->address, op->host, length, op->events);
        break;
    case OP_ZERO:
        trace_count(TRACE_DEVICE_ZERO, length);
        accepted = enqueue_zero(card, op->address, length, op->events);
        break;
    case OP_COPY:
        trace_count(TRACE_DEVICE_COPY, length);
        accepted = enqueue_copy(card, op->address, op->source, length, op->events);
        break;
    case OP_LAUNCH:
        accepted = launch_enqueue(card, op->launch, op->events);
        break;
    case OP_ACQUIRE:
    case OP_RELEASE:
        accepted = foreign_enqueue(card, op, op->events);
        break;
    case OP_DECOMPRESS: /* see submit_decompress() */
        break;
    }
    op->refused = !accepted;
    return op->batch_ops = count;
}

/* A launch of kernel_move that is being planned: a scatter, a gather or a set of copies. */
struct move {
    struct move_params params;
    struct slab_set slabs;
    uint32_t count;
    uint32_t runs;      /* commands that the same operations would take without the kernel */
    const char *source; /* a scatter's bytes in the merge ring */
    uint32_t bytes;     /* of scratch */
};

static bool can_move(const struct op *op, bool to_slabs)
{
    if (op->address >= SCRATCH_ADDRESS)
        return false;
    if (to_slabs)
        return op->merge_end || (op->kind == OP_ZERO && op->length <= CHUNK_BYTES);
    return op->kind == OP_READ && op->length <= SMALL_READ_BYTES;
}

/* The pieces of one launch are written in no particular order, so they must not overlap. */
static bool overlaps_earlier(struct card *card, uint64_t first, uint64_t position)
{
    const struct op *op = queue_op(card, position);
    for (; first < position; first++) {
        const struct op *earlier = queue_op(card, first);
        if (ranges_overlap(op->address, op->length, earlier->address, earlier->length))
            return true;
    }
    return false;
}

static bool add_piece(struct card *card, struct move *move, const struct op *op)
{
    struct move_piece piece = {.scratch = MOVE_ZEROS};
    if (op->kind != OP_ZERO) {
        const char *source = move->source ? move->source : op->host - op->address % 16;
        /* A write from after the merge ring wrapped gives a huge offset, and so ends the batch. */
        uint64_t at =
            op->kind == OP_READ ? round_up(move->bytes, 16) : (uint64_t)(op->host - source);
        if (at > MOVE_BYTES - op->length)
            return false;
        piece.scratch = (uint32_t)at;
        move->source = source;
    }
    int slab = memory_locate(card, &move->slabs, op->address, &piece.offset);
    if (slab < 0)
        return false;
    piece.slab_length = (uint32_t)slab << 24 | op->length;
    if (op->kind != OP_ZERO)
        move->bytes = piece.scratch + op->length;
    move->params.pieces[move->count++] = piece;
    return true;
}

static void plan_move(struct card *card, struct move *move, uint64_t first, uint64_t end)
{
    bool to_slabs = queue_op(card, first)->kind != OP_READ;
    move->params.to_slabs = to_slabs;
    const struct op *before = NULL;
    for (uint64_t position = first; position < min_u64(end, first + MOVE_PIECES); position++) {
        const struct op *op = queue_op(card, position);
        if (!can_move(op, to_slabs) || (to_slabs && overlaps_earlier(card, first, position)) ||
            !add_piece(card, move, op))
            break;
        move->runs += !before || !continues(card, before, before->length, op);
        before = op;
    }
}

static bool launch_move(struct card *card, const struct move *move, cl_event *event)
{
    struct device_launch launch = {
        .kernel = &kernel_move,
        .slabs = &move->slabs,
        .params = &move->params,
        .params_bytes = sizeof move->params,
        .groups = move->count,
        .group_size = min_u64(MOVE_GROUP_SIZE, kernel_slot_of(card, &kernel_move)->group_limit),
    };
    return launch_enqueue(card, &launch, event);
}

static uint32_t submit_scatter(struct card *card, const struct move *move, uint64_t first)
{
    struct op *op = queue_op(card, first);
    trace_count(TRACE_DEVICE_SCATTER, move->bytes);
    op->refused = (move->bytes && !enqueue_write(card, SCRATCH_ADDRESS, move->source, move->bytes,
                                                 &op->events[0])) ||
                  !launch_move(card, move, &op->events[1]);
    return op->batch_ops = move->count;
}

/*
 * Returns a free gather slot, which is MOVE_BYTES of pinned memory, or NULL. The caller reserves it
 * by setting `**until` to the queue position after its last user.
 */
static void *free_slot(struct queue *queue, uint64_t **until)
{
    for (size_t slot = 0; slot < GATHER_SLOTS; slot++) {
        *until = &queue->gather_busy_until[slot];
        if (**until <= queue->completed)
            return queue->gather_slots + slot * MOVE_BYTES;
    }
    return NULL;
}

/*
 * Whether the reads' host buffers are laid out exactly as their bytes will be in scratch, with no
 * gap. Then the gather can transfer straight into them.
 */
static bool can_gather_in_place(struct card *card, const struct move *move, uint64_t first)
{
    const char *start = queue_op(card, first)->host;
    for (uint32_t i = 0, at = 0; i < move->count; at += queue_op(card, first + i++)->length)
        if (move->params.pieces[i].scratch != at || queue_op(card, first + i)->host != start + at)
            return false;
    return true;
}

/*
 * Directs the gather to a slot, from which each read's bytes are copied when it completes. Returns
 * NULL if no slot is free.
 */
static char *gather_into_slot(struct card *card, const struct move *move, uint64_t first)
{
    uint64_t *until;
    char *destination = free_slot(&card->queue, &until);
    if (!destination)
        return NULL;
    *until = first + move->count;
    for (uint32_t i = 0; i < move->count; i++)
        queue_op(card, first + i)->gathered = destination + move->params.pieces[i].scratch;
    return destination;
}

static uint32_t submit_gather(struct card *card, const struct move *move, uint64_t first)
{
    char *destination = can_gather_in_place(card, move, first)
                            ? queue_op(card, first)->host
                            : gather_into_slot(card, move, first);
    if (!destination)
        return 0;
    struct op *op = queue_op(card, first);
    trace_count(TRACE_DEVICE_GATHER, move->bytes);
    op->refused = !launch_move(card, move, &op->events[0]) ||
                  !enqueue_read(card, SCRATCH_ADDRESS, destination, move->bytes, &op->events[1]);
    return op->batch_ops = move->count;
}

/* Copies between the slabs and scratch need no transfer: just the kernel. */
static void plan_copies(struct card *card, struct move *move, uint64_t first, uint64_t end)
{
    bool to_slabs = queue_op(card, first)->address < SCRATCH_ADDRESS;
    move->params.to_slabs = to_slabs;
    for (uint64_t position = first; position < min_u64(end, first + MOVE_PIECES); position++) {
        const struct op *op = queue_op(card, position);
        uint64_t place = to_slabs ? op->address : op->source;
        uint64_t scratch = to_slabs ? op->source : op->address;
        if (op->kind != OP_COPY || op->length > CHUNK_BYTES || place >= SCRATCH_ADDRESS ||
            scratch < SCRATCH_ADDRESS || foreign_slot(scratch) ||
            overlaps_earlier(card, first, position))
            break;
        struct move_piece *piece = &move->params.pieces[move->count];
        int slab = memory_locate(card, &move->slabs, place, &piece->offset);
        if (slab < 0)
            break;
        piece->scratch = (uint32_t)address_offset(scratch);
        piece->slab_length = (uint32_t)slab << 24 | op->length;
        move->bytes += op->length;
        move->runs = ++move->count;
    }
}

static uint32_t submit_copies(struct card *card, const struct move *move, uint64_t first)
{
    struct op *op = queue_op(card, first);
    trace_count(TRACE_DEVICE_COPY, move->bytes);
    op->refused = !launch_move(card, move, op->events);
    return op->batch_ops = move->count;
}

static bool add_task(struct card *card, struct slab_set *slabs, const struct op *op,
                     struct decompress_task *task)
{
    struct device_blob blob = op->blob;
    *task = (struct decompress_task){.head_bytes = blob.head_bytes,
                                     .tail_bytes = blob.tail_bytes,
                                     .length = op->length,
                                     .failed = 1};
    int to = memory_locate(card, slabs, op->address, &task->to);
    int head = memory_locate(card, slabs, blob.head, &task->head);
    int tail = blob.tail_bytes ? memory_locate(card, slabs, blob.tail, &task->tail) : head;
    task->slabs = (uint32_t)head | (uint32_t)tail << 8 | (uint32_t)to << 16;
    return to >= 0 && head >= 0 && tail >= 0;
}

/*
 * Submits a batch of decompressions as one launch. The table of tasks goes to the device, and is
 * read back to learn which failed. Destinations within a launch must not overlap, so the batch
 * takes only ascending ones. They may wrap around once, as in a ring buffer, while they stay below
 * the first.
 */
static uint32_t submit_decompress(struct card *card, uint64_t first, uint64_t end)
{
    uint64_t *until, bytes = 0, free_from = 0, free_to = UINT64_MAX;
    struct decompress_task *tasks = free_slot(&card->queue, &until);
    if (!tasks)
        return 0;
    struct slab_set slabs = {.card = card->index};
    uint32_t count = 0;
    for (; count < min_u64(end - first, DECOMPRESS_TASKS); count++) {
        struct op *op = queue_op(card, first + count);
        if (op->address < free_from && free_to == UINT64_MAX) {
            free_from = 0;
            free_to = queue_op(card, first)->address;
        }
        if (op->kind != OP_DECOMPRESS || op->address < free_from ||
            op->address + op->length > free_to || !add_task(card, &slabs, op, &tasks[count]))
            break;
        op->task = &tasks[count];
        free_from = op->address + op->length;
        bytes += op->length;
    }
    *until = first + count;

    struct decompress_params params = {.task_count = count};
    struct device_launch launch = {
        &kernel_lz4_decompress, &slabs,          &params,
        sizeof params,          .groups = count, .group_size = LZ4_GROUP_SIZE};
    struct op *op = queue_op(card, first);
    size_t table = count * sizeof *tasks;
    trace_count(TRACE_DEVICE_DECOMPRESS, bytes);
    op->refused = !enqueue_write(card, SCRATCH_ADDRESS, tasks, table, &op->events[0]) ||
                  !launch_enqueue(card, &launch, &op->events[1]) ||
                  !enqueue_read(card, SCRATCH_ADDRESS, tasks, table, &op->events[2]);
    return op->batch_ops = count;
}

static uint32_t submit_next(struct card *card, uint64_t first, uint64_t end)
{
    enum op_kind kind = queue_op(card, first)->kind;
    if (kind == OP_DECOMPRESS)
        return submit_decompress(card, first, end);
    if (kernel_slot_of(card, &kernel_move)->state == KERNEL_UNTESTED)
        kernels_retry(&card->kernels, kernel_slot_of(card, &kernel_move));
    if (end - first < MOVE_WORTHWHILE || kernel_slot_of(card, &kernel_move)->state != KERNEL_READY)
        return submit_run(card, first, end);
    struct move move = {.slabs.card = card->index};
    (kind == OP_COPY ? plan_copies : plan_move)(card, &move, first, end);
    if (move.runs < MOVE_WORTHWHILE)
        return submit_run(card, first, end);
    if (kind == OP_COPY)
        return submit_copies(card, &move, first);
    return (move.params.to_slabs ? submit_scatter : submit_gather)(card, &move, first);
}

static bool has_failed(const struct device_wait *wait)
{
    return wait && wait->status;
}

/*
 * A kernel whose input table did not reach the device could write anywhere. So when the driver
 * refuses a command, the failure is recorded in its operations' waits at once, and later launches
 * that use those waits are skipped. A lost card gets no command at all.
 */
uint32_t submit_batch(struct card *card, uint64_t first, uint64_t end)
{
    struct op *op = queue_op(card, first);
    if (!commands_renew_after_failure(card))
        return 0;
    if (card->poison.everything ||
        (op->kind == OP_LAUNCH && (has_failed(op->wait) || has_failed(op->launch->needs)))) {
        op->refused = true;
        return op->batch_ops = 1;
    }
    uint32_t count = submit_next(card, first, end);
    for (uint32_t i = 0; op->refused && i < count; i++)
        if (queue_op(card, first + i)->wait)
            queue_op(card, first + i)->wait->status = -EIO;
    return count;
}
