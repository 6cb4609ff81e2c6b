/*
 * What the mount and umount helpers share. They run apart from a volume's daemon, so they learn
 * about the volume from its `stats` file and act on it through other programs.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Opens the volume's `stats` file. Returns NULL with errno set on failure. */
FILE *helper_open_stats(const char *mountpoint);

/*
 * Returns whether a line begins with `start`. If so, and `room` is not 0, copies the remainder of
 * that line to `rest`.
 */
bool helper_find_line(FILE *stats, const char *start, char *rest, size_t room);

/*
 * Runs a program and waits for it. `*wait_status` is as from waitpid(), or -1. Returns 0, or a
 * negative errno if the program could not be started.
 */
int helper_run_program(const char *program, char *const arguments[], int *wait_status);
