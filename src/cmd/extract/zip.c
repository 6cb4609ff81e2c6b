/* Makes the members of a zip, in the order of its directory. */
#include "cmd/extract/zip.h"

#include <errno.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/le.h"
#include "format/zip_fields.h"

#define ENCRYPTED_DIRECTORY 0x2000 /* among the flags of a local header */

struct unzip {
    struct input *input;
    struct output *output;
    struct zip_directory directory;
    struct zip_names names;
    struct zip_entry entry;
    struct member member;
    void *file;
    void *seen; /* a search tree of the names so far; see note_name() */
};

static int next_entry(struct unzip *unzip)
{
    int status = zip_directory_next(&unzip->directory, &unzip->entry, &unzip->member);
    return status == -ENODATA  ? input_damaged(unzip->input, "a bad entry in the zip's directory")
           : status == -ENOMEM ? error_no_memory(unzip->input->error)
                               : status;
}

static int explain_name(struct unzip *unzip, int status)
{
    struct input *input = unzip->input;
    if (status == -ENOTSUP)
        return error_set(input->error, status,
                         "%.400s: its names need the DOS code pages of iconv; install glibc's "
                         "gconv modules",
                         input->name);
    return status ? error_no_memory(input->error) : 0;
}

/*
 * A first pass over the directory, for zip_names_survey() and to refuse a zip bomb: members that
 * overlap could expand to far more than any compression method allows.
 */
static int survey(struct unzip *unzip)
{
    const struct zip_entry *entry = &unzip->entry;
    for (uint64_t room = unzip->directory.start; unzip->directory.left;) {
        int status = report_progress(unzip->input, 0);
        if (status || (status = next_entry(unzip)))
            return status;
        if (entry->compressed_bytes >= sub_or_zero(room + 1, ZIP_LOCAL_BYTES))
            return input_damaged(unzip->input, "the zip's members overlap, or are larger than it");
        room -= ZIP_LOCAL_BYTES + entry->compressed_bytes;
        if (!entry->from_unix && (status = zip_names_survey(&unzip->names, &unzip->member.name)))
            return explain_name(unzip, status);
    }
    zip_directory_rewind(&unzip->directory);
    return 0;
}

static int read_local_header(struct unzip *unzip, uint64_t *start)
{
    struct input *input = unzip->input;
    const struct zip_entry *entry = &unzip->entry;
    uint8_t header[ZIP_LOCAL_BYTES] = {0};
    uint64_t room = sub_or_zero(unzip->directory.start, entry->offset);
    int status =
        room < sizeof header ? 0 : input_read_at(input, entry->offset, header, sizeof header);
    if (status)
        return status;
    uint64_t bytes = zip_local_bytes(header, entry);
    if (!bytes || bytes > room || entry->compressed_bytes > room - bytes)
        return input_damaged(input, "the zip's directory does not match its members");
    *start = entry->offset + bytes;
    if (!(status = input_read_at(input, entry->offset, input->plain, bytes)))
        zip_fields_read_times((const uint8_t *)input->plain, &unzip->member);
    return status;
}

static int write_file(void *context, uint64_t offset, const void *data, size_t length)
{
    struct unzip *unzip = context;
    int status = host_write(unzip->file, offset, data, length);
    return status ? tree_fail(&unzip->output->tree, &unzip->member, status) : 0;
}

/*
 * Collects a symlink's target. Of an overlong one, just enough is kept for the tree to refuse it.
 */
static int add_to_target(void *context, uint64_t offset, const void *data, size_t length)
{
    struct unzip *unzip = context;
    length = min_u64(length, sub_or_zero(PATH_MAX, offset));
    return !length || buf_add(&unzip->member.link, data, length)
               ? 0
               : error_no_memory(unzip->input->error);
}

/*
 * Some programs mark a directory by its attributes alone. unzip makes an empty file of it, and then
 * fails on all that is in it. So the name gets its slash here if the next member lies below it.
 */
static int add_missing_slash(struct unzip *unzip)
{
    struct buf *name = &unzip->member.name;
    if (!S_ISREG(unzip->member.mode) || unzip->member.size || !unzip->directory.left ||
        !zip_fields_says_directory(&unzip->entry))
        return 0;
    struct member next = {0};
    int status = zip_directory_peek(&unzip->directory, &next);
    if (!status && next.name.length > name->length &&
        !strncmp(next.name.data, buf_string(name), name->length) &&
        strchr("/\\", next.name.data[name->length]))
        buf_add_char(name, '/');
    member_free(&next);
    return status == -ENOMEM || name->failed ? error_no_memory(unzip->input->error)
                                             : unzip->input->failure;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((const char *)a + 1, (const char *)b + 1);
}

