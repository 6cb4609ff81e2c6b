/*
 * The work that the mock's streams have yet to do.
 *
 * Work is put off for as long as CUDA allows: until somebody waits, queries an event, or launches
 * a host function. So a caller that forgets to wait gets wrong bytes every time.
 */
#pragma once

#include "mock.h"

struct stream {
    bool legacy;
    bool blocking; /* it and the legacy stream wait for each other's earlier work */
};

/*
 * Queues work that also waits for the ticket `after`, unless that is 0. Returns the work's own
 * ticket. Tickets count up from 1.
 */
uint64_t queue_add(const struct stream *stream, struct work work, uint64_t after);

bool queue_is_done(uint64_t ticket);
void queue_await(uint64_t ticket);
void queue_await_all(void);
