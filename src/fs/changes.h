/* Knowing whether the volume has changed, access times aside, and keeping it from changing. */
#pragma once

#include "fs/fs.h"

#define SEALED_FOR_GOOD UINT64_MAX

/* The first change after each changes_take() writes to this eventfd. -1 for none. */
void changes_watch(struct fs *fs, int event_fd);

bool changes_pending(const struct fs *fs);

/* Whether any are pending, and forgets them. A view that is taken afterwards holds them all. */
bool changes_take(struct fs *fs);

/* Makes them pending again. */
void changes_note(struct fs *fs);

/*
 * Waits for changes under way, and has later ones fail with -EROFS. -EBUSY if a file is open, since
 * it may have pages that are yet to be written back, and -EALREADY if the volume is sealed.
 */
int changes_seal(struct fs *fs);

/* Ends the seal at that clock_now(). */
void changes_unseal_at(struct fs *fs, uint64_t time);

bool changes_sealed(const struct fs *fs);

/* Around a change that is part of an open: no seal can be set between it and fs_open(). */
void changes_begin_open(struct fs *fs);
void changes_end_open(struct fs *fs);

/* Ask after fs_open(): if not, no seal can be set until the file is closed. */
bool changes_refused(struct fs *fs);
