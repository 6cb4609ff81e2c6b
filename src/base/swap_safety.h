/* What keeps a process that swap depends on from waiting for swap itself, or being killed. */
#pragma once

#include "base/log.h"

/*
 * Locks the process's pages, marks it as an I/O flusher and exempts it from the OOM killer. Call it
 * after the last fork and before any thread starts: locks end at a fork, and threads inherit the
 * mark. The reason for a failure names every right that is missing.
 */
int swap_safety_enable(struct error *error);

/* Sets or clears the calling thread's mark, which its children inherit. Nothing without a swap
 * safety.
 */
void swap_safety_mark_thread(bool flusher);

/* In a child: gives up an inherited exemption from the OOM killer. False with errno set. */
bool swap_safety_disinherit(void);
