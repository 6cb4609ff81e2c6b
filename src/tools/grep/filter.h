/* Which files and directories grep leaves out. */
#pragma once

#include "tools/grep/options.h"

/*
 * Whether to search the file, or enter the directory. `name` is an operand as it was given, or else
 * the base name of something found below one. Past `deadline`, a clock_now(), the function may give
 * up and return either answer.
 */
bool grep_filter_admits(const struct grep_options *options, const char *name, bool directory,
                        bool operand, uint64_t deadline);
