/* Reads an archive other than a zip with libarchive. */
#include <archive_entry.h>
#include <errno.h>
#include <locale.h>
#include <string.h>
#include <unistd.h>

#include "cmd/extract/entry.h"
#include "cmd/extract/internal.h"
#include "format/tar_block.h"

struct reading {
    struct input *input;
    struct output *output;
    struct archive *archive;
    bool direct; /* libarchive reads the file itself, and may seek */
    bool opened;
    bool has_members;
    /*
     * Unless `direct`: the bytes given to libarchive so far, and where their trailing zeros start.
     */
    uint64_t fed, zeros_from;
    struct member member;
    /*
     * Of struct member, made at the end: cpio's hard links, and the first names of linked files
     * whose data has not come yet.
     */
    struct buf links, awaiting;
};

static int explain(struct reading *reading, const char *name)
{
    struct input *input = reading->input;
    const char *reason = archive_error_string(reading->archive);
    struct error detail;
    reason = reason ? reason : "it cannot be read";
    if (input->failure)
        return input->failure;
    /* Before it knows the format, libarchive crashes on this question. */
    if (reading->opened && archive_read_has_encrypted_entries(reading->archive) > 0)
        return input_encrypted(input);
    if (!strcmp(reason, "Unrecognized archive format"))
        return -ENODATA;
    error_format(&detail, "%.200s%s%s%.150s", name, *name ? ": " : "",
                 strstr(reason, "CRC") ? "wrong checksum: " : "", reason);
    return input_damaged(input, detail.text);
}

static la_ssize_t feed(struct archive *archive, void *context, const void **data)
{
    (void)archive;
    struct reading *reading = context;
    ssize_t got = input_read(reading->input, data);
    if (got < 0)
        return ARCHIVE_FATAL;
    size_t end = (size_t)got;
    while (end && !((const char *)*data)[end - 1])
        end--;
    if (end)
        reading->zeros_from = reading->fed + end;
    reading->fed += (uint64_t)got;
    return got;
}

static bool looks_like_tar(struct input *input)
{
    return input->compressed || input_has_magic(input, 257, "ustar");
}

/* Enables only some formats: mtree would copy files from the host, and raw accepts anything. */
static int open_archive(struct reading *reading)
{
    static int (*const supports[])(struct archive *) = {
        archive_read_support_format_tar, archive_read_support_format_7zip,
        archive_read_support_format_rar, archive_read_support_format_rar5,
        archive_read_support_format_cab, archive_read_support_format_iso9660,
        archive_read_support_format_cpio};
    struct input *input = reading->input;
    struct archive *archive = reading->archive = archive_read_new();
    if (!archive)
        return error_no_memory(input->error);
    /* In a UTF-8 locale libarchive alters a tar's names, and in the C locale it loses a 7z's. */
    setlocale(LC_CTYPE, looks_like_tar(input) ? "C" : "C.UTF-8");
    for (size_t i = 0; i < ARRAY_LEN(supports); i++)
        supports[i](archive);
    int code = !reading->direct ? archive_read_open(archive, reading, NULL, feed, NULL)
               : lseek(input->fd, 0, SEEK_SET)
                   ? ARCHIVE_FATAL
                   : archive_read_open_fd(archive, input->fd, INPUT_BYTES);
    reading->opened = code == ARCHIVE_OK;
    return reading->opened ? 0 : explain(reading, "");
}

static int report(struct reading *reading)
{
    uint64_t position = reading->direct ? (uint64_t)archive_filter_bytes(reading->archive, -1)
                                        : reading->input->position;
    return report_progress(reading->input, position);
}

/* Treats warnings as errors, since a wrong CRC is only a warning to libarchive. */
static int write_body(struct reading *reading, void *file)
{
    struct member *member = &reading->member;
    int status;
    while (!(status = report(reading))) {
        const void *data;
        size_t length;
        la_int64_t offset;
        int code = archive_read_data_block(reading->archive, &data, &length, &offset);
        if (code != ARCHIVE_OK)
            return code == ARCHIVE_EOF ? 0 : explain(reading, buf_string(&member->name));
        if ((status = host_write(file, (uint64_t)offset, data, length)))
            return tree_fail(&reading->output->tree, member, status);
        if (length)
            member->size = max_u64(member->size, (uint64_t)offset + length);
    }
    return status;
}

static int make_file(struct reading *reading)
{
    void *file;
    int status = output_create(reading->output, &reading->member, &file);
    return status || !reading->output->wants_body
               ? status
               : output_finish(reading->output, &reading->member, file, write_body(reading, file));
}

static int defer(struct reading *reading, struct buf *list)
{
    struct member copy;
    if (!member_copy(&copy, &reading->member) && BUF_PUSH(list, copy))
        return 0;
    member_free(&copy);
    return error_no_memory(reading->input->error);
}

