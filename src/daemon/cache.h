/*
 * The host's page cache: which descriptors use it, keeping it right beside those that do not, and
 * keeping it small. Left alone, it would hold a second copy of every file in host RAM.
 */
#pragma once

#include "daemon/daemon.h"

int cache_start(struct daemon *daemon, struct error *error);

/* Stop it while the workers still run: dropping a page may need them. Free it after they end. */
void cache_stop(struct cache *cache);
void cache_free(struct cache *cache);

/* Decides for a new handle, and fills in the reply's flags. */
void cache_open(struct cache *cache, struct handle *handle, struct fuse_file_info *info);
void cache_close(struct cache *cache, struct handle *handle);

/* Call before a write fills that range of the page cache. */
void cache_note_fill(struct cache *cache, struct handle *handle, uint64_t offset, uint64_t length);

/* The same for a read. */
void cache_note_fetch(struct cache *cache, struct handle *handle, uint64_t offset, uint64_t length);

/*
 * A caller's write. Its pages may be dropped before it is stored, and a reader or a mapping may
 * then fetch the old bytes again. So it stays unsettled, and unanswered, until such pages have been
 * dropped again.
 */
struct cache_write;

/* Before the write is made, `through` the cache or past it. NULL without memory. */
struct cache_write *cache_begin_write(struct cache *cache, struct handle *handle, uint64_t offset,
                                      uint64_t length, bool through);

/*
 * After one that passed the cache by, when up to `changed` of its first bytes were stored. The
 * kernel drops its pages afterwards only after O_DIRECT, and only if the whole call succeeds.
 * Replies with `result`, a count or a negative errno, now or later.
 */
void cache_end_write(struct cache *cache, struct cache_write *write, uint64_t changed,
                     fuse_req_t req, ssize_t result);

struct cache_answer {
    fuse_req_t req;
    ssize_t result;
    void (*reply)(fuse_req_t req, ssize_t result);
};

/* The same for the writes of one synchronous request, any part of which may have been made. */
void cache_end_writes(struct cache *cache, struct cache_write *const *writes, size_t count,
                      struct cache_answer answer);

/* After one through the cache, whose pages also have any bytes that were refused. Replies likewise.
 */
void cache_end_cached_write(struct cache *cache, struct cache_write *write, struct handle *handle,
                            fuse_req_t req, ssize_t result);

/*
 * Before the reply to pages from a mapping that were not stored. They may be a program's only copy,
 * so they are dropped when the file can no longer be mapped for writing.
 */
void cache_refuse_pages(struct cache *cache, struct handle *handle);

/*
 * The kernel may also keep the bytes of a write that it never sent, because the writer was killed
 * while it waited. So a descriptor that can write through the cache says when it is closed. So does
 * one that can be mapped, since only then does close() write its pages back.
 */
bool cache_wants_flush(const struct handle *handle);

/* Replies with `status` once the range's pages have been dropped. The request must hold none. */
void cache_drop_and_reply(struct cache *cache, struct handle *handle, uint64_t offset,
                          uint64_t length, fuse_req_t req, int status);

/*
 * A page written back from a mapping may have such old bytes beside the new ones that made it
 * dirty. This moves `*offset` past bytes of unsettled writes, and returns how many after it, up to
 * `end`, may be stored.
 */
uint64_t cache_next_writeback(struct cache *cache, struct handle *handle, uint64_t *offset,
                              uint64_t end);

/* Around a write-back: writes to its range wait meanwhile. NULL, without memory, can be ended. */
struct cache_write *cache_begin_write_back(struct cache *cache, struct handle *handle,
                                           uint64_t offset, uint64_t length);
void cache_end_write_back(struct cache *cache, struct cache_write *pages);
