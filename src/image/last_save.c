#include "image/last_save.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "os/io.h"
#include "os/process.h"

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

static bool read_record(const struct process_descriptor *descriptor, void *context)
{
    struct last_save *record = context;
    if (!process_descriptor_is(descriptor, LINK_TARGET))
        return false;
    int fd =
        openat(descriptor->dir, descriptor->number, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    bool whole = fcntl(fd, F_GET_SEALS) >= 0 &&
                 io_transfer_at(fd, false, record, sizeof *record, 0) == sizeof *record;
    close(fd);
    record->mount[sizeof record->mount - 1] = record->image[sizeof record->image - 1] = '\0';
    record->device[sizeof record->device - 1] = record->failure[sizeof record->failure - 1] = '\0';
    return whole;
}

static bool add_record(pid_t pid, void *records)
{
    struct last_save record;
    struct process_name name = process_name(pid);
    if (strstr(name.text, "vramfs") &&
        process_find_descriptor(pid, MAX_DESCRIPTORS, read_record, &record)) {
        record.pid = (uint64_t)pid; /* as our own namespace numbers it */
        BUF_PUSH((struct buf *)records, record);
    }
    return false;
}

void last_save_find_all(struct buf *records)
{
    process_find(add_record, records);
}
