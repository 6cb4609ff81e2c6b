/*
 * The host's page cache: keeping it in step with the volume, and keeping it small.
 *
 * A write copies its bytes into pages, unlocks them, and only then is sent. A page that is dropped
 * meanwhile can be read again with the old bytes, and stays so. Pages are therefore dropped only
 * when no such write can be under way: while the file has no writer, or while a request for which
 * the kernel holds the file's lock is unanswered. docs/design.md has the whole argument.
 */
#pragma once

#include "fuse/daemon.h"

int cache_start(struct daemon *daemon, struct error *error);

/* Stop it while the workers still run: dropping a page may need them. Free it after they end. */
void cache_stop(struct cache *cache);
void cache_free(struct cache *cache);

/* A reply that may have to wait for pages to be dropped, and then comes from another thread. */
struct cache_reply {
    fuse_req_t req;
    ssize_t result; /* a count or a negative errno */
    void (*send)(fuse_req_t req, ssize_t result);
};

/* cache.c */

/* Counts a new handle, and fills in the reply's flags. Fails with -ENOMEM. */
int cache_open(struct cache *cache, struct handle *handle, struct fuse_file_info *info);
void cache_close(struct cache *cache, struct handle *handle);

/* Call before a read fills that range of the page cache. */
void cache_note_read(struct cache *cache, struct handle *handle, uint64_t offset, uint64_t length);

/* Call once a file has been given that size, before the reply. */
void cache_note_size(struct cache *cache, struct inode *inode, uint64_t size);

/* invalidate.c */

/*
 * Calls `opened` once the drops of the file that are under way have ended: at once, or later on
 * another thread. A new file has none.
 */
void cache_finish_open(struct cache *cache, struct handle *handle, void (*opened)(struct handle *));

/* For FSYNC: answers after dropping the file's pages, if they are due to be. */
void cache_end_sync(struct cache *cache, struct handle *handle, struct cache_reply reply);

/* writes.c */

/*
 * Before a write through the cache is stored. Returns whether a refusal could not be taken back,
 * since the write starts or ends inside a page that may be cached.
 */
bool cache_begin_write(struct cache *cache, struct handle *handle, uint64_t offset,
                       uint64_t length);
void cache_end_write(struct cache *cache, struct handle *handle, struct cache_reply reply);

/* After a write to that range that bypassed the cache. */
void cache_end_direct_write(struct cache *cache, struct handle *handle, uint64_t offset,
                            uint64_t length, struct cache_reply reply);

/*
 * Around storing pages from a mapping. The first returns a hole that is being punched, whose bytes
 * must be left out. It is empty if there is none.
 */
struct byte_range cache_begin_write_back(struct cache *cache, struct handle *handle,
                                         uint64_t offset, uint64_t length);
void cache_end_write_back(struct cache *cache, struct handle *handle, struct cache_reply reply);

/* bypass.c: changes that the daemon makes with no help from the page cache */

/*
 * Before the library writes at `offset` or later. With 0, no page from there on is cached, and none
 * will be until cache_end_bypass(). Otherwise the write must go through the kernel (-EBUSY), or may
 * be tried again after an fsync (-EAGAIN).
 */
int cache_begin_library_write(struct cache *cache, struct handle *handle, uint64_t offset);

/* The same for copy_file_range, which gets -EOPNOTSUPP to have the kernel do the copying. */
int cache_begin_copy(struct cache *cache, struct handle *to, uint64_t offset, uint64_t length);

void cache_end_bypass(struct cache *cache, struct handle *handle);

/* Around making a range from `offset` on read as zeros. The first fails with -ENOMEM. */
int cache_begin_punch(struct cache *cache, struct handle *handle, uint64_t offset);
void cache_end_punch(struct cache *cache, struct handle *handle, struct byte_range cleared,
                     struct cache_reply reply);
