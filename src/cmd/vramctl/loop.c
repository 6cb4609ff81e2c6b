#include "cmd/vramctl/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/loop.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "text/pathname.h"

#define CONTROL_PATH "/dev/loop-control"
#define SYSFS_PREFIX "/sys/block/"
#define MAX_TRIES 64

static int refusal(int status, const char *path, struct error *error)
{
    bool denied = status == -EACCES || status == -EPERM;
    return error_set(error, status, "cannot use %s: %s; %s", path, strerror(-status),
                     denied ? "loop devices need root"
                            : "try 'modprobe loop', and in a container pass the devices in");
}

int loop_open_control(struct error *error)
{
    int control = open(CONTROL_PATH, O_RDWR | O_CLOEXEC);
    return control < 0 ? refusal(-errno, CONTROL_PATH, error) : control;
}

/* Whether the path in that sysfs attribute is `real_path`, or lies under it. */
static bool is_at_or_under(const char *attribute, const char *real_path)
{
    char text[PATH_MAX + 1];
    int fd = open(attribute, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, sizeof text);
    close(fd);
    if (length <= 0)
        return false;
    text[length - 1] = '\0'; /* in place of the newline */
    return pathname_lies_in(text, real_path);
}

/* Reads sysfs, since asking a device itself would wait for whatever filesystem is behind it. */
bool loop_find(const char *real_path, struct loop_name *name)
{
    glob_t attributes = {0};
    bool found = false;
    if (glob(SYSFS_PREFIX "loop*/loop/backing_file", GLOB_NOSORT, NULL, &attributes) == 0) {
        for (size_t i = 0; !found && i < attributes.gl_pathc; i++) {
            const char *device = attributes.gl_pathv[i] + strlen(SYSFS_PREFIX);
            found = is_at_or_under(attributes.gl_pathv[i], real_path);
            snprintf(name->path, sizeof name->path, "/dev/%.*s", (int)strcspn(device, "/"), device);
        }
    }
    globfree(&attributes);
    return found;
}

/* If it cannot do direct I/O, the kernel silently falls back to the page cache. */
static int confirm_direct(int device, const struct loop_name *name, struct error *error)
{
    struct loop_info64 info = {0};
    if (ioctl(device, LOOP_GET_STATUS64, &info) == 0 && info.lo_flags & LO_FLAGS_DIRECT_IO)
        return 0;
    ioctl(device, LOOP_CLR_FD, 0);
    return error_set(error, -EOPNOTSUPP, "this kernel gives %s no direct I/O; use losetup instead",
                     name->path);
}

static int configure(const struct loop_config *config, const struct loop_name *name,
                     struct error *error)
{
    int device = open(name->path, O_RDWR | O_CLOEXEC);
    if (device < 0)
        return refusal(-errno, name->path, error);
    int status = ioctl(device, LOOP_CONFIGURE, config) ? -errno : 0;
    if (status)
        error_format(error, "cannot set up %s: %s%s", name->path, strerror(-status),
                     status == -EINVAL || status == -ENOTTY ? "; it needs Linux 5.8" : "");
    else
        status = confirm_direct(device, name, error);
    close(device);
    return status;
}

int loop_attach(int control, int file, const char *real_path, struct loop_name *name,
                struct error *error)
{
    struct loop_config config = {
        .fd = (uint32_t)file, .block_size = LOOP_SECTOR_BYTES, .info.lo_flags = LO_FLAGS_DIRECT_IO};
    memcpy(config.info.lo_file_name, real_path, strnlen(real_path, LO_NAME_SIZE - 1));
    /* Another program may take the free device first, or be letting go of it. */
    int status = -EBUSY;
    for (unsigned i = 0; (status == -EBUSY || status == -ENXIO) && i < MAX_TRIES; i++) {
        usleep(i * 1000);
        int number = ioctl(control, LOOP_CTL_GET_FREE);
        if (number < 0)
            return refusal(-errno, CONTROL_PATH, error);
        snprintf(name->path, sizeof name->path, "/dev/loop%d", number);
        status = configure(&config, name, error);
    }
    return status;
}
