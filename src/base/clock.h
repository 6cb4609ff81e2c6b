/* Monotonic time, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND ((uint64_t)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

static inline uint64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

/*
 * Returns a value that grows by the time that the machine spends suspended; only differences
 * between values mean anything. It reads too low if the caller is preempted between the two clocks.
 */
static inline uint64_t clock_slept(void)
{
    struct timespec boot;
    clock_gettime(CLOCK_BOOTTIME, &boot);
    /* In a time namespace either clock may be ahead, hence the bias. */
    return ((uint64_t)1 << 63) + (uint64_t)boot.tv_sec * SECOND + (uint64_t)boot.tv_nsec -
           clock_now();
}

static inline struct timespec clock_timespec(uint64_t time)
{
    return (struct timespec){.tv_sec = (time_t)(time / SECOND), .tv_nsec = (long)(time % SECOND)};
}

static inline void clock_sleep(uint64_t duration)
{
    struct timespec span = clock_timespec(duration);
    nanosleep(&span, NULL);
}
