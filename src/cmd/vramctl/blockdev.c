#include "cmd/vramctl/blockdev.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/size.h"
#include "cmd/vramctl/loop.h"
#include "lib/mount.h"
#include "proto/request.h"

struct disk {
    const char *path;
    char *real_path;
    int fd;
    bool created;
    uint64_t old_bytes, bytes;
};

static struct size_spec *wanted_size(const struct request *request)
{
    return request->options;
}

static int finish(struct request *request, struct error *error)
{
    if (request->path_count < 1 || request->path_count > 2)
        return error_set(error, -EINVAL,
                         "give a file and a size, as in 'blockdev /mnt/vram/disk 2G'");
    if (request->path_count == 1)
        return 0;
    request->path_count = 1;
    if (size_spec_parse(request->paths[1], wanted_size(request), error))
        return -EINVAL;
    if (wanted_size(request)->millionths ||
        wanted_size(request)->bytes > INT64_MAX - LOOP_SECTOR_BYTES)
        return error_set(error, -EINVAL, "bad size '%.100s': give one such as 512M or 2G",
                         request->paths[1]);
    return 0;
}

static const struct option_spec options[] = {COMMON_OPTIONS};

const struct operation operation_blockdev = {
    .name = "blockdev",
    .synopsis = "FILE [SIZE]",
    .summary = "reserve a file, put a loop device on it and print the device's name",
    .options = options,
    .failure_status = 1,
    .options_bytes = sizeof(struct size_spec),
    .finish = finish,
};

static int path_failure(const struct disk *disk, int status, struct error *error)
{
    return error_set(error, status, "%.400s: %s", disk->path,
                     status == -EMEDIUMTYPE ? "not on a vramfs mount" : request_path_error(status));
}

static int locate(const char *path)
{
    struct locator locator = {0};
    struct place place = mount_locate(&locator, path);
    free(place.real_path);
    mount_close_all(&locator);
    return place.binding.status;
}

static int locate_parent(const char *path)
{
    char *copy = strdup(path);
    int status = copy ? locate(dirname(copy)) : -ENOMEM;
    free(copy);
    return status;
}

static int open_disk(struct disk *disk, struct error *error)
{
    int status = locate(disk->path);
    bool absent = status == -ENOENT;
    if (absent && !disk->bytes)
        return error_set(error, status, "%.400s does not exist; give a size to make it",
                         disk->path);
    if (absent)
        status = locate_parent(disk->path);
    if (status)
        return path_failure(disk, status, error);

    struct stat st;
    if (!absent && stat(disk->path, &st) == 0 && !S_ISREG(st.st_mode))
        return path_failure(disk, -EINVAL, error);
    /* Whoever can read the file can read the whole disk. */
    disk->fd = open(disk->path, O_RDWR | O_DIRECT | O_CLOEXEC | (absent ? O_CREAT | O_EXCL : 0),
                    S_IRUSR | S_IWUSR);
    disk->created = absent && disk->fd >= 0;
    if (disk->fd < 0 || fstat(disk->fd, &st) || !(disk->real_path = realpath(disk->path, NULL)))
        return path_failure(disk, -errno, error);
    disk->old_bytes = (uint64_t)st.st_size;
    return 0;
}

/*
 * Two devices on one file would each cache it, and ruin what it holds. The device keeps our
 * descriptor and so its lock, which also covers the file's other names.
 */
static int lock_disk(struct disk *disk, struct error *error)
{
    struct loop_name name;
    bool locked = flock(disk->fd, LOCK_EX | LOCK_NB) == 0;
    disk->created &= locked; /* another program has taken it, so we must not remove it */
    if (loop_find(disk->real_path, &name))
        return error_set(error, -EBUSY, "%.400s is already %s; 'losetup -d %s' detaches it",
                         disk->path, name.path, name.path);
    if (!locked)
        return error_set(error, -EBUSY, "%.400s is locked by a program or a device; see 'losetup'",
                         disk->path);
    return 0;
}

static int choose_size(struct disk *disk, struct error *error)
{
    disk->bytes = round_up(disk->bytes ? disk->bytes : disk->old_bytes, LOOP_SECTOR_BYTES);
    if (!disk->bytes)
        return error_set(error, -EINVAL, "%.400s is empty; give a size", disk->path);
    if (disk->bytes < disk->old_bytes)
        return error_set(error, -EINVAL,
                         "%.400s already has %" PRIu64 " bytes, and is never cut short; leave the "
                         "size out, or truncate it first",
                         disk->path, disk->old_bytes);
    return 0;
}

static int reserve(const struct disk *disk, struct error *error)
{
    if (fallocate(disk->fd, 0, 0, (off_t)disk->bytes) == 0)
        return 0;
    int status = -errno;
    struct statvfs volume;
    if (status != -ENOSPC || fstatvfs(disk->fd, &volume))
        return path_failure(disk, status, error);
    return error_set(error, status,
                     "cannot reserve %s for %.400s: %s, with %s free; see 'vramctl resize'",
                     size_format(disk->bytes).text, disk->path, strerror(ENOSPC),
                     size_format((uint64_t)volume.f_bavail * volume.f_frsize).text);
}

static int set_up_device(struct disk *disk, int control, struct loop_name *name,
                         struct error *error)
{
    int status = open_disk(disk, error);
    if (!status)
        status = lock_disk(disk, error);
    if (!status)
        status = choose_size(disk, error);
    if (!status)
        status = reserve(disk, error);
    if (status)
        return status;
    status = loop_attach(control, disk->fd, disk->real_path, name, error);
    if (status && disk->bytes > disk->old_bytes && ftruncate(disk->fd, (off_t)disk->old_bytes))
        fprintf(stderr, "blockdev: %s keeps its new size: %s\n", disk->path, strerror(errno));
    return status;
}

static int print_name(const struct loop_name *name, uint64_t bytes, bool json, struct error *error)
{
    if (json)
        printf("{\"device\": \"%s\", \"bytes\": %" PRIu64 "}\n", name->path, bytes);
    else
        puts(name->path);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    return error_set(error, -EIO, "%s is set up, but its name cannot be printed: %s", name->path,
                     strerror(errno));
}

int blockdev_command(const struct request *request, struct error *error)
{
    int control = loop_open_control(error);
    if (control < 0)
        return control;
    struct disk disk = {.path = request->paths[0], .fd = -1, .bytes = wanted_size(request)->bytes};
    struct loop_name name;
    int status = set_up_device(&disk, control, &name, error);
    if (status && disk.created)
        unlink(disk.path);
    if (disk.fd >= 0)
        close(disk.fd);
    free(disk.real_path);
    close(control);
    return status ? status : print_name(&name, disk.bytes, request->json, error);
}
