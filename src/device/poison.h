/* The device addresses whose contents are unknown because a write to them failed. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/base.h"

/* A device that fails in more places than this is given up as lost. */
#define POISON_RANGES 4096

struct poison {
    pthread_mutex_t lock;
    _Atomic uint32_t count; /* changes under lock */
    _Atomic uint32_t epoch;
    atomic_bool everything;
    struct poison_range {
        uint64_t start, end;
    } ranges[POISON_RANGES]; /* lock; disjoint, in no order */
};

void poison_init(struct poison *poison);
void poison_add(struct poison *poison, uint64_t address, uint64_t length);
void poison_remove(struct poison *poison, uint64_t address, uint64_t length);

/* For good. The first time, it logs the cause. */
void poison_everything(struct poison *poison, const char *cause);

/* Makes a range poisoned just where `source` is. They must not overlap. */
void poison_copy(struct poison *poison, uint64_t address, uint64_t source, uint64_t length);

bool poison_touches(struct poison *poison, uint64_t address, uint64_t length);