/* Removes the member with that name from `awaiting`, and returns whether there was one. */
static bool stop_awaiting(struct buf *awaiting, const struct buf *name)
{
    struct member *members = BUF_ITEMS(awaiting, struct member);
    for (size_t count = BUF_COUNT(awaiting, struct member), i = count; i--;) {
        if (strcmp(buf_string(&members[i].name), buf_string(name)) != 0)
            continue;
        member_free(&members[i]);
        members[i] = members[count - 1];
        buf_truncate(awaiting, awaiting->length - sizeof *members);
        return true;
    }
    return false;
}

/*
 * cpio stores a linked file's data with each of its names, or only with the last. The data is
 * written under the first name, and the others become links to that.
 */
static int add_cpio_link(struct reading *reading)
{
    struct member *member = &reading->member;
    int status = defer(reading, &reading->links);
    if (status || !member->size || !stop_awaiting(&reading->awaiting, &member->link))
        return status;
    struct buf own_name = member->name;
    member->name = member->link;
    member->link = own_name;
    member->hard_link = false;
    return make_file(reading);
}

/*
 * Makes the listed members, none of which has data, if `status` is 0. Frees the list in any case.
 */
static int make_deferred(struct reading *reading, struct buf *list, int status)
{
    for (size_t i = 0; i < BUF_COUNT(list, struct member); i++) {
        struct member *member = &BUF_ITEMS(list, struct member)[i];
        if (!status && !(status = report(reading)))
            status = output_add(reading->output, member);
        member_free(member);
    }
    buf_free(list);
    return status;
}

static int make_member(struct reading *reading, struct archive_entry *entry)
{
    struct member *member = &reading->member;
    reading->has_members = true;
    if (archive_entry_is_encrypted(entry))
        return explain(reading, "");
    int format = archive_format(reading->archive) & ARCHIVE_FORMAT_BASE_MASK;
    int status = entry_to_member(entry, format, member);
    if (status)
        return status == -ENOMEM
                   ? error_no_memory(reading->input->error)
                   : input_damaged(reading->input, "an entry has a bad name, type or ACL");
    if (format == ARCHIVE_FORMAT_CPIO && member->hard_link)
        return add_cpio_link(reading);
    if (format == ARCHIVE_FORMAT_CPIO && member_has_body(member) && !member->size &&
        archive_entry_nlink(entry) > 1)
        return defer(reading, &reading->awaiting);
    return member_has_body(member) ? make_file(reading) : output_add(reading->output, member);
}

static bool is_tar(struct reading *reading)
{
    return (archive_format(reading->archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
}

/*
 * Whether libarchive has failed only because a tar stops within the first block of its end marker.
 */
static bool ends_in_marker(struct reading *reading, uint64_t header)
{
    return !reading->direct && reading->has_members && is_tar(reading) &&
           !reading->input->failure && header >= reading->zeros_from &&
           reading->fed - header < TAR_BLOCK_BYTES;
}

/*
 * libarchive accepts a tar with no end marker, which deserves a warning, and takes any file that
 * starts with zeros for an empty tar.
 */
static int check_end(struct reading *reading)
{
    struct archive *archive = reading->archive;
    if (!is_tar(reading))
        return 0;
    if (!reading->has_members && archive_filter_bytes(archive, 0) <= 2 * TAR_BLOCK_BYTES)
        return -ENODATA;
    if (archive_filter_bytes(archive, 0) - archive_read_header_position(archive) <
        2 * TAR_BLOCK_BYTES)
        reading->input->warnings |= WARNING_NO_END_MARKER;
    return 0;
}

static int read_members(struct reading *reading)
{
    int status = 0;
    while (!status && !(status = report(reading))) {
        struct archive_entry *entry;
        uint64_t header = (uint64_t)archive_filter_bytes(reading->archive, 0);
        int code = archive_read_next_header(reading->archive, &entry);
        if (code == ARCHIVE_EOF)
            return check_end(reading);
        if (code == ARCHIVE_FATAL && ends_in_marker(reading, header)) {
            reading->input->warnings |= WARNING_NO_END_MARKER;
            return 0;
        }
        const char *warning = code == ARCHIVE_WARN ? archive_error_string(reading->archive) : NULL;
        bool kept_bytes = warning && strstr(warning, "converted from");
        status =
            code == ARCHIVE_OK || kept_bytes ? make_member(reading, entry) : explain(reading, "");
    }
    return status;
}

int library_extract(struct input *input, struct output *output)
{
    struct reading reading = {input, output, .direct = input->size && !looks_like_tar(input)};
    int status = open_archive(&reading);
    if (!status)
        status = read_members(&reading);
    status = make_deferred(&reading, &reading.awaiting, status);
    status = make_deferred(&reading, &reading.links, status);
    archive_read_free(reading.archive);
    member_free(&reading.member);
    return status;
}
