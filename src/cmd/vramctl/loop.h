/* Loop devices. */
#pragma once

#include "base/log.h"

#define LOOP_SECTOR_BYTES 512

struct loop_name {
    char path[32];
};

/* Returns a descriptor for loop_attach(), or a negative errno. */
int loop_open_control(struct error *error);

/* Whether some device has the file of that real path behind it, and which. */
bool loop_find(const char *real_path, struct loop_name *name);

/* Puts `file`, open with O_DIRECT, behind a free device. That keeps it open until it is detached.
 */
int loop_attach(int control, int file, const char *real_path, struct loop_name *name,
                struct error *error);
