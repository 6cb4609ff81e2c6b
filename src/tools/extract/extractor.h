/*
 * Runs vramfs-extract (src/cmd/extract), the program that extracts on the host the archives that
 * kernels cannot. vramctl and the daemon both start it, and look for it in their own directory.
 */
#pragma once

#include "base/log.h"
#include "os/child.h"
#include "proto/progress.h"
#include "tools/extract/listing.h"

#define EXTRACTOR_NAME "vramfs-extract"

/* With this exit status and no output, the daemon tells vramctl to run vramfs-extract itself. */
#define EXIT_NOT_OURS 125

struct extractor_order {
    const char *name; /* of the archive, for messages */
    const char *directory;
    /* The directory was made for this archive, which may therefore set its attributes. */
    bool made_directory;
    const struct selection_rules *rules; /* if they make no files, the directory is not opened */
    struct listing *listing;

    /*
     * vramctl sets `fd` to the open archive, which child_start() passes on. The daemon sets it to
     * -1, and sets the other fields of this group instead.
     */
    int fd;
    /* `archive` and `directory` are then paths from the root of the mount. */
    const char *mountpoint, *archive;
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
    uint64_t warnings; /* a mask of enum extract_warning */
};

/* Words the result's warnings as one line about the archive `name`. False if there are none. */
bool extracted_warning(const struct extracted *result, const char *name, struct error *warning);

/* Starts the program and waits for it. Returns 0, or a negative errno with `error` set. */
int extractor_run(const struct extractor_order *order, struct extracted *result,
                  struct error *error);

/*
 * The protocol with the program, on a socket that is its standard input. Its arguments are the name
 * and the directory, and from the daemon also the mount point and the archive.
 */

#define EXTRACTOR_VERSION 3
#define EXTRACTOR_RECORD_BYTES MIB /* the most that follow one report */

/* Sent to the program first, followed by `group_count` values of gid_t, and the rules' names and
 * exclusions. */
struct extractor_setup {
    uint32_t version, group_count;
    pid_t parent;
    uid_t uid;
    gid_t gid;
    mode_t umask;
    uint64_t archive_ino, directory_ino, made_directory;
    struct selection_settings settings;
    uint64_t name_bytes, exclusion_bytes;
};

/* The program sends these now and then. The last one has `ended` set. */
struct extractor_report {
    int32_t ended, status;
    uint64_t record_bytes; /* of whole records of the selection, which follow */
    struct ctl_progress progress;
    struct extracted result;
    struct error error;
};
