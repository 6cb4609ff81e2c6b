/* An upload goes to a temporary file, which gets its name only once it is whole. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/size.h"
#include "cmd/web/paths.h"
#include "cmd/web/routes.h"

struct upload {
    int dir, fd;
    const char *name;
    char temporary[48]; /* empty once there is no such file */
    uint64_t written;
};

void upload_free(struct upload *upload)
{
    if (!upload)
        return;
    close_if_open(upload->fd);
    if (upload->fd >= 0 && *upload->temporary)
        unlinkat(upload->dir, upload->temporary, 0);
    close_if_open(upload->dir);
    free(upload);
}

static int check_size(struct exchange *exchange, const char *name)
{
    const char *stated = exchange_header(exchange, "Content-Length");
    struct statvfs space;
    uint64_t length;
    if (fstatvfs(exchange->root, &space))
        return exchange_fail(exchange, exchange->mount, errno);
    uint64_t most = (uint64_t)space.f_blocks * space.f_frsize;
    return !stated || number_parse(stated, 10, most, &length)
               ? 0
               : error_set(&exchange->error, -EFBIG, "%.400s is larger than the volume's %s", name,
                           size_format(most).text);
}

static int begin_upload(struct exchange *exchange)
{
    struct upload *upload = exchange->upload = calloc(1, sizeof *upload);
    if (!upload)
        return error_no_memory(&exchange->error);
    upload->fd = -1;
    upload->dir = paths_open_parent(exchange, "name", &upload->name);
    int status = upload->dir < 0 ? upload->dir : check_size(exchange, upload->name);
    if (status)
        return status;
    struct stat old;
    mode_t mode = DEFFILEMODE;
    if (!fstatat(upload->dir, upload->name, &old,
                 AT_SYMLINK_NOFOLLOW)) /* a private file stays so */
        mode &= old.st_mode | S_IRWXU;
    snprintf(upload->temporary, sizeof upload->temporary, ".upload-%d-%" PRIx64, (int)gettid(),
             clock_now());
    upload->fd =
        openat(upload->dir, upload->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    exchange->status = upload->fd < 0 ? exchange_fail(exchange, upload->name, errno) : 0;
    return 0;
}

static int take_upload(struct exchange *exchange, const char *data, size_t length)
{
    struct upload *upload = exchange->upload;
    ssize_t done = io_transfer_at(upload->fd, true, (void *)data, length, upload->written);
    upload->written += length;
    return (size_t)done == length
               ? 0
               : exchange_fail(exchange, upload->name, done < 0 ? (int)-done : ENOSPC);
}

static int finish_upload(struct exchange *exchange)
{
    struct upload *upload = exchange->upload;
    unsigned flags = exchange_argument(exchange, "replace") ? 0 : RENAME_NOREPLACE;
    if (fsync(upload->fd) ||
        renameat2(upload->dir, upload->temporary, upload->dir, upload->name, flags))
        return exchange_fail(exchange, upload->name, errno);
    *upload->temporary = '\0';
    return 0;
}

const struct route upload_routes[] = {
    {"PUT", "upload", finish_upload, true, begin_upload, take_upload},
    {0},
};
