/* vramfs as umount(8) calls it: `umount.fuse.vramfs DIRECTORY [-flnrv] [-t TYPE] [-N NS]`. */
#pragma once

#include <stdbool.h>

bool umount_helper_called(int argc, char *const argv[]);

/* Unmounts, and waits for the save of any image. Returns an exit status. */
int umount_helper_run(int argc, char *argv[]);
