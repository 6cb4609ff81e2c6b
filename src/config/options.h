/* The settings of a mount, and the command line that gives them. table.c lists every option. */
#pragma once

#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "base/buf.h"
#include "base/size.h"
#include "fs/fs.h"

enum action {
    ACTION_MOUNT,
    ACTION_REMOUNT,
    ACTION_NOTHING, /* mount -f, which only checks the options */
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

/* Which users may enter the mount. */
enum allowed_users {
    ALLOW_DEFAULT, /* everybody if root mounts, else the owner */
    ALLOW_ALL,
    ALLOW_OWNER_AND_ROOT,
};

struct options {
    enum action action;
    const char *mountpoint;
    const char *sample; /* the file for ACTION_BENCH_COMPRESSION */
    struct size_spec size;
    char device[128];                        /* empty for the default */
    char source[128];                        /* the mount's name in df */
    char image[PATH_MAX];                    /* empty for none */
    char backing[PATH_MAX], spill[PATH_MAX]; /* empty for none */
    struct size_spec resident, keep_free;    /* zeroed if not given */
    uint64_t save_every;                     /* in nanoseconds; 0 for never */
    unsigned root_fields; /* FS_SET_MODE, FS_SET_UID and FS_SET_GID, if those options were given */
    uint64_t slab_bytes;
    enum cache_mode cache;
    enum allowed_users allowed_users;
    bool foreground, fit, elastic, pin, async_dio, basic_fuse, auto_unmount, trust_times;
    bool no_exec, suid, dev, sync, dirsync;
    struct fs_config fs;
};

/* For a bad command line, returns a negative errno and sets `error`. Keeps pointers into `argv`. */
int options_parse(int argc, char *const argv[], struct options *options, struct error *error);

/*
 * Checks the command line of a mount, and adds all of it but the mount point to `words` (see
 * text/words.h), in a form that means the same in any working directory.
 */
int options_record(int argc, char *const argv[], struct buf *words, struct error *error);

/*
 * The steps of options_parse(), for the mount helper. options_init() sets the defaults,
 * options_apply() takes one NAME or NAME=VALUE of -o, and options_check() tests that the options
 * make sense together.
 */
void options_init(struct options *options);
int options_apply(struct options *options, const char *option, struct error *error);
int options_check(const struct options *options, struct error *error);

/* What options_apply() gives for a name that it does not know. */
#define UNKNOWN_MOUNT_OPTION (-ENOPROTOOPT)

static inline bool options_have_size(const struct options *options)
{
    return size_spec_given(options->size);
}

/* The choice of devices in the form that device_open() takes: NULL for the default. */
static inline const char *options_device(const struct options *options)
{
    return *options->device ? options->device : NULL;
}

void options_print_help(FILE *out);
