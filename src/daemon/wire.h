/*
 * The parts of the FUSE protocol that libfuse 3.14 has no words for. This is the only file that
 * reads or changes raw messages. Each feature is used only if the kernel offers it, and
 * `-o basic_fuse` turns off all that can be done without.
 */
#pragma once

#include "daemon/daemon.h"

/* Bytes before a WRITE's payload. */
#define WIRE_WRITE_HEADER 80

/* After mounting. Returns 0 or a negative errno. */
int wire_install(struct fuse_session *session);

/* Call with each request, on the thread that handles it and before libfuse sees it. */
void wire_receive(void *message, size_t length);

/* Whether files opened with direct_io can be mapped shared. */
bool wire_maps_direct_files(void);

/* Whether the kernel leaves all clearing of setuid and setgid to the daemon. */
bool wire_leaves_setid(void);

/* Of this thread's request: */
struct wire_request {
    uint64_t number;  /* rises in the order in which the kernel sent them */
    bool bulky;       /* moves enough data that others should not wait for it */
    bool direct;      /* a READ or WRITE that passes the page cache by */
    bool drops_setid; /* a WRITE, OPEN or SETATTR that must clear setuid and setgid */
    bool unnamed;     /* a CREATE that stands for O_TMPFILE */
};
const struct wire_request *wire_request(void);

/* Lets the file that this thread is about to reply open take several direct writes at once. */
void wire_allow_parallel_writes(void);
