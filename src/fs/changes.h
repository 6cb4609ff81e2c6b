/*
 * For saving images: tracks whether the volume has changed, not counting access times, and *seals*
 * it, which makes every change fail with -EROFS.
 */
#pragma once

#include "fs/fs.h"

#define SEALED_FOR_GOOD UINT64_MAX

/* Sets an eventfd that the first change after each changes_take() writes to, or -1 for none. */
void changes_watch(struct fs *fs, int event_fd);

bool changes_pending(const struct fs *fs);

/*
 * Returns whether changes are pending, and clears that state. A view taken afterwards includes them
 * all.
 */
bool changes_take(struct fs *fs);

/* Marks the volume as changed. Use it to undo changes_take() if the save fails. */
void changes_note(struct fs *fs);

/*
 * Seals the volume, after waiting for the changes that are under way. Returns -EBUSY if a file is
 * open, since it may have pages that are yet to be written back, and -EALREADY if the volume is
 * sealed.
 */
int changes_seal(struct fs *fs);

/* Makes the seal end at `time`, a value of clock_now(). */
void changes_unseal_at(struct fs *fs, uint64_t time);

bool changes_sealed(const struct fs *fs);

/*
 * Bracket a change that is part of an open, such as creating the file, together with its fs_open().
 * The volume cannot be sealed in between.
 */
void changes_begin_open(struct fs *fs);
void changes_end_open(struct fs *fs);

/*
 * Whether the volume is sealed. Call it after fs_open(): if it returns false, no seal can be set
 * until the file is closed.
 */
bool changes_refused(struct fs *fs);
