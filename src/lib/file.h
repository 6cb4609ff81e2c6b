/* Steps on an open file that the library and `vramctl run` both take. */
#pragma once

#include "proto/share.h"

/*
 * Whether any process, this one included, may have a POSIX record lock on the file. Closing any
 * descriptor of a file releases all such locks that the process has on it.
 */
bool file_is_locked(int fd);

/*
 * For a file on a volume: has any process's stores to shared mappings written back, and gives the
 * file's state after that. Linux reports a loss of stores only once to each descriptor, so pass a
 * failure on.
 */
int file_write_back(int fd, struct share_file_state *state, struct error *error);
