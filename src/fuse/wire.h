/*
 * The parts of the FUSE protocol that libfuse 3.14 has no words for. This is the only file that
 * reads or changes raw messages. Each feature is used only if the kernel offers it, and
 * `-o basic_fuse` turns off all that can be done without.
 */
#pragma once

#include "fuse/daemon.h"

/* Bytes before a WRITE's payload. */
#define WIRE_WRITE_HEADER 80

/* After mounting. Returns 0 or a negative errno. */
int wire_install(struct fuse_session *session);

/* Call with each request, on the thread that handles it and before libfuse sees it. */
void wire_receive(void *message);

/* Whether the kernel leaves all clearing of setuid and setgid to the daemon. */
bool wire_leaves_setid(void);

/* Of this thread's request: */
struct wire_request {
    uint64_t number;   /* rises in the order in which the kernel sent them */
    bool bulky;        /* moves enough data that others should not wait for it */
    bool direct;       /* a READ or WRITE that bypasses the page cache */
    bool ordered;      /* any other WRITE, or a RELEASE, of a regular file */
    bool clears_setid; /* a WRITE or SETATTR that must clear setuid and setgid */
    bool unnamed;      /* a CREATE that stands for O_TMPFILE */
};
const struct wire_request *wire_request(void);

/*
 * The kernel withdraws a request whose caller is killed before a worker has taken it, which leaves
 * a gap in the numbers. While workers are receiving, only bounds on the count of gaps are known.
 * The lower one moves up when the last function is called and none of them is `awake`.
 */
uint64_t wire_withdrawn_at_least(void);
uint64_t wire_withdrawn_at_most(void);
void wire_count_withdrawn(const _Atomic unsigned *awake);

/* Lets the file that this thread is about to reply open take several direct writes at once. */
void wire_allow_parallel_writes(void);
