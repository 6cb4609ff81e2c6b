/*
 * Raises inotify events for files that a job has made. The daemon cannot, because FUSE's
 * notifications raise none but for a deletion. So another process sets each file's modification
 * time to what it is, for IN_MODIFY, and opens it for writing, for IN_CLOSE_WRITE. Neither leaves
 * anything to tidy up after a kill. The files are complete whatever happens here, so failures are
 * not reported.
 */
#pragma once

#include "base/buf.h"

/* `path` must lead through no symlink. */
void announce_file(const char *path);

/* `paths` is a list as in text/words.h, and they start at the descriptor `dir`. */
void announce_files(int dir, const struct buf *paths);
