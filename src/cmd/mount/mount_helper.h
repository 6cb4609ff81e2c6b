/* vramfs as mount(8) calls it: `mount.vramfs SOURCE DIRECTORY [-sfnv] [-o OPTIONS]`. */
#pragma once

#include "config/options.h"

/* The exit statuses of mount(8). */
#define MOUNT_EXIT_USAGE 1
#define MOUNT_EXIT_FAILURE 32

/*
 * Whether we were started as a mount helper: under the name mount.*, or with the arguments that
 * mount.fuse passes on for a mount of type fuse.vramfs.
 */
bool mount_helper_called(int argc, char *const argv[]);

/* As options_parse(), for the helper's form of command line. */
int mount_helper_parse(int argc, char *const argv[], struct options *options, struct error *error);

void mount_helper_print_help(FILE *out);
