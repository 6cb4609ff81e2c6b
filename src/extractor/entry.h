/* libarchive's entries as members. */
#pragma once

#include <archive.h>

#include "unpack/member.h"

struct entry_origin {
    int format;    /* one of libarchive's base formats */
    bool from_dos; /* a zip made on Windows */
};

/* Fails with -ENOMEM, or -EBADMSG for a bad name, type or ACL. */
int entry_to_member(struct archive_entry *entry, struct entry_origin origin, struct member *member);
