/*
 * A child process that aborts the FUSE connection if the daemon is dying but cannot exit.
 *
 * To invalidate or fill a page, or to invalidate a name, the kernel may wait for the reply to some
 * request, and no signal ends that wait. A dying daemon sends no reply, and the waiting thread
 * keeps /dev/fuse open. The daemon would then never exit or free its device memory, and its clients
 * would hang.
 */
#pragma once

#include "os/child.h"

/* All zeros means that there is no watchdog. Every function below accepts that state. */
struct watchdog {
    struct child child;
    struct watchdog_shared *shared;
};

/*
 * Call watchdog_start() before mounting, since the new process may look for its libraries under the
 * mount point. Call watchdog_attach() after mounting, and before the first watchdog_begin_wait().
 * If the watchdog would have no means to abort the connection, either call stops it, and the daemon
 * runs without one.
 */
void watchdog_start(struct watchdog *watchdog);
void watchdog_attach(struct watchdog *watchdog, dev_t volume); /* 0 if it is not known */
void watchdog_stop(struct watchdog *watchdog);

/* Call these, on any thread, around a call in which the kernel may wait for a reply. */
void watchdog_begin_wait(struct watchdog *watchdog);
void watchdog_end_wait(struct watchdog *watchdog);

/* Call it early in main(). Returns unless this process was started as the watchdog. */
void watchdog_main(int argc, char *argv[]);
