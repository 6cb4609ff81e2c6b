/* Finds and sets up loop devices. */
#pragma once

#include "base/log.h"

#define LOOP_SECTOR_BYTES 512

struct loop_name {
    char path[32];
};

/* Returns a descriptor for loop_attach(), or a negative errno. */
int loop_open_control(struct error *error);

/*
 * Returns whether that file, or one under that folder, is behind some loop device. If so, it sets
 * `name` to the device.
 */
bool loop_find(const char *real_path, struct loop_name *name);

/*
 * Puts `file`, which must be open with O_DIRECT, behind a free loop device. The device keeps the
 * file open until it is detached.
 */
int loop_attach(int control, int file, const char *real_path, struct loop_name *name,
                struct error *error);
