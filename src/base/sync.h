/* Synchronisation primitives that pthreads lacks or makes long-winded. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Call this on each iteration of a busy-wait loop. */
static inline void sync_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* A mutex that spins briefly first: for locks held far shorter than a wake-up takes. */
void sync_mutex_init_brief(pthread_mutex_t *mutex);

/*
 * A read-write lock whose writers are not starved by readers. A thread must not take it twice, even
 * for reading.
 */
void sync_rwlock_init(pthread_rwlock_t *lock);

/* A condition variable for sync_cond_wait_until(). */
void sync_cond_init(pthread_cond_t *cond);

/* Returns false once clock_now() has passed the deadline. */
bool sync_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, uint64_t deadline);

/*
 * An eventcount lets threads sleep until something has changed, and costs the signalling thread no
 * system call while none sleeps. A waiter calls eventcount_read(), tests its condition, and then
 * passes the value that it read to eventcount_wait(), which returns at once if there was a signal
 * in between.
 */
struct eventcount {
    _Atomic uint32_t signals;
    _Atomic uint32_t sleepers;
};

static inline uint32_t eventcount_read(struct eventcount *eventcount)
{
    return atomic_load(&eventcount->signals);
}

void eventcount_wait(struct eventcount *eventcount, uint32_t seen);
void eventcount_signal(struct eventcount *eventcount);

/* The number of processors that this process may run on. */
unsigned sync_cpu_count(void);
