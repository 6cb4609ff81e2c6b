/* What a zip member's attributes and extra fields mean, as Info-ZIP's unzip reads them. */
#pragma once

#include "format/zip_directory.h"

/* The extra fields of a header, or the contents of one of them. */
struct zip_extra {
    const uint8_t *data;
    size_t size;
};

/*
 * Completes a member and an entry that have been read from the directory's fixed fields. Fails with
 * -ENOMEM, or -ENODATA for a short ZIP64 field or a NUL in the name.
 */
int zip_fields_read(struct zip_extra extras, struct zip_entry *entry, struct member *member);

/*
 * Sets the member's times from a whole local header, including its name and extra fields. The times
 * in the central directory are not used.
 */
void zip_fields_read_times(const uint8_t *header, struct member *member);

/* Gives the member its type and mode. They depend on its name, so call it again if that changes. */
void zip_fields_set_mode(const struct zip_entry *entry, struct member *member);

/* Whether the attributes say "directory". unzip ignores them, and goes by the name alone. */
bool zip_fields_says_directory(const struct zip_entry *entry);

/* Whether the entry is the label of a DOS volume rather than a file. */
bool zip_fields_is_label(const struct zip_entry *entry);
