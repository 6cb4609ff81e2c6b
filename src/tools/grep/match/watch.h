/*
 * A watch is the matcher's cancel check: long work counts its steps, and now and then asks whether
 * its job was stopped.
 */
#pragma once

#include "base/base.h"

#define WATCH_STEPS 65536U

struct watch {
    int (*stopped)(void *context); /* or NULL */
    void *context;
    uint64_t steps, asked_at;
};

static inline int watch_ask(struct watch *watch)
{
    watch->asked_at = watch->steps;
    return watch->stopped ? watch->stopped(watch->context) : 0;
}

/* Counts steps of some nanoseconds each. Returns 0, or the error with which the work should end. */
static inline int watch_count(struct watch *watch, uint64_t steps)
{
    watch->steps += steps;
    return watch->steps - watch->asked_at < WATCH_STEPS ? 0 : watch_ask(watch);
}
