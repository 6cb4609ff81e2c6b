/* vramfs --check and --list-devices: what this machine offers, and how to mend what it lacks. */
#pragma once

#include "config/options.h"

/*
 * Prints a line for each finding, and returns false if any is a failure. It forks, so call it
 * before any OpenCL call.
 */
bool check_setup(const struct options *options, FILE *out);

int check_list_devices(FILE *out, struct error *error);