/*
 * Records the name. Fails with -EEXIST if the zip used it before for a file and now for a
 * directory, or the reverse: unlike in a tar, a later member is not meant to replace an earlier
 * one. A key of `seen` is a letter for the type and then the name.
 */
static int note_name(struct unzip *unzip)
{
    const struct buf *name = &unzip->member.name;
    bool directory = S_ISDIR(unzip->member.mode);
    char *key;
    if (asprintf(&key, "%c%.*s", directory ? 'd' : 'f', (int)name->length - directory,
                 buf_string(name)) < 0)
        return -ENOMEM;
    char **found = tsearch(key, &unzip->seen, compare_names);
    int status = !found ? -ENOMEM : **found == *key ? 0 : -EEXIST;
    if (!found || *found != key)
        free(key);
    return status;
}

static int make_member(struct unzip *unzip)
{
    struct member *member = &unzip->member;
    const struct zip_entry *entry = &unzip->entry;
    int status = add_missing_slash(unzip);
    if (status)
        return status;
    if (!entry->from_unix && (status = zip_names_convert(&unzip->names, &member->name)))
        return explain_name(unzip, status);
    zip_fields_set_mode(entry, member);
    struct zip_body body = {unzip->input,
                            entry,
                            buf_string(&member->name),
                            member->size,
                            .take = S_ISLNK(member->mode) ? add_to_target : write_file,
                            .context = unzip};
    if ((status = read_local_header(unzip, &body.start)) ||
        (status = report_progress(unzip->input, body.start)))
        return status;
    struct selection *selection = &unzip->output->selection;
    if ((status = selection_choose(selection, member)) <= 0)
        return status;
    if (entry->encrypted)
        return selection_only_lists(selection->rules) ? output_add(unzip->output, member)
                                                      : input_encrypted(unzip->input);
    if (selection_makes_files(selection->rules) && (status = note_name(unzip)))
        return tree_refuse(&unzip->output->tree, member, status);
    if (!member_has_body(member)) {
        status = S_ISLNK(member->mode) ? zip_body_decompress(&body) : 0;
        return status ? status : output_add(unzip->output, member);
    }
    status = output_create(unzip->output, member, &unzip->file);
    return status || !unzip->output->wants_body
               ? status
               : output_finish(unzip->output, member, unzip->file, zip_body_decompress(&body));
}

static int explain_no_directory(struct input *input)
{
    uint8_t header[8];
    if (input->size < sizeof header || !input_has_magic(input, 0, "PK\3\4"))
        return -ENODATA;
    if (!input_read_at(input, 0, header, sizeof header) &&
        le_get(header + 6, 2) & ENCRYPTED_DIRECTORY)
        return input_encrypted(input);
    return input_damaged(input, "the zip's directory is missing");
}

static int find_directory(struct unzip *unzip)
{
    struct input *input = unzip->input;
    bool joined;
    int status = zip_directory_open(&unzip->directory);
    if (status == -ENODATA)
        return explain_no_directory(input);
    if (status)
        return status == -ENOMEM ? error_no_memory(input->error) : status;
    if (unzip->directory.split)
        return error_set(input->error, -EBADMSG,
                         "%.400s: one part of a split zip; join the parts with 'zip -s 0'",
                         input->name);
    if (!(status = zip_prefix_check(input, unzip->directory.prefix, &joined)) && joined)
        input->warnings |= WARNING_EARLIER_ZIP;
    return status;
}

int zip_extract(struct input *input, struct output *output)
{
    struct unzip unzip = {input, output,
                          .directory = {input_read_at, input, .file_bytes = input->size}};
    int status = find_directory(&unzip);
    if (!status)
        status = survey(&unzip);
    while (!status && unzip.directory.left && !(status = next_entry(&unzip)))
        status = zip_fields_is_label(&unzip.entry) ? 0 : make_member(&unzip);
    zip_directory_free(&unzip.directory);
    member_free(&unzip.member);
    tdestroy(unzip.seen, free);
    return status;
}

bool zip_is_certain(struct input *input)
{
    if (input_has_magic(input, 0, "PK"))
        return true;
    struct zip_directory directory = {input_read_at, input, .file_bytes = input->size};
    bool program = input_has_magic(input, 0, "MZ") || input_has_magic(input, 0, "\177ELF");
    bool certain =
        program && !zip_directory_open(&directory) && (!directory.prefix || !directory.trailing);
    zip_directory_free(&directory);
    return certain;
}
