/*
 * The option --pin, for a volume that holds swap. A daemon that swap depends on must never wait for
 * swap itself, nor be killed when memory is short.
 */
#pragma once

#include "base/log.h"

/*
 * Locks the process's pages, marks it as an I/O flusher (PR_SET_IO_FLUSHER) and exempts it from the
 * OOM killer. Call it after the last fork, which would end the page locks, and before any thread
 * starts, so that all threads inherit the mark. On failure `error` names every privilege that is
 * missing.
 */
int swap_safety_enable(struct error *error);
bool swap_safety_enabled(void);

/*
 * Sets or clears the calling thread's I/O flusher mark, which processes that it starts would
 * inherit. Does nothing unless swap_safety_enable() has succeeded.
 */
void swap_safety_mark_thread(bool flusher);

/*
 * Call this in a child to give up an inherited exemption from the OOM killer. Returns false, with
 * errno set, on failure.
 */
bool swap_safety_disinherit(void);
