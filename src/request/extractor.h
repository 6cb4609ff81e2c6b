/*
 * Runs vramfs-extract, the program that unpacks on the host what kernels cannot. vramctl and the
 * daemon both start it, and find it beside themselves.
 */
#pragma once

#include "request/progress.h"
#include "util/child.h"
#include "util/log.h"

#define EXTRACTOR_NAME "vramfs-extract"

/* With this exit status, and no output, the daemon leaves an archive to vramctl. */
#define EXIT_NOT_OURS 125

struct extractor_order {
    const char *name; /* of the archive, for messages */
    const char *directory;

    /* From vramctl: the open archive, as for child_start(). From the daemon: -1, and the rest. */
    int fd;
    const char *mountpoint, *archive; /* both paths are from the root of the mount */
    uint64_t archive_ino, directory_ino;
    struct child_rights rights;
    mode_t umask;

    /* Called every few milliseconds. A negative errno stops the work. */
    int (*watch)(void *context, struct ctl_progress progress);
    void *context;
};

struct extracted {
    uint64_t members, bytes;
};

int extractor_run(const struct extractor_order *order, struct extracted *result,
                  struct error *error);

/*
 * What the two say to each other, on the program's standard input. Its arguments are the name and
 * the directory, and from the daemon also the mount point and the archive.
 */

#define EXTRACTOR_VERSION 1

/* Followed by the groups. */
struct extractor_greeting {
    uint32_t version, group_count;
    pid_t parent;
    uid_t uid;
    gid_t gid;
    mode_t umask;
    uint64_t archive_ino, directory_ino;
};

/* Sent now and then, until one has `ended`. */
struct extractor_report {
    int32_t ended, status;
    struct ctl_progress progress;
    struct extracted result;
    struct error error;
};
