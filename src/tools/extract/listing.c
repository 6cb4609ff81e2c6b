#include "tools/extract/listing.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "format/tar_names.h"

#define LEAST_WIDTH 19 /* of the owner and the size together; as in tar, it only ever grows */

struct type {
    char letter;
    const char *word;
};

static struct type type_of(const struct record *record)
{
    if (record->kind == RECORD_HARD_LINK)
        return (struct type){'h', "hardlink"};
    switch (record->mode & S_IFMT) {
    case S_IFDIR:
        return (struct type){'d', "directory"};
    case S_IFLNK:
        return (struct type){'l', "symlink"};
    case S_IFCHR:
        return (struct type){'c', "character"};
    case S_IFBLK:
        return (struct type){'b', "block"};
    case S_IFIFO:
        return (struct type){'p', "fifo"};
    case S_IFSOCK:
        return (struct type){'s', "socket"};
    default:
        return (struct type){'-', "file"};
    }
}

static void add_mode(struct buf *out, const struct record *record)
{
    char text[] = "rwxrwxrwx";
    for (unsigned i = 0; i < 9; i++)
        if (!(record->mode & (S_IRUSR >> i)))
            text[i] = '-';
    for (unsigned i = 0; i < 3; i++)
        if (record->mode & (S_ISUID >> i))
            text[3 * i + 2] = (text[3 * i + 2] == 'x' ? "sst" : "SST")[i];
    buf_printf(out, "%c%s ", type_of(record).letter, text);
}

static void add_owner(struct buf *out, const char *name, bool has_id, uint32_t id)
{
    if (*name)
        tar_name_escape(out, name);
    else if (has_id)
        buf_add_number(out, id);
    else
        buf_add_char(out, '-');
}

static void add_time(struct buf *out, int64_t seconds)
{
    struct tm parts;
    char text[64];
    if (localtime_r(&(time_t){seconds}, &parts) &&
        strftime(text, sizeof text, "%Y-%m-%d %H:%M", &parts))
        buf_printf(out, " %s ", text);
    else
        buf_printf(out, " %16" PRId64 " ", seconds);
}

static void add_attributes(struct listing *listing, const struct record *record)
{
    struct buf *out = listing->document->out;
    char size[32];
    if (record->kind == RECORD_MEMBER && (S_ISCHR(record->mode) || S_ISBLK(record->mode)))
        snprintf(size, sizeof size, "%u,%u", major(record->rdev), minor(record->rdev));
    else
        snprintf(size, sizeof size, "%" PRIu64, record->size);
    add_mode(out, record);
    size_t start = out->length;
    add_owner(out, record->user, record->has_owner, record->uid);
    buf_add_char(out, '/');
    add_owner(out, record->group, record->has_owner, record->gid);
    size_t owner = out->length - start;
    listing->width = max_u64(max_u64(listing->width, LEAST_WIDTH), owner + 1 + strlen(size));
    buf_printf(out, "%*s", (int)(listing->width - owner), size);
    add_time(out, record->mtime);
}

static void add_line(struct listing *listing, const struct record *record, const char *name,
                     const char *link)
{
    struct buf *out = listing->document->out;
    if (listing->verbosity > 1)
        add_attributes(listing, record);
    tar_name_escape(out, name);
    if (listing->verbosity > 1 && (record->kind == RECORD_HARD_LINK || S_ISLNK(record->mode))) {
        buf_add_string(out, record->kind == RECORD_HARD_LINK ? " link to " : " -> ");
        tar_name_escape(out, link);
    }
    buf_add_char(out, '\n');
}

static void describe(struct document *document, const struct record *record, const char *link)
{
    char mode[8];
    snprintf(mode, sizeof mode, "%04o", record->mode & ALLPERMS);
    document_string(document, "type", type_of(record).word);
    document_number(document, "size", record->size);
    /* A document's own numbers have no sign. */
    buf_printf(document->out, ", \"mtime\": %" PRId64, record->mtime);
    document_string(document, "mode", mode);
    if (record->has_owner) {
        document_number(document, "uid", record->uid);
        document_number(document, "gid", record->gid);
    }
    if (*record->user)
        document_string(document, "user", record->user);
    if (*record->group)
        document_string(document, "group", record->group);
    if (*link)
        document_string(document, "link", link);
}

static void open_array(struct listing *listing)
{
    if (!listing->is_open)
        document_open_array(listing->document, "files");
    listing->is_open = true;
}

static int print_record(struct listing *listing, const struct record *record, const char *name,
                        const char *link)
{
    const char *fault = record->kind == RECORD_EXISTS      ? strerror(EEXIST)
                        : record->kind == RECORD_NOT_FOUND ? "Not found in archive"
                                                           : NULL;
    if (listing->json) {
        open_array(listing);
        document_open_object(listing->document, NULL);
        document_string(listing->document, "name", name);
        if (fault)
            document_string(listing->document, "error", fault);
        else
            describe(listing->document, record, link);
        document_close(listing->document);
    } else if (!fault) {
        add_line(listing, record, name, link);
    }
    struct buf complaint = {0};
    if (fault) {
        tar_name_escape(&complaint, name);
        buf_printf(&complaint, ": %s", fault);
    }
    int status = complaint.failed || listing->document->out->failed
                     ? -ENOMEM
                     : listing->printed(listing->context, complaint.data);
    buf_free(&complaint);
    return status;
}

int listing_print(struct listing *listing, const struct buf *records)
{
    struct record record;
    int status = 0;
    for (size_t at = 0; !status && at < records->length; at += record.text_bytes) {
        if (records->length - at < sizeof record)
            return -EPROTO;
        memcpy(&record, records->data + at, sizeof record);
        record.user[sizeof record.user - 1] = record.group[sizeof record.group - 1] = '\0';
        at += sizeof record;
        const char *name = records->data + at;
        if (record.text_bytes > records->length - at || strlen(name) + 2 > record.text_bytes)
            return -EPROTO;
        status = print_record(listing, &record, name, name + strlen(name) + 1);
    }
    return status;
}

void listing_end(struct listing *listing)
{
    if (listing->json && listing->verbosity)
        open_array(listing);
    if (listing->is_open)
        document_close(listing->document);
    listing->is_open = false;
}
