/* Which entries of a tree become an archive's members, and under what names. */
#pragma once

#include "tools/archive/archive.h"

struct members {
    const struct view *view;
    bool zip;
    /* Of uint32_t: for each member the index of its entry in the view, in rising order. */
    struct buf list;
    uint64_t content_bytes;
};

/* Call members_free() whether or not this succeeds. */
int members_choose(struct members *members, struct job *job, const struct archive_order *order);
void members_free(struct members *members);

static inline size_t members_count(const struct members *members)
{
    return BUF_COUNT(&members->list, uint32_t);
}

static inline size_t members_entry(const struct members *members, size_t member)
{
    return BUF_ITEMS(&members->list, uint32_t)[member];
}

static inline const struct store_file *members_file(const struct members *members, size_t member)
{
    return &members->view->entries[members_entry(members, member)].file;
}

/* If the member is a hard link to an earlier member, returns that one's entry, and else its own. */
size_t members_first_link(const struct members *members, size_t member);

/*
 * Caches the directory of the last name, so that the next name need not be built from the top of
 * the tree. It starts as all zeros.
 */
struct members_prefix_cache {
    bool known;
    uint32_t directory;
    struct buf prefix; /* that directory's path; the owner of the cache frees it */
};

/*
 * Sets `name` to an entry's path, less any part that would lead out of the directory that it is
 * extracted in. A directory's name ends in a slash. `prefix_cache` may be NULL.
 */
void members_name(const struct members *members, size_t entry,
                  struct members_prefix_cache *prefix_cache, struct buf *name);

/*
 * Fails with -EIO, explained in `job->failure`, if the device has lost part of any member's data.
 */
int members_check(const struct members *members, struct job *job);
