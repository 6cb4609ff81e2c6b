/*
 * The queue of operations: appending, taking turns as the submitter, and completing. See struct
 * queue.
 */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "device/guard.h"

/*
 * How long a waiter or the submitter spins before it sleeps. Sleeping and waking cost about as
 * much.
 */
#define SPIN_TIME (100 * MICROSECOND)

int queue_init(struct card *card)
{
    struct queue *queue = &card->queue;
    sync_mutex_init_brief(&queue->append_lock);
    queue->merge_ring = pinned_create(card, MERGE_RING_BYTES + GATHER_SLOTS * MOVE_BYTES);
    if (!queue->merge_ring)
        return -ENOMEM;
    queue->gather_slots = queue->merge_ring + MERGE_RING_BYTES;
    return 0;
}

/* Completing; for the submitter only */

static void mark(struct card *card, const struct op *op, bool poisoned)
{
    if (poisoned)
        poison_add(&card->poison, op->address, op->length);
    else
        poison_remove(&card->poison, op->address, op->length);
}

static void complete_op(struct card *card, const struct op *op, bool failed)
{
    struct poison *poison = &card->poison;
    failed = failed || op->poisons;
    if (op->kind == OP_READ) {
        failed = failed || poison_touches(poison, op->address, op->length);
        if (op->gathered)
            memcpy(op->host, op->gathered, op->length);
    } else if (op->kind == OP_DECOMPRESS) {
        bool poisoned = blob_poisoned(card, op->blob);
        failed = failed || (op->task->failed && !poisoned);
        if (!op->wait)
            mark(card, op, failed || poisoned);
    } else if (op->kind == OP_COPY && foreign_slot(op->address)) {
        failed = failed || poison_touches(poison, op->source, op->length);
    } else if (op->kind != OP_LAUNCH && op->address < SCRATCH_ADDRESS) {
        if (op->kind == OP_COPY && !failed)
            poison_copy(poison, op->address, op->source, op->length);
        else
            mark(card, op, failed);
    }
    if (failed && op->wait)
        op->wait->status = -EIO;
    if (op->holder)
        staging_put(op->holder);
    if (op->merge_end)
        atomic_store_explicit(&card->queue.merge_tail, op->merge_end, memory_order_release);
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

/* Waits for the oldest submitted batch, and completes its operations. */
static void complete_batch(struct card *card)
{
    struct queue *queue = &card->queue;
    uint64_t position = queue->completed;
    struct op *first = queue_op(card, position);
    bool failed = first->refused;
    for (size_t i = 0; i < ARRAY_LEN(first->events); i++) {
        if (!first->events[i])
            continue;
        if (!cl_check(card, clWaitForEvents(1, &first->events[i]), "a device command")) {
            failed = true;
            /* If only the wait failed, the command may still be using its host memory. */
            cl_check(card, clFinish(card->commands), "clFinish");
        }
        cl_check(card, clReleaseEvent(first->events[i]), "clReleaseEvent");
    }
    failed = !guards_intact(card) || failed;
    uint64_t end = position + first->batch_ops;
    for (; position < end; position++)
        complete_op(card, queue_op(card, position), failed);
    queue->completed = end;
    eventcount_signal(&queue->progress);
}

/* Acting as the submitter */

static bool try_become_submitter(struct queue *queue)
{
    return !atomic_load(&queue->has_submitter) && !atomic_exchange(&queue->has_submitter, true);
}

static void submit_all(struct card *card)
{
    struct queue *queue = &card->queue;
    uint64_t end = queue->appended;
    if (queue->submitted == end)
        return;
    while (queue->submitted < end) {
        uint32_t count = submit_batch(card, queue->submitted, end);
        if (count)
            queue->submitted += count;
        else
            complete_batch(card);
    }
    /* If this fails, the later wait flushes again and reports each command's own status. */
    cl_check(card, clFlush(card->commands), "clFlush");
}

/*
 * Gives up the role of submitter. A thread that found the role taken relies on its holder to submit
 * whatever is urgent, so that is checked again after each release.
 */
static void stop_submitting(struct card *card)
{
    struct queue *queue = &card->queue;
    for (;;) {
        queue->has_submitter = false;
        if (queue->urgent <= queue->submitted || !try_become_submitter(queue))
            break;
        submit_all(card);
    }
    eventcount_signal(&queue->progress);
}

/* There is no spinning on a CPU device, which needs the processor for the work itself. */
static uint64_t spin_deadline(const struct card *card)
{
    return clock_now() + (card->info.gpu ? SPIN_TIME : 0);
}

/*
 * Completes the operations before `ticket`. Meanwhile it keeps submitting those of other threads,
 * so that the device is not left idle between batches.
 */
static void submit_until(struct card *card, uint64_t ticket)
{
    struct queue *queue = &card->queue;
    uint64_t spin_until = spin_deadline(card);
    while (queue->completed < ticket) {
        if (queue->submitted < max_u64(ticket, queue->urgent))
            submit_all(card);
        while (queue->completed < ticket &&
               (clock_now() >= spin_until || batch_is_done(queue_op(card, queue->completed))))
            complete_batch(card);
    }
}

void queue_wait(struct card *card, uint64_t ticket)
{
    struct queue *queue = &card->queue;
    uint64_t spin_until = 0;
    for (;;) {
        uint32_t seen = eventcount_read(&queue->progress);
        if (queue->completed >= ticket)
            return;
        if (try_become_submitter(queue)) {
            submit_until(card, ticket);
            stop_submitting(card);
            return;
        }
        if (!spin_until)
            spin_until = spin_deadline(card);
        if (clock_now() < spin_until)
            sync_relax();
        else
            eventcount_wait(&queue->progress, seen);
    }
}

void queue_pause(struct card *card)
{
    struct queue *queue = &card->queue;
    for (uint32_t seen; seen = eventcount_read(&queue->progress), !try_become_submitter(queue);)
        eventcount_wait(&queue->progress, seen);
    submit_all(card);
    while (queue->completed < queue->submitted)
        complete_batch(card);
}

void queue_resume(struct card *card)
{
    stop_submitting(card);
}

void queue_kick(struct card *card)
{
    struct queue *queue = &card->queue;
    if (queue->urgent <= queue->submitted || !try_become_submitter(queue))
        return;
    submit_all(card);
    /* Takes back staging buffers while they are still in the processor's cache. */
    while (queue->completed < queue->submitted && batch_is_done(queue_op(card, queue->completed)))
        complete_batch(card);
    stop_submitting(card);
}

void queue_flush(struct card *card)
{
    struct queue *queue = &card->queue;
    pthread_mutex_lock(&queue->append_lock);
    queue->urgent = queue->appended;
    pthread_mutex_unlock(&queue->append_lock);
    queue_kick(card);
}

/* Appending */

/*
 * Where in the merge ring the next small write goes. It must not wrap around the ring's end, and
 * must have the same alignment modulo 16 as its destination, so that the scatter kernel can copy
 * vectors.
 */
static uint64_t merge_position(const struct queue *queue, const struct op *op)
{
    uint64_t position = queue->merge_head + (op->address - queue->merge_head) % 16;
    if (position % MERGE_RING_BYTES + op->length > MERGE_RING_BYTES)
        position = round_up(position, MERGE_RING_BYTES) + op->address % 16;
    return position;
}

/*
 * See queue_append(). Returns false if the queue or the merge ring is full. The caller holds
 * append_lock.
 */
static bool try_append(struct card *card, struct op *op, const void *small)
{
    struct queue *queue = &card->queue;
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
    *queue_op(card, position) = *op;
    queue->appended = ++position;
    if (op->wait)
        op->wait->tickets[card->index] = position;
    /*
     * Small writes and zeroing are held back for merging until there are MOVE_PIECES operations. A
     * decompression is never urgent: a later operation will use its result, and the more blobs in
     * one launch the better.
     */
    bool can_wait = small || op->kind == OP_ZERO;
    if (op->kind != OP_DECOMPRESS && (!can_wait || position - queue->submitted >= MOVE_PIECES))
        queue->urgent = position;
    return true;
}

void queue_append(struct card *card, struct op op, const void *small)
{
    struct queue *queue = &card->queue;
    if (op.holder)
        staging_hold(op.holder);
    for (;;) {
        uint64_t completed = queue->completed;
        pthread_mutex_lock(&queue->append_lock);
        bool appended = try_append(card, &op, small);
        pthread_mutex_unlock(&queue->append_lock);
        if (appended)
            return;
        queue_wait(card, completed + 1);
    }
}
