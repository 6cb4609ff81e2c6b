#include "preload/staging.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"

#define MAX_DEVICES 64

/* Each piece costs two switches of the GPU between processes, so a larger buffer is faster. */
#define LARGEST_BYTES (256 * MIB)
#define SMALLEST_BYTES (4 * MIB)

#define IDLE_TIME (500 * MILLISECOND)
#define REFUSAL_TIME (2 * SECOND)

static struct slot {
    pthread_mutex_t lock; /* held for a whole copy; guards the rest */
    struct staging_buffer buffer;
    _Atomic uint64_t bytes; /* of the buffer; may be read with no lock */
    uint64_t last_used;
    bool watched; /* a thread is waiting to free the buffer */
    dev_t refused_volume;
    uint64_t refused_until;
} slots[MAX_DEVICES]; /* glibc's unlocked mutex is all zeros */

static atomic_bool was_used;
static atomic_uint suspensions;
static atomic_bool ended;          /* the process is exiting, or is a child of fork() */
static _Thread_local bool holding; /* this thread holds a slot's lock */

/* The caller holds the slot's lock. Another thread may be capturing a graph meanwhile. */
static void free_buffer(struct slot *slot)
{
    if (!slot->buffer.memory || ended)
        return;
    const struct cuda *cuda = slot->buffer.memory->cuda;
    int mode = CUDA_CAPTURE_RELAXED;
    bool exchanged = !cuda->exchange_capture_mode(&mode);
    vramfs_memory_free(slot->buffer.memory);
    if (exchanged)
        cuda->exchange_capture_mode(&mode);
    slot->buffer = (struct staging_buffer){0};
    slot->bytes = 0;
}

static void *free_when_idle(void *argument)
{
    struct slot *slot = argument;
    for (uint64_t rest = IDLE_TIME; rest;) {
        clock_sleep(rest);
        pthread_mutex_lock(&slot->lock);
        rest = sub_or_zero(slot->last_used + IDLE_TIME, clock_now());
        slot->watched = rest;
        if (!rest)
            free_buffer(slot);
        pthread_mutex_unlock(&slot->lock);
    }
    return NULL;
}

/* The thread must take none of the program's signals. */
static bool start_watching(struct slot *slot)
{
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = !pthread_create(&thread, NULL, free_when_idle, slot);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

/* No thread of ours may be inside the driver while that shuts down. */
static void end_before_driver(void)
{
    if (atomic_exchange(&ended, true) || holding)
        return;
    for (struct slot *slot = slots; slot < slots + MAX_DEVICES; slot++) {
        pthread_mutex_lock(&slot->lock);
        pthread_mutex_unlock(&slot->lock);
    }
}

/* CUDA does not work in the child, and the locks may belong to threads that it lacks. */
static void end_in_child(void)
{
    ended = true;
}

/* This comes after the driver has started, so the handler runs before the driver's own. */
static void install_handlers(void)
{
    if (atexit(end_before_driver) || pthread_atfork(NULL, NULL, end_in_child))
        ended = true;
}

static enum outcome make_buffer(struct slot *slot, int device)
{
    if (suspensions)
        return NO_ROOM;
    was_used = true;
    struct error error;
    int status = -ENOMEM;
    for (uint64_t bytes = LARGEST_BYTES; status == -ENOMEM && bytes >= SMALLEST_BYTES; bytes /= 4)
        status = memory_alloc_without_context(device, bytes, &slot->buffer.memory, &error);
    if (status)
        return status == -ENOMEM ? NO_ROOM : report_failure(&error);
    slot->bytes = slot->buffer.memory->bytes;
    return ON_DEVICE;
}

static void unlock(struct slot *slot)
{
    holding = false;
    pthread_mutex_unlock(&slot->lock);
}

enum outcome staging_acquire(int device, dev_t volume, struct staging_buffer **buffer)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handlers);
    if (ended || holding || device < 0 || device >= MAX_DEVICES)
        return OTHER_TARGET;
    struct slot *slot = &slots[device];
    pthread_mutex_lock(&slot->lock);
    holding = true;
    bool refused = volume == slot->refused_volume && clock_now() < slot->refused_until;
    enum outcome outcome = refused || ended      ? FAILED
                           : slot->buffer.memory ? ON_DEVICE
                                                 : make_buffer(slot, device);
    *buffer = &slot->buffer;
    if (outcome != ON_DEVICE)
        unlock(slot);
    return outcome;
}

void staging_release(int device, dev_t volume, bool refused)
{
    struct slot *slot = &slots[device];
    slot->last_used = clock_now();
    if (refused) {
        slot->refused_volume = volume;
        slot->refused_until = slot->last_used + REFUSAL_TIME;
    }
    if (refused || !(slot->watched = slot->watched || start_watching(slot)))
        free_buffer(slot);
    unlock(slot);
}

/* Even with no buffer now, there may have been one when the program's allocation failed. */
bool staging_suspend(void)
{
    if (!was_used || ended || holding)
        return false;
    suspensions++;
    for (struct slot *slot = slots; slot < slots + MAX_DEVICES; slot++) {
        pthread_mutex_lock(&slot->lock);
        free_buffer(slot);
        pthread_mutex_unlock(&slot->lock);
    }
    return true;
}

void staging_resume(void)
{
    suspensions--;
}

bool staging_was_used(void)
{
    return was_used;
}

uint64_t staging_bytes(int device)
{
    return device >= 0 && device < MAX_DEVICES ? slots[device].bytes : 0;
}
