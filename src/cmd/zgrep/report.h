/*
 * Joins the outputs of tasks that run at once into that of one grep. Each task has a turn. Until it
 * comes, the task's output is held; a task with too much of it waits.
 */
#pragma once

#include <pthread.h>

#include "tools/grep/options.h"

struct report {
    const struct request *request;
    pthread_mutex_t lock;
    pthread_cond_t turn_passed;
    _Atomic uint64_t turn; /* changes under `lock` */

    /* These belong to the task whose turn it is. */
    bool found, failed;
    struct buf warnings; /* the lines about the patterns that have been shown */
};

/* One task's part. Set the first two fields, and leave the rest zero. */
struct section {
    struct report *report;
    uint64_t turn;
    bool found, failed;
    bool fatal;          /* the failure is not one file's, so the search ends with it */
    struct buf messages; /* lines for standard error */

    /* Private. */
    struct buf held;
    bool begun;
};

void section_await_turn(struct section *section);

/* Adds to standard output. */
void section_print(struct section *section, const char *data, size_t length);

/* Reports a file that cannot be searched. */
void section_file_error(struct section *section, const char *name, const char *reason);

void section_fatal(struct section *section, const char *reason);

/* Prints the rest, and passes the turn on. It ends the process if the search is decided. */
void section_end(struct section *section);
