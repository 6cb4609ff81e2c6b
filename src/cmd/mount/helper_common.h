/* How the mount and umount helpers act on a volume: they are not its daemon. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* The volume's `stats`, or NULL with errno set. */
FILE *helper_open_stats(const char *mountpoint);

/* Whether a line has that start. If so, and there is `room`, `rest` gets what follows it. */
bool helper_find_line(FILE *stats, const char *start, char *rest, size_t room);

/* Runs a program to its end, which `*wait_status` tells as waitpid() does. Returns a negative
 * errno. */
int helper_run_program(const char *program, char *const arguments[], int *wait_status);
