/*
 * A process that aborts the FUSE connection if the daemon dies and cannot end.
 *
 * To drop a page or a name, the kernel may wait for the answer to some request, and no signal ends
 * that wait. A dying daemon gives no answer, and the waiting thread keeps /dev/fuse open. So the
 * daemon, its device memory and its clients would all stay.
 */
#pragma once

#include "base/child.h"

/* All zeros is none, on which all of these may be called. */
struct watchdog {
    struct child child;
    struct watchdog_shared *shared;
};

/*
 * Start it before mounting, since it may look for its libraries under the mount point. Attach it
 * afterwards, before any such wait. Either leaves none if it would have no means to abort.
 */
void watchdog_start(struct watchdog *watchdog);
void watchdog_attach(struct watchdog *watchdog, dev_t volume); /* 0 if it is not known */
void watchdog_stop(struct watchdog *watchdog);

/* Around such a wait, on any thread. */
void watchdog_begin_wait(struct watchdog *watchdog);
void watchdog_end_wait(struct watchdog *watchdog);

/* Call it early in main(). Returns unless this process was started as the watchdog. */
void watchdog_main(int argc, char *argv[]);
