/* vramfs --check and --list-devices: what this machine offers, and how to mend what it lacks. */
#pragma once

#include "config/options.h"

/* Prints a line for each finding. Returns false if any is a failure. Call it before OpenCL. */
bool check_setup(const struct options *options, FILE *out);

int check_list_devices(FILE *out, struct error *error);
