/*
 * Writes one file at a time on a thread of its own, so that decompression need not wait for the
 * filesystem. Only the main thread may call these.
 */
#pragma once

#include "base/base.h"

/* Copies the bytes, and has them written. Returns the negative errno of an earlier write, or 0. */
int writer_add(int fd, uint64_t offset, const void *data, size_t length);

/* Waits for all writes, and returns and forgets their first failure. Call it before closing `fd`.
 */
int writer_drain(void);

/* Writes the bytes at once, on the calling thread. Returns 0 or a negative errno. */
int writer_write_now(int fd, uint64_t offset, const void *data, size_t length);
