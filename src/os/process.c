#include "os/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/size.h"
#include "os/io.h"

bool process_find(bool (*test)(pid_t pid, void *context), void *context)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(processes));) {
        uint64_t pid;
        found = number_parse(entry->d_name, 10, INT_MAX, &pid) && test((pid_t)pid, context);
    }
    closedir(processes);
    return found;
}

bool process_find_descriptor(pid_t pid, unsigned limit,
                             bool (*test)(const struct process_descriptor *, void *context),
                             void *context)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *descriptors = opendir(path);
    if (!descriptors)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && limit && (entry = readdir(descriptors));) {
        if (entry->d_name[0] == '.')
            continue;
        found = test(&(struct process_descriptor){pid, dirfd(descriptors), entry->d_name}, context);
        limit--;
    }
    closedir(descriptors);
    return found;
}

bool process_descriptor_is(const struct process_descriptor *descriptor, const char *target)
{
    char link[64];
    ssize_t length = readlinkat(descriptor->dir, descriptor->number, link, sizeof link);
    return length == (ssize_t)strlen(target) && !memcmp(link, target, (size_t)length);
}

struct process_name process_name(pid_t pid)
{
    struct process_name name = {""};
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/comm", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, name.text, sizeof name.text);
    close_if_open(fd);
    if (length > 0)
        name.text[length - 1] = '\0'; /* in place of the newline */
    return name;
}
