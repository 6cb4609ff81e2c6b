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

/* As progress_update(), for work that no daemon does. progress_begin() then takes a `ctl` of -1. */
void progress_show(struct ctl_progress progress);

/* Takes the bar out of the way. Call it before writing these bytes, at least one, to `fd`. */
void progress_make_way(int fd, const char *data, size_t length);
