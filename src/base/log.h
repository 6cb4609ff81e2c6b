/* Messages for people: the daemon's log, and reasons handed back to a caller. */
#pragma once

#include "base/base.h"

/* Lines go to standard error until this is called, and to syslog afterwards. */
void log_to_syslog(void);

/* Call this if standard error is systemd's journal: each line then starts with its priority. */
void log_to_journal(void);

void log_error(const char *format, ...) PRINTF_LIKE(1, 2);
void log_warning(const char *format, ...) PRINTF_LIKE(1, 2);

/*
 * For warnings that a user can trigger at will: logs at most once a minute for each `next`, a
 * variable that starts as 0 and holds the earliest time of the next warning.
 */
void log_warning_rarely(_Atomic uint64_t *next, const char *format, ...) PRINTF_LIKE(2, 3);

/* Why something failed and what to try, as one sentence with no newline. */
struct error {
    char text[640];
};

void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Fills in the reason and gives `code` back, for `return error_set(error, -EINVAL, ...)`. */
#define error_set(error, code, ...) (error_format(error, __VA_ARGS__), (code))

#define error_no_memory(error) error_set(error, -ENOMEM, "out of host memory")
