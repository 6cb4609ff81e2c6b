/* The host's processes, as /proc shows them. One that has ended, or is not ours, shows nothing. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Calls `test` for each process until it returns true, and returns whether it did. */
bool process_find(bool (*test)(pid_t pid, void *context), void *context);

/* An entry of /proc/PID/fd. It is valid during the call that it is passed to. */
struct process_descriptor {
    pid_t pid;
    int dir;            /* /proc/PID/fd */
    const char *number; /* the entry's name in `dir` */
};

/* The same for the lowest `limit` descriptors of a process. */
bool process_find_descriptor(pid_t pid, unsigned limit,
                             bool (*test)(const struct process_descriptor *, void *context),
                             void *context);

/* Whether the descriptor's link reads `target`, which is under 64 bytes long. */
bool process_descriptor_is(const struct process_descriptor *descriptor, const char *target);

/* The name that a process gave itself, which may hold any bytes. It is empty if unknown. */
struct process_name {
    char text[64];
};

struct process_name process_name(pid_t pid);
