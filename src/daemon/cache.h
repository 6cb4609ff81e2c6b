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
void cache_close(struct handle *handle);

/* Call before a request fills that range of the page cache. */
void cache_note_fill(struct cache *cache, struct handle *handle, uint64_t offset, uint64_t length);

/* Answers a write through a direct handle, once no cached page can contradict it. */
void cache_reply_direct_write(struct cache *cache, struct handle *handle, fuse_req_t req,
                              uint64_t offset, size_t length);
