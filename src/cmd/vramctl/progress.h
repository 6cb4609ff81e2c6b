/*
 * The progress bar on standard error. It appears only on a terminal, after half a second, and on a
 * line of its own. A timer's signal breaks off the waiting read, so there is no second thread.
 */
#pragma once

#include "proto/protocol.h"

/* The process has one bar, for the job that runs behind the descriptor `ctl`. */
void progress_begin(int ctl, const char *label);
void progress_end(void);

/* Redraws the bar if it is time to. Call it before each read, and again after EINTR. */
void progress_update(void);

/* The same for work that no daemon does, whose `ctl` is -1. */
void progress_show(struct ctl_progress progress);

/* Call it before writing these bytes, of which there must be some, to `fd`. */
void progress_make_way(int fd, const char *data, size_t length);
