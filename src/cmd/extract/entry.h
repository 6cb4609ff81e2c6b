/* Converts libarchive's entries to struct member. */
#pragma once

#include <archive.h>

#include "format/member.h"

/*
 * `format` is one of libarchive's base formats. Fails with -ENOMEM, or -EBADMSG for a bad name,
 * type or ACL.
 */
int entry_to_member(struct archive_entry *entry, int format, struct member *member);
