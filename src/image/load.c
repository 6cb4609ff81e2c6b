/* Loading an image: from LZ4 to tar members, and from their bodies to chunks. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/size.h"
#include "format/tar_reader.h"
#include "fs/changes.h"
#include "fs/restore.h"
#include "image/image.h"
#include "image/lz4_reader.h"
#include "tools/extract/target.h"
#include "tools/extract/tree_attributes.h"

struct load {
    int fd, stop_fd;
    struct error cause; /* why the load failed, as a clause for explain() */

    struct lz4_reader *reader;
    const char *data;  /* decompressed, and not yet used */
    size_t length;     /* of `data` */
    uint64_t position; /* of `data` in the tar stream */

    struct tar_reader tar;
    struct image_settings settings;
    struct fs *fs;
    struct tree tree;
    struct restore *restore;
    bool may_exceed, owners_apart;

    /* What the members so far need, for the message of a refusal. */
    uint64_t inodes, bytes;
    bool ended;

    /* A chunk whose bytes come in several parts. */
    uint64_t gathered_index;
    uint32_t gathered_length;
    char gathered[CHUNK_BYTES];
};

/* Makes sure that `data` holds at least one byte. */
static int fill(struct load *load)
{
    if (load->length)
        return 0;
    if (poll(&(struct pollfd){load->stop_fd, POLLIN, 0}, 1, 0) == 1)
        return error_set(&load->cause, -EINTR, "stopped by a signal");
    ssize_t length = lz4_reader_next(load->reader, &load->data, &load->cause);
    if (length <= 0)
        return length ? (int)length : error_set(&load->cause, -EBADMSG, "it is truncated");
    load->length = (size_t)length;
    return 0;
}

static void consume(struct load *load, size_t length)
{
    load->data += length;
    load->length -= length;
    load->position += length;
}

/* Copies the next bytes of the stream to `to`, or skips them if that is NULL. */
static int take(struct load *load, char *to, uint64_t length)
{
    for (uint64_t done = 0; done < length;) {
        int status = fill(load);
        if (status)
            return status;
        size_t part = min_u64(length - done, load->length);
        if (to)
            memcpy(to + done, load->data, part);
        consume(load, part);
        done += part;
    }
    return 0;
}

static int put_chunk(struct load *load, struct inode *file, uint64_t index, const char *data,
                     uint32_t length)
{
    int status = restore_chunk(load->restore, file, index, data, length);
    return status ? tree_fail(&load->tree, &load->tar.member, status) : 0;
}

static int put_gathered(struct load *load, struct inode *file)
{
    uint32_t length = load->gathered_length;
    load->gathered_length = 0;
    return length ? put_chunk(load, file, load->gathered_index, load->gathered, length) : 0;
}

/* Loads the next `length` bytes of the stream, which must lie within one chunk of the file. */
static int load_part(struct load *load, struct inode *file, uint64_t offset, uint32_t length)
{
    uint64_t index = offset / CHUNK_BYTES;
    uint32_t start = (uint32_t)(offset % CHUNK_BYTES);
    int status = index == load->gathered_index ? 0 : put_gathered(load, file);
    if (status)
        return status;
    if (length == CHUNK_BYTES && load->length >= length) {
        status = put_chunk(load, file, index, load->data, length);
        consume(load, length);
        return status;
    }
    memset(load->gathered + load->gathered_length, 0, start - load->gathered_length);
    load->gathered_index = index;
    load->gathered_length = start + length;
    return take(load, load->gathered + start, length);
}

static int load_body(struct load *load, struct inode *file)
{
    const struct buf *runs = &load->tar.member.runs;
    int status = take(load, NULL, load->tar.body - load->position);
    for (size_t i = 0; !status && i < BUF_COUNT(runs, struct member_run); i++) {
        struct member_run run = BUF_ITEMS(runs, struct member_run)[i];
        for (uint64_t at = run.offset, end = at + run.length; !status && at < end;) {
            uint32_t length = (uint32_t)min_u64(end - at, CHUNK_BYTES - at % CHUNK_BYTES);
            status = load_part(load, file, at, length);
            at += length;
        }
    }
    return status ? status : put_gathered(load, file);
}

static int load_member(struct load *load)
{
    const struct member *member = &load->tar.member;
    if (!member_has_body(member))
        return tree_add(&load->tree, member);
    void *file = NULL;
    int status = tree_create(&load->tree, member, &file);
    if (status || !file)
        return status;
    /* Set the attributes first: which chunks may be shared depends on who may write to the file. */
    status = tree_set_attributes(&load->tree, file, member);
    status = status ? tree_fail(&load->tree, member, status) : load_body(load, file);
    if (!status)
        return tree_commit(&load->tree, member, file);
    tree_discard(&load->tree, file);
    return status;
}

