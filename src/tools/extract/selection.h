/*
 * Chooses which of an archive's members are made, as GNU tar does, and keeps records of what the
 * user is to be told about them. tools/extract/listing.h prints those.
 */
#pragma once

#include "base/log.h"
#include "format/member.h"

#define SELECTION_NAME_BYTES (64 * KIB) /* the longest name or link that is matched or recorded */

enum keep_old {
    KEEP_NOTHING,
    KEEP_WITH_ERROR,
    KEEP_SILENTLY,
};

/* It has no pointer and no padding, since it is sent to vramfs-extract as it is. */
struct selection_settings {
    uint64_t strip;     /* how many leading parts are removed from names */
    uint32_t verbosity; /* 1 prints the members' names, and more their attributes too */
    uint8_t lists, tests, wildcards;
    uint8_t keep; /* an enum keep_old */
};

struct selection_rules {
    struct selection_settings settings;
    struct buf names;      /* of the members to take, as in text/words.h; empty for all */
    struct buf exclusions; /* see format/tar_names.h */
};

static inline bool selection_makes_files(const struct selection_rules *rules)
{
    return !rules->settings.lists && !rules->settings.tests;
}

static inline bool selection_only_lists(const struct selection_rules *rules)
{
    return rules->settings.lists && !rules->settings.tests;
}

enum record_kind {
    RECORD_MEMBER,
    RECORD_HARD_LINK,
    RECORD_EXISTS,    /* a file of that name was kept */
    RECORD_NOT_FOUND, /* the name matched no member */
};

/* Followed by the name and the link, each with a NUL. */
struct record {
    uint64_t size, rdev;
    int64_t mtime;
    uint32_t kind, mode, uid, gid, has_owner, text_bytes;
    char user[MEMBER_OWNER_BYTES], group[MEMBER_OWNER_BYTES];
};

struct selection {
    const struct selection_rules *rules;
    struct error *error;
    struct buf records;      /* whoever prints them empties this */
    uint64_t members, bytes; /* chosen so far */

    /* Private. */
    struct buf literals, globs, found, text, name;
};

/* Call selection_free() whether or not this succeeds. Failures are explained in `error`. */
int selection_init(struct selection *selection, const struct selection_rules *rules,
                   struct error *error);
void selection_free(struct selection *selection);

/* Returns 1 if the member is to be made, listed or tested, 0 if not, or a negative errno. */
int selection_choose(struct selection *selection, const struct member *member);

/* Counts a chosen member, and records it if members are printed. Call it in the archive's order. */
int selection_note(struct selection *selection, const struct member *member);

/* Records that the member was left out for a file that has its name. */
int selection_note_exists(struct selection *selection, const struct member *member);

/* For an archive that was read to its end: records the names that matched nothing, and then fails.
 */
int selection_check_found(struct selection *selection);
