/* Loading an image: from LZ4 to tar members, and from their bodies to chunks. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/changes.h"
#include "fs/graft.h"
#include "fs/restore.h"
#include "jobs/image.h"
#include "jobs/lz4_reader.h"
#include "unpack/tar_reader.h"
#include "util/size.h"

#define NEWER (-EPROTONOSUPPORT)

struct load {
    int stop_fd;
    struct error cause; /* a clause */

    struct lz4_reader *reader;
    const char *data;  /* unpacked, and not yet used */
    size_t length;     /* of that */
    uint64_t position; /* of that, in the tar stream */

    struct tar_reader tar;
    struct tree tree;
    struct restore *restore;

    /* A chunk whose bytes come in several parts. */
    uint64_t gathered_index;
    uint32_t gathered_length;
    char gathered[CHUNK_BYTES];
};

/* Makes sure that some bytes are there. */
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

/* With no `to`, passes over them. */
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

/* Bytes that lie within one chunk of the file. */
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
    status = load_body(load, file);
    if (!status)
        return tree_commit(&load->tree, member, file);
    tree_discard(&load->tree, file);
    return status;
}

static int check_version(struct load *load)
{
    const char *text = tar_global(&load->tar, IMAGE_VERSION_KEY);
    uint64_t version;
    if (!text)
        return error_set(&load->cause, -ENOTSUP, "it does not start with an image's header");
    if (!number_parse(text, 10, UINT64_MAX, &version) || !version)
        return error_set(&load->cause, -EBADMSG, "its format version is no number from 1 up");
    if (version > IMAGE_VERSION)
        return error_set(&load->cause, NEWER, "format version %" PRIu64, version);
    return 0;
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
    return event;
}

/* Only padding may follow the tar stream's end. The reader's last checks come behind that. */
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
    int event = next_event(load);
    int status = event < 0 ? event : check_version(load);
    while (!status && (event = next_event(load)) != TAR_END)
        status = event < 0 ? event : event == TAR_GLOBAL ? check_version(load) : load_member(load);
    return status ? status : check_rest(load);
}

/* Names the option to raise, while the files that have run into it are still there. */
static int explain_full(const char *path, struct fs *fs, uint64_t size, struct error *error)
{
    struct fs_usage usage = fs_usage(fs);
    if (usage.inodes >= usage.max_inodes)
        return error_set(error, -ENOSPC,
                         "image %.400s has too many files for this volume: raise nr_inodes or "
                         "metadata_size",
                         path);
    if (usage.metadata_bytes + 64 * KIB > usage.max_metadata_bytes && usage.store.used_bytes < size)
        return error_set(error, -ENOSPC,
                         "image %.400s is too large for a metadata_size of %s: raise that", path,
                         size_format(usage.max_metadata_bytes).text);
    return error_set(error, -ENOSPC,
                     "image %.400s is too large for a volume of %s: give a larger size, or the "
                     "options that it was saved with",
                     path, size_format(size).text);
}

static int explain(const char *path, int status, const char *cause, struct error *error)
{
    if (status == NEWER)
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

static int fill_volume(struct load *load, struct fs *fs, int fd, const struct stat *st)
{
    if (!S_ISREG(st->st_mode) || !st->st_size)
        return error_set(&load->cause, -ENOTSUP, "it is %s",
                         S_ISREG(st->st_mode) ? "empty" : "no regular file");
    int status = lz4_reader_open(fd, (uint64_t)st->st_size, &load->reader, &load->cause);
    if (status)
        return status;
    load->restore = restore_begin(fs);
    if (!load->restore)
        return error_no_memory(&load->cause);
    struct graft graft = {.fs = fs};
    load->tree = graft_tree(&graft, fs_inode(fs, FS_ROOT_INO), &load->cause);
    status = tree_finish(&load->tree, load_members(load));
    if (!status && (status = restore_finish(load->restore)))
        error_format(&load->cause, "%s", strerror(-status));
    return status;
}

static int load_file(struct image *image, struct fs *fs, int fd, int stop_fd, struct error *error)
{
    struct load *load = calloc(1, sizeof *load);
    if (!load)
        return error_no_memory(error);
    load->stop_fd = stop_fd;
    load->tar.unlimited = true;
    uint64_t size = fs_usage(fs).store.total_bytes;
    int status = fstat(fd, &image->file) ? error_set(&load->cause, -EIO, "%s", strerror(errno))
                                         : fill_volume(load, fs, fd, &image->file);
    restore_free(load->restore);
    if (status == -ENOSPC)
        explain_full(image->path, fs, size, error);
    else if (status)
        explain(image->path, status, load->cause.text, error);
    tar_reader_free(&load->tar);
    lz4_reader_close(load->reader);
    free(load);
    return status;
}

int image_load(struct image *image, struct fs *fs, int stop_fd, struct error *error)
{
    int fd = open(image->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0) {
        int cause = errno;
        return cause == ENOENT ? 0 : explain(image->path, -cause, strerror(cause), error);
    }
    posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    int status = load_file(image, fs, fd, stop_fd, error);
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    close(fd);
    changes_take(fs);
    return status;
}
