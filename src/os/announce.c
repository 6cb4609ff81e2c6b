#include "os/announce.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "os/io.h"

/* A file takes several requests through the mount, so more are announced only to a known watcher.
 */
#define ALWAYS_ANNOUNCED 1000

#define KERNEL_MINOR_BITS 20
#define INOTIFY_LINK "anon_inode:inotify"

static void announce_at(int dir, const char *path)
{
    struct open_how how = {O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    struct stat st;
    int fd = (int)syscall(SYS_openat2, dir, path, &how, sizeof how);
    if (fd < 0)
        return;
    struct fd_path self = fd_path(fd);
    if (!fstat(fd, &st)) {
        int writer = S_ISREG(st.st_mode) ? open(self.text, O_WRONLY | O_NONBLOCK | O_CLOEXEC) : -1;
        utimensat(AT_FDCWD, self.text, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, st.st_mtim}, 0);
        if (writer >= 0)
            close(writer);
    }
    close(fd);
}

void announce_file(const char *path)
{
    announce_at(AT_FDCWD, path);
}

/* `descriptor` is a path like /proc/1/fd/3, and `field` is how its watches name the device. */
static bool watches(const char *descriptor, const char *field)
{
    char text[256];
    if (readlink(descriptor, text, sizeof text) != strlen(INOTIFY_LINK) ||
        memcmp(text, INOTIFY_LINK, strlen(INOTIFY_LINK)) != 0)
        return false;
    const char *number = strrchr(descriptor, '/');
    snprintf(text, sizeof text, "%.*sinfo%s", (int)(number - descriptor), descriptor, number);
    FILE *info = fopen(text, "re");
    bool found = false;
    while (info && !found && fgets(text, sizeof text, info))
        found = strstr(text, field) != NULL;
    if (info)
        fclose(info);
    return found;
}

/* Whether a process that we may inspect watches anything on the directory's volume. */
static bool is_watched(int dir)
{
    struct stat st;
    char field[32];
    glob_t descriptors = {0};
    if (fstat(dir, &st))
        return false;
    snprintf(field, sizeof field, " sdev:%x ",
             major(st.st_dev) << KERNEL_MINOR_BITS | minor(st.st_dev));
    bool found = glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &descriptors) == GLOB_NOSPACE;
    for (size_t i = 0; !found && i < descriptors.gl_pathc; i++)
        found = watches(descriptors.gl_pathv[i], field);
    globfree(&descriptors);
    return found;
}

void announce_files(int dir, const struct buf *paths)
{
    for (size_t at = 0, count = 0; at < paths->length; at += strlen(paths->data + at) + 1) {
        if (count++ == ALWAYS_ANNOUNCED && !is_watched(dir))
            break;
        announce_at(dir, paths->data + at);
    }
}
