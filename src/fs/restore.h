/*
 * Fills a volume's files from an image. Equal chunks of one owner are shared, with or without
 * --dedup, since the image does not record which chunks were shared. Use it from one thread only,
 * before the volume is mounted.
 */
#pragma once

#include "fs/fs.h"

struct restore;

/*
 * With `may_exceed`, the files may take more than the volume's size. With `across_owners`, equal
 * chunks are shared even between owners. Returns NULL if memory runs out.
 */
struct restore *restore_begin(struct fs *fs, bool may_exceed, bool across_owners);

/*
 * Stores `data` as the first `length` bytes of the file's chunk `index`, which must still be a hole
 * and lie within the file's size. The rest of that chunk stays zeros. The file must have its owner,
 * mode and ACL already.
 */
int restore_chunk(struct restore *restore, struct inode *inode, uint64_t index, const char *data,
                  uint32_t length);

/* Whether `across_owners` could have saved any room so far. */
bool restore_kept_owners_apart(const struct restore *restore);

/*
 * Waits for the device. Returns -ENOSPC if the files or their metadata take more than they may, and
 * -EIO if a transfer failed.
 */
int restore_finish(struct restore *restore);

/* Restores the limits that restore_begin() raised, and frees `restore`, which may be NULL. */
void restore_free(struct restore *restore);
