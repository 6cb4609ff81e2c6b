/*
 * Runs vramfs-extract, the program that unpacks on the host what kernels cannot. vramctl and the
 * daemon both start it, and find it beside themselves.
 */
#pragma once

#include "base/child.h"
#include "base/log.h"
#include "proto/progress.h"

#define EXTRACTOR_NAME "vramfs-extract"

/* With this exit status, and no output, the daemon leaves an archive to vramctl. */
#define EXIT_NOT_OURS 125

struct extractor_order {
    const char *name; /* of the archive, for messages */
    const char *directory;
    bool made_directory; /* for this archive, which may then give it its attributes */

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

/* What is odd about an archive whose members could all be made. */
enum extract_warning {
    WARNING_NO_END_MARKER = 1,
    WARNING_TRAILING_BYTES = 2,
    WARNING_EARLIER_ZIP = 4,
    WARNING_LOST_ACL = 8,
};

struct extracted {
    uint64_t members, bytes;
    uint64_t warnings; /* of enum extract_warning */
};

/* Puts them in words, as one line about the archive `name`. False if there are none. */
bool extracted_warning(const struct extracted *result, const char *name, struct error *warning);

int extractor_run(const struct extractor_order *order, struct extracted *result,
                  struct error *error);

/*
 * What the two say to each other, on the program's standard input. Its arguments are the name and
 * the directory, and from the daemon also the mount point and the archive.
 */

#define EXTRACTOR_VERSION 2

/* Followed by the groups. */
struct extractor_setup {
    uint32_t version, group_count;
    pid_t parent;
    uid_t uid;
    gid_t gid;
    mode_t umask;
    uint64_t archive_ino, directory_ino, made_directory;
};

/* Sent now and then, until one has `ended`. */
struct extractor_report {
    int32_t ended, status;
    struct ctl_progress progress;
    struct extracted result;
    struct error error;
};
