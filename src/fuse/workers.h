/* The threads that read requests from /dev/fuse and run their handlers. */
#pragma once

#include "base/base.h"
#include "base/log.h"

struct daemon;
struct staging;
struct workers;

/* Sets `daemon->workers` and starts the threads. Call workers_stop() even after a failure. */
int workers_start(struct daemon *daemon, struct error *error);

/* Returns a descriptor that becomes readable when the workers end, as they do after an unmount. */
int workers_end_fd(const struct workers *workers);
bool workers_ended(const struct workers *workers);

/* Ends the threads, waits for them, and frees `workers`, which may be NULL. */
void workers_stop(struct workers *workers);

/*
 * Workers receive requests in the kernel's order, but any worker may then fall behind the others.
 * For the requests whose order matters (see `ordered` in struct wire_request), the handler first
 * records the request in the page cache's state and then calls workers_mark_recorded(). Until then
 * it must wait for nothing but the cache's lock. Other requests are marked when they are received.
 *
 * workers_await_recorded() returns once every request that a worker has received so far is marked.
 * A worker must mark its own request before it calls this, or it would wait for itself.
 */
void workers_mark_recorded(void);
void workers_await_recorded(struct workers *workers);

/*
 * Waits until the kernel has no request left to deliver, and then calls workers_await_recorded(). A
 * worker must not call this.
 */
void workers_await_backlog(struct workers *workers);

/* The buffer that this thread's request arrived in. WRITE's payload starts at its `data`. */
struct staging *workers_staging(void);
