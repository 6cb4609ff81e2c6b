#include "image/last_save.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/size.h"
#include "os/io.h"

#define NAME "vramfs-last-save-1"
#define LINK_TARGET "/memfd:" NAME " (deleted)"

/* The record takes the lowest free number, and by then the volume's files are closed. */
#define MAX_DESCRIPTORS 512

void last_save_publish(int *fd, const struct last_save *record)
{
    if (*fd < 0)
        *fd = memfd_create(NAME, MFD_CLOEXEC);
    ssize_t length =
        *fd < 0 ? -errno : io_transfer_at(*fd, true, (void *)record, sizeof *record, 0);
    static _Atomic uint64_t next_warning;
    if (length < 0)
        log_warning_rarely(&next_warning, "'vramctl list' cannot show this save: %s",
                           strerror((int)-length));
}

static bool is_daemon(int processes, uint64_t pid)
{
    char path[32], name[32] = "";
    snprintf(path, sizeof path, "%d/comm", (int)pid);
    int fd = openat(processes, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool named = read(fd, name, sizeof name - 1) > 0 && strstr(name, "vramfs");
    close(fd);
    return named;
}

static bool read_record(int descriptors, const char *number, struct last_save *record)
{
    char target[sizeof LINK_TARGET + 1] = "";
    if (readlinkat(descriptors, number, target, sizeof target - 1) < 0 ||
        strcmp(target, LINK_TARGET) != 0)
        return false;
    int fd = openat(descriptors, number, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    bool whole = fcntl(fd, F_GET_SEALS) >= 0 &&
                 io_transfer_at(fd, false, record, sizeof *record, 0) == sizeof *record;
    close(fd);
    record->mount[sizeof record->mount - 1] = record->image[sizeof record->image - 1] = '\0';
    record->device[sizeof record->device - 1] = record->failure[sizeof record->failure - 1] = '\0';
    return whole;
}

static bool find_record(uint64_t pid, struct last_save *record)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", (int)pid);
    DIR *descriptors = opendir(path);
    if (!descriptors)
        return false;
    bool found = false;
    const struct dirent *entry;
    for (unsigned i = 0; !found && i < MAX_DESCRIPTORS && (entry = readdir(descriptors)); i++)
        found = read_record(dirfd(descriptors), entry->d_name, record);
    closedir(descriptors);
    record->pid = pid; /* as our own namespace numbers it */
    return found;
}

void last_save_find_all(struct buf *records)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        uint64_t pid;
        struct last_save record;
        if (number_parse(entry->d_name, 10, INT_MAX, &pid) && is_daemon(dirfd(processes), pid) &&
            find_record(pid, &record))
            BUF_PUSH(records, record);
    }
    closedir(processes);
}
