/* Which entries of a tree become an archive's members, and under what names. */
#pragma once

#include "tools/archive/archive.h"

struct members {
    const struct view *view;
    bool zip;
    struct buf list; /* of uint32_t: indexes of entries, rising */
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

/* The member's entry, or an earlier member's that it is a hard link to. */
size_t members_first_link(const struct members *members, size_t member);

/* The directory of the last name, so that the next need not climb the tree. All zeros at first. */
struct members_prefix_cache {
    bool known;
    uint32_t directory;
    struct buf prefix; /* its holder frees it */
};

/*
 * Sets `name` to an entry's path, without what would lead out of the directory that it is extracted
 * in. A directory's ends in a slash. `prefix_cache` may be NULL.
 */
void members_name(const struct members *members, size_t entry,
                  struct members_prefix_cache *prefix_cache, struct buf *name);

/* -EIO, explained in `job->failure`, if the device has lost part of any. */
int members_check(const struct members *members, struct job *job);