static void count_member(struct load *load)
{
    const struct member *member = &load->tar.member;
    const struct member_run *runs = BUF_ITEMS(&member->runs, struct member_run);
    load->inodes += !member->hard_link;
    for (size_t i = 0; i < BUF_COUNT(&member->runs, struct member_run); i++)
        load->bytes += round_up(runs[i].offset % CHUNK_BYTES + runs[i].length, CHUNK_BYTES);
}

static int next_event(struct load *load)
{
    int event;
    do {
        int status = take(load, NULL, load->tar.position - load->position);
        if (status || (status = fill(load)))
            return status;
        event = tar_feed(&load->tar, load->data, load->length, &load->cause);
    } while (event == TAR_MORE);
    load->ended = event == TAR_END;
    if (event == TAR_MEMBER)
        count_member(load);
    return event;
}

/*
 * Reads to the end of the file, where the LZ4 reader makes its last checks. Only zeros may follow
 * the tar stream's end.
 */
static int check_rest(struct load *load)
{
    int status = take(load, NULL, load->tar.position - load->position);
    if (status)
        return status;
    ssize_t length = (ssize_t)load->length;
    do {
        for (ssize_t i = 0; i < length; i++)
            if (load->data[i])
                return error_set(&load->cause, -EBADMSG, "other bytes follow its tar stream");
        length = lz4_reader_next(load->reader, &load->data, &load->cause);
    } while (length > 0);
    return (int)length;
}

static int load_members(struct load *load)
{
    int status = 0;
    for (int event; !status && (event = next_event(load)) != TAR_END;)
        status = event < 0 ? event
                 : event == TAR_GLOBAL
                     ? image_header_read(&load->tar, &load->settings, &load->cause)
                     : load_member(load);
    return status ? status : check_rest(load);
}

/*
 * After the volume has run full, reads on only to count what the image needs. Returns false if the
 * rest cannot be read.
 */
static bool count_rest(struct load *load)
{
    int event = load->ended ? TAR_END : TAR_GLOBAL;
    while (event >= 0 && event != TAR_END)
        event = next_event(load);
    return event == TAR_END;
}

static int explain_too_many(const char *path, struct load *load, struct fs_usage usage,
                            struct error *error)
{
    const char *bound = count_rest(load) ? "" : "at least ";
    if (usage.inodes >= usage.max_inodes)
        return error_set(error, -ENOSPC,
                         "image %.400s has too many files for this volume, %s%" PRIu64
                         ": raise nr_inodes to that, or metadata_size",
                         path, bound, load->inodes);
    return error_set(error, -ENOSPC,
                     "image %.400s, with %s%" PRIu64
                     " files, is too large for a metadata_size of %s: raise that",
                     path, bound, load->inodes, size_format(usage.max_metadata_bytes).text);
}

/* Formats a size for the user to type in. size_format() rounds down, which would be too small. */
static struct size_text size_to_give(uint64_t bytes)
{
    uint64_t typed = 0;
    struct size_text text = size_format(bytes);
    if (size_parse(text.text, &typed, &(struct error){0}) || typed != bytes)
        snprintf(text.text, sizeof text.text, "%" PRIu64 "%c",
                 div_up(bytes, bytes % MIB ? KIB : MIB), bytes % MIB ? 'K' : 'M');
    return text;
}

static int explain_too_small(const char *path, const struct image_settings *saved, uint64_t size,
                             struct error *error)
{
    return error_set(error, -ENOSPC,
                     "image %.400s is too large for a volume of %s: it was saved with '%s%s%s%s'; "
                     "give those, or leave out the size to have them taken from it",
                     path, size_format(size).text, size_to_give(saved->size).text,
                     saved->compress ? " --compress" : "", saved->dedup ? " --dedup" : "",
                     saved->elastic ? " --elastic" : "");
}

static int explain_no_memory(const char *path, struct load *load, struct error *error)
{
    const char *bound = count_rest(load) ? "up to" : "at least";
    return error_set(
        error, load->owners_apart ? IMAGE_OWNERS_APART : -ENOSPC,
        "image %.250s does not fit in the free memory of %s, since its files take %s %s "
        "unpacked: close what else uses it, add --compress or a second device, or unpack it with "
        "'mkdir out && "
        "lz4 -dc IMAGE | tar x -C out'",
        path, device_info(store_device(fs_store(load->fs)))->name, bound,
        size_to_give(load->bytes).text);
}

/*
 * Explains -ENOSPC by naming the option to raise. Call it while the volume still holds the files.
 */
static int explain_full(const char *path, struct load *load, struct error *error)
{
    struct fs_usage usage = fs_usage(load->fs);
    uint64_t size = usage.store.total_bytes;
    if (usage.inodes >= usage.max_inodes ||
        (usage.metadata_bytes + 64 * KIB > usage.max_metadata_bytes &&
         usage.store.used_bytes < size))
        return explain_too_many(path, load, usage, error);
    return load->may_exceed ? explain_no_memory(path, load, error)
                            : explain_too_small(path, &load->settings, size, error);
}

