/* Counts where the bytes of host-to-device copies went, and prints that at exit if asked to. */
#pragma once

#include "base/log.h"

/* How one copy ended. For all but the first, the program's own call was made. */
enum outcome {
    ON_DEVICE,
    NOT_MAPPED,
    FILE_GONE,
    PAGES_CHANGED,
    PAGES_UNKNOWN,
    PAST_END,
    SOURCE_PINNED,
    OTHER_TARGET,
    CAPTURING,
    STREAM_BUSY,
    NO_ROOM,
    FAILED, /* report_failure() has the cause */
    OUTCOME_COUNT,
};

void report_copy(enum outcome outcome, uint64_t bytes);

/* Counts bytes that were not copied at all, because the program maps the file's own memory. */
void report_shared(uint64_t bytes);

/* Keeps the first cause that it is given. Returns FAILED. */
enum outcome report_failure(const struct error *cause);

/* Whether the user asked for the report. Without one, copies from other memory are not counted. */
bool report_wanted(void);
