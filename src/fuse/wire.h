/*
 * The parts of the FUSE wire protocol that libfuse 3.14 does not expose. Only wire.c reads or
 * changes raw messages. Each feature is used only if the kernel offers it, and `-o basic_fuse`
 * turns off all the optional ones.
 */
#pragma once

#include "fuse/daemon.h"

/* Bytes before a WRITE's payload. */
#define WIRE_WRITE_HEADER 80

/*
 * Hooks libfuse's replies so that they can be amended. Call it after mounting. Returns 0 or a
 * negative errno.
 */
int wire_install(struct fuse_session *session);

/* Call with each request, on the thread that handles it and before libfuse sees it. */
void wire_receive(void *message);

/* Whether the kernel leaves all clearing of setuid and setgid to the daemon. */
bool wire_leaves_setid(void);

/* What wire_receive() found in the request that this thread is handling. */
struct wire_request {
    uint64_t number;   /* rises in the order in which the kernel sent requests */
    bool bulky;        /* moves so much data that other requests should not wait for it */
    bool direct;       /* a READ or WRITE that bypasses the page cache */
    bool ordered;      /* a WRITE that is not direct, or a RELEASE, of a regular file */
    bool clears_setid; /* a WRITE or SETATTR that must clear setuid and setgid */
    bool unnamed;      /* a CREATE that stands for O_TMPFILE */
};
const struct wire_request *wire_request(void);

/*
 * The kernel withdraws a request whose caller is killed before a worker has read it, which leaves a
 * gap in the request numbers. A request that a worker has read but not yet counted also looks like
 * a gap, so while workers are running, only bounds on the number of withdrawals are known.
 * wire_count_withdrawn() raises the lower bound to the upper one, provided that `*awake`, the
 * number of workers that are awake, is 0.
 */
uint64_t wire_withdrawn_at_least(void);
uint64_t wire_withdrawn_at_most(void);
void wire_count_withdrawn(const _Atomic unsigned *awake);

/*
 * Call before replying to OPEN or CREATE, on the thread that received it. The kernel may then send
 * several direct writes to that file at once.
 */
void wire_allow_parallel_writes(void);
