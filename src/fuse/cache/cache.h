/*
 * The kernel's page cache for the volume's files: keeping it coherent, and keeping it small.
 *
 * In a cached write, the kernel copies the bytes into pages, unlocks the pages, and only then sends
 * the WRITE request. If such a page is invalidated and read again before the daemon has stored the
 * write, the page gets the old bytes and keeps them. The daemon therefore invalidates pages only
 * when no cached write can be under way: while the file has no writer, or while it holds back the
 * reply to a request for which the kernel holds the file's inode lock. "The page cache" in the
 * design document has the whole argument.
 *
 * Every function here takes the cache's lock itself. Call them with no other lock held.
 */
#pragma once

#include "fuse/daemon.h"

/* Sets `daemon->cache` and starts the cache's threads. Stop and free it even after a failure. */
int cache_start(struct daemon *daemon, struct error *error);

/*
 * Call cache_stop() while the FUSE workers still run, because an invalidation may wait for a
 * request that they must serve. Call cache_free() after they have ended. Both accept NULL.
 */
void cache_stop(struct cache *cache);
void cache_free(struct cache *cache);

/*
 * The reply to a FUSE request. A function that is given one sends it exactly once: before it
 * returns, or from another thread once the necessary pages have been invalidated.
 */
struct cache_reply {
    fuse_req_t req;
    ssize_t result; /* a count or a negative errno */
    void (*send)(fuse_req_t req, ssize_t result);
};

/* cache.c */

/*
 * Counts a new handle of its file, and sets the caching flags in `info`. Returns 0 or -ENOMEM. Call
 * cache_close() in either case.
 */
int cache_open(struct cache *cache, struct handle *handle, struct fuse_file_info *info);
void cache_close(struct cache *cache, struct handle *handle);

/* Whether any descriptor of the handle's file is open for writing. */
bool cache_has_writers(struct cache *cache, const struct handle *handle);

/* Call before serving a READ that fills this range of the page cache. */
void cache_note_read(struct cache *cache, struct handle *handle, uint64_t offset, uint64_t length);

/* Call after a file's size has been set, and before the reply. */
void cache_note_size(struct cache *cache, struct inode *inode, uint64_t size);

/* invalidate.c */

/*
 * Calls `opened` once the file's invalidations and prefetches that are now under way have ended: at
 * once, or later on another thread. Replying to OPEN from there keeps a new writer from racing with
 * them. A file that has just been created has none, so CREATE need not call this.
 */
void cache_finish_open(struct cache *cache, struct handle *handle, void (*opened)(struct handle *));

/*
 * Replies to FSYNC, after invalidating the file's pages if they are marked as stale. That is safe
 * because the kernel holds the inode lock during an fsync.
 */
void cache_end_sync(struct cache *cache, struct handle *handle, struct cache_reply reply);

/* writes.c */

/*
 * Call these before and after storing a cached write. cache_begin_write() returns true if the write
 * starts or ends inside a page that may be cached. Readers may then see the new bytes already, and
 * a refusal could not take them back, so the write should be stored even on a full volume.
 */
bool cache_begin_write(struct cache *cache, struct handle *handle, uint64_t offset,
                       uint64_t length);
void cache_end_write(struct cache *cache, struct handle *handle, struct cache_reply reply);

/* Call after storing a write that bypassed the page cache. Invalidates the range if necessary. */
void cache_end_direct_write(struct cache *cache, struct handle *handle, uint64_t offset,
                            uint64_t length, struct cache_reply reply);

/*
 * Call these before and after storing a write-back, which holds the dirty pages of a shared
 * mapping. cache_begin_write_back() returns the range of a hole that is being punched, or an empty
 * range. The caller must not store the bytes in that range, since they may be older than the hole.
 */
struct byte_range cache_begin_write_back(struct cache *cache, struct handle *handle,
                                         uint64_t offset, uint64_t length);
void cache_end_write_back(struct cache *cache, struct handle *handle, struct cache_reply reply);

/* bypass.c: changes that the daemon makes with no help from the page cache */

/*
 * Call before libvramfs writes to the file at `offset` or later. Returns 0 if no page from there on
 * is cached; none will then be cached until the caller calls cache_end_bypass(). Returns -EAGAIN if
 * the write may be tried again after an fsync, and -EBUSY if it must go through the kernel.
 */
int cache_begin_library_write(struct cache *cache, struct handle *handle, uint64_t offset);

/*
 * Call before copy_file_range writes to this range. After 0, the caller copies and then calls
 * cache_end_bypass(). Replying with the other result, -EOPNOTSUPP, makes the kernel do the copying.
 */
int cache_begin_copy(struct cache *cache, struct handle *to, uint64_t offset, uint64_t length);

void cache_end_bypass(struct cache *cache, struct handle *handle);

/*
 * Call these before and after punching a hole or zeroing a range that starts at `offset`. `cleared`
 * is the range that now reads as zeros. If cache_begin_punch() fails, with -ENOMEM, do not call
 * cache_end_punch().
 */
int cache_begin_punch(struct cache *cache, struct handle *handle, uint64_t offset);
void cache_end_punch(struct cache *cache, struct handle *handle, struct byte_range cleared,
                     struct cache_reply reply);