static int explain(const char *path, int status, const char *cause, struct error *error)
{
    if (status == IMAGE_TOO_NEW)
        return error_set(error, status,
                         "image %.400s has %.40s, and this release reads up to version %d: mount "
                         "it with a newer vramfs",
                         path, cause, IMAGE_VERSION);
    if (status == -EBADMSG)
        return error_set(error, status,
                         "image %.250s is damaged (%.200s) and was left as it is: restore a copy, "
                         "or rescue files with 'mkdir out && lz4 -dc IMAGE | tar x -C out'",
                         path, cause);
    if (status == -ENOTSUP)
        return error_set(error, status,
                         "%.250s is not a vramfs image (%.200s) and was left as it is: name an "
                         "image, or a file that does not exist yet",
                         path, cause);
    return error_set(error, status, "cannot load image %.250s: %.350s", path, cause);
}

/* Reads as far as the end of the image's header. */
static int begin_reading(struct load *load, struct stat *st)
{
    load->tar.unlimited = true;
    if (fstat(load->fd, st))
        return error_set(&load->cause, -EIO, "%s", strerror(errno));
    if (!S_ISREG(st->st_mode) || !st->st_size)
        return error_set(&load->cause, -ENOTSUP, "it is %s",
                         S_ISREG(st->st_mode) ? "empty" : "no regular file");
    int status = lz4_reader_open(load->fd, (uint64_t)st->st_size, &load->reader, &load->cause);
    int event = status ? status : next_event(load);
    return event < 0 ? event : image_header_read(&load->tar, &load->settings, &load->cause);
}

/*
 * Returns a load for close_load() to free. On failure returns NULL and sets `*status`, and also
 * `error` unless the status is -ENOENT.
 */
static struct load *open_load(const char *path, int stop_fd, int *status, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0) {
        int cause = errno;
        *status = cause == ENOENT ? -cause : explain(path, -cause, strerror(cause), error);
        return NULL;
    }
    struct load *load = calloc(1, sizeof *load);
    if (!load) {
        close(fd);
        *status = error_no_memory(error);
        return NULL;
    }
    load->fd = fd;
    load->stop_fd = stop_fd;
    return load;
}

static void close_load(struct load *load)
{
    tar_reader_free(&load->tar);
    lz4_reader_close(load->reader);
    posix_fadvise(load->fd, 0, 0, POSIX_FADV_DONTNEED);
    close(load->fd);
    free(load);
}

int image_read_settings(const char *path, struct image_settings *settings, struct error *error)
{
    int status;
    struct load *load = open_load(path, -1, &status, error);
    if (!load)
        return status;
    status = begin_reading(load, &(struct stat){0});
    if (status)
        explain(path, status, load->cause.text, error);
    *settings = load->settings;
    close_load(load);
    return status;
}

static bool came_from_roomier(struct image_settings saved, struct image_settings now)
{
    return saved.size > now.size || (saved.compress && !now.compress) ||
           (saved.dedup && !now.dedup);
}

static bool is_outdated(struct image_settings saved, struct image_settings now)
{
    return saved.size != now.size || saved.compress != now.compress || saved.dedup != now.dedup ||
           saved.elastic != now.elastic;
}

static int fill_volume(struct load *load, struct fs *fs, bool across_owners)
{
    load->fs = fs;
    load->may_exceed = !came_from_roomier(load->settings, image_settings_of(fs));
    load->restore = restore_begin(fs, load->may_exceed, across_owners);
    if (!load->restore)
        return error_no_memory(&load->cause);
    struct extract_target target = {.fs = fs};
    load->tree = extract_target_tree(&target, fs_inode(fs, FS_ROOT_INO), &load->cause);
    int status = tree_finish(&load->tree, load_members(load));
    if (!status && (status = restore_finish(load->restore)))
        error_format(&load->cause, "%s", strerror(-status));
    load->owners_apart = restore_kept_owners_apart(load->restore);
    restore_free(load->restore);
    return status;
}

static void warn_if_over(const char *path, struct store_usage usage)
{
    if (usage.used_bytes > usage.total_bytes)
        log_warning("the files of image %s take %s, which is more than the size of %s: new data is "
                    "refused until you delete some, or raise the size with 'vramctl resize'",
                    path, size_format(usage.used_bytes).text, size_format(usage.total_bytes).text);
}

int image_load(struct image *image, struct fs *fs, bool across_owners, int stop_fd,
               struct error *error)
{
    int status;
    struct load *load = open_load(image->path, stop_fd, &status, error);
    if (!load)
        return status == -ENOENT ? 0 : status;
    posix_fadvise(load->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    status = begin_reading(load, &image->file);
    if (!status)
        status = fill_volume(load, fs, across_owners);
    if (status == -ENOSPC)
        status = explain_full(image->path, load, error);
    else if (status)
        explain(image->path, status, load->cause.text, error);
    else
        warn_if_over(image->path, store_usage(fs_store(fs)));
    changes_take(fs);
    if (!status && is_outdated(load->settings, image_settings_of(fs)))
        changes_note(fs);
    close_load(load);
    return status;
}
