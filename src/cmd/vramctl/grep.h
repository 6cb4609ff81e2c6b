/* Chooses who serves `vramctl grep`: the daemons, vramfs-zgrep or the system's grep. */
#pragma once

#include "lib/command.h"

/*
 * Returns 0 if the daemons are to answer, or refuse, the words of the command's message. Otherwise
 * it replaces this process with the program that can, and returns only a failure to do so. The
 * first `implied_bytes` of the words stand for the environment. No input is read.
 */
int grep_hand_over(struct command *command, size_t implied_bytes, struct error *error);
