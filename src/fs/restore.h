/*
 * Fills a volume's files from an image. Equal chunks of one owner are shared, with or without
 * --dedup, since the image does not say which were. For one thread, before the mount exists.
 */
#pragma once

#include "fs/fs.h"

struct restore;

/*
 * With `may_exceed`, the files may take more than the volume's size. With `across_owners`, any
 * equal chunks are shared. NULL without memory.
 */
struct restore *restore_begin(struct fs *fs, bool may_exceed, bool across_owners);

/*
 * Gives a file the first `length` bytes of a chunk that is a hole so far, within its size. The rest
 * of that chunk stays zeros. The file must have its owner, mode and ACL already.
 */
int restore_chunk(struct restore *restore, struct inode *inode, uint64_t index, const char *data,
                  uint32_t length);

/* Whether `across_owners` could have saved any room so far. */
bool restore_kept_owners_apart(const struct restore *restore);

/* -ENOSPC if the files take more than they may. */
int restore_finish(struct restore *restore);

/* Puts the limits back. NULL is allowed. */
void restore_free(struct restore *restore);
