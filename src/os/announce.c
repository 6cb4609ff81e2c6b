#include "os/announce.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "os/io.h"
#include "os/process.h"

/* A file takes several requests through the mount, so only a known watcher is told of more. */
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

/* `field` is how the watches of an inotify descriptor name the device. */
static bool descriptor_watches(const struct process_descriptor *descriptor, void *field)
{
    if (!process_descriptor_is(descriptor, INOTIFY_LINK))
        return false;
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/fdinfo/%s", descriptor->pid, descriptor->number);
    FILE *info = fopen(text, "re");
    bool found = false;
    while (info && !found && fgets(text, sizeof text, info))
        found = strstr(text, field) != NULL;
    if (info)
        fclose(info);
    return found;
}

static bool process_watches(pid_t pid, void *field)
{
    return process_find_descriptor(pid, UINT_MAX, descriptor_watches, field);
}

/* Whether a process that we may inspect watches anything on the directory's volume. */
static bool is_watched(int dir)
{
    struct stat st;
    char field[32];
    if (fstat(dir, &st))
        return false;
    snprintf(field, sizeof field, " sdev:%x ",
             major(st.st_dev) << KERNEL_MINOR_BITS | minor(st.st_dev));
    return process_find(process_watches, field);
}

void announce_files(int dir, const struct buf *paths)
{
    for (size_t at = 0, count = 0; at < paths->length; at += strlen(paths->data + at) + 1) {
        if (count++ == ALWAYS_ANNOUNCED && !is_watched(dir))
            break;
        announce_at(dir, paths->data + at);
    }
}
