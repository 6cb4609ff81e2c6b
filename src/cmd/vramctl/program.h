/* Runs another program, such as fusermount3 or systemctl, for its status and what it says. */
#pragma once

#include "base/log.h"

/*
 * Looks for `arguments[0]` on the PATH, and waits for it. Returns 0 if it succeeded, 1 if it
 * failed, or a negative errno if it could not be run. `said` gets the first line that it printed on
 * either output, or why it could not be run.
 */
int program_run(const char *const arguments[], struct error *said);
