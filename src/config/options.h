/* The command line of vramfs. */
#pragma once

#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "base/size.h"
#include "fs/fs.h"

enum action {
    ACTION_MOUNT,
    ACTION_REMOUNT,
    ACTION_NOTHING, /* mount -f */
    ACTION_HELP,
    ACTION_VERSION,
    ACTION_LIST_DEVICES,
    ACTION_CHECK,
    ACTION_BENCH,
    ACTION_BENCH_COMPRESSION,
};

enum cache_mode {
    CACHE_AUTO,
    CACHE_NONE,
    CACHE_FULL,
};

enum audience {
    AUDIENCE_DEFAULT, /* everybody if root mounts, else the owner */
    AUDIENCE_ALL,
    AUDIENCE_OWNER_AND_ROOT,
};

struct options {
    enum action action;
    const char *mountpoint;
    const char *sample; /* for ACTION_BENCH_COMPRESSION */
    struct size_spec size;
    char device[128];     /* empty for the default */
    char source[128];     /* the mount's name in df */
    char image[PATH_MAX]; /* empty for none */
    uint64_t save_every;  /* in nanoseconds; 0 for never */
    unsigned root_fields; /* FS_SET_MODE, FS_SET_UID and FS_SET_GID, for the options given */
    uint64_t slab_bytes;
    enum cache_mode cache;
    enum audience audience;
    bool foreground, fit, elastic, pin, async_dio, basic_fuse, auto_unmount;
    bool no_exec, suid, dev, sync, dirsync;
    struct fs_config fs;
};

/* A negative errno, with the reason, for a bad command line. Keeps pointers into `argv`. */
int options_parse(int argc, char *const argv[], struct options *options, struct error *error);

/* Its steps, for other forms of command line: the defaults, one option of -o, and their sum. */
void options_init(struct options *options);
int options_apply(struct options *options, const char *option, struct error *error);
int options_check(const struct options *options, struct error *error);

/* What options_apply() gives for a name that it does not know. */
#define UNKNOWN_MOUNT_OPTION (-ENOPROTOOPT)

static inline bool options_have_size(const struct options *options)
{
    return options->size.bytes || options->size.millionths;
}

/* As device_open() takes it. */
static inline const char *options_device(const struct options *options)
{
    return *options->device ? options->device : NULL;
}

void options_print_help(FILE *out);
