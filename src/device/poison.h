/*
 * The set of *poisoned* addresses on a card: those whose contents are unknown because a write to
 * them failed. Reading them gives -EIO. All functions are thread-safe.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/base.h"

/* A card with more poisoned ranges than this is given up as lost. */
#define POISON_RANGES 4096

struct poison {
    pthread_mutex_t lock;
    _Atomic uint32_t count; /* changes under lock */
    _Atomic uint32_t epoch; /* grows whenever a range is added */
    atomic_bool everything; /* the card is lost */
    atomic_bool expendable; /* see device_set_expendable() */
    struct poison_range {
        uint64_t start, end;
    } ranges[POISON_RANGES]; /* under the lock; disjoint, in no order */
};

void poison_init(struct poison *poison);
void poison_add(struct poison *poison, uint64_t address, uint64_t length);
void poison_remove(struct poison *poison, uint64_t address, uint64_t length);

/* Marks the card as lost. The first call logs `cause`. */
void poison_everything(struct poison *poison, const char *cause);

/* Undoes that, and forgets all ranges. */
void poison_clear(struct poison *poison);

/*
 * After a copy, poisons the destination exactly where the source is poisoned. The two ranges must
 * not overlap.
 */
void poison_copy(struct poison *poison, uint64_t address, uint64_t source, uint64_t length);

bool poison_touches(struct poison *poison, uint64_t address, uint64_t length);
