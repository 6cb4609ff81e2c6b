/*
 * Drops the lines that lack a string which every match contains. Most searches of logs select few
 * lines, and piping all the others to grep would cost as much as decoding them.
 */
#pragma once

#include "tools/grep/options.h"

struct sieve {
    const char *literal;
    size_t length;      /* 0 if all lines must be kept */
    bool keeps_numbers; /* a dropped line leaves an empty one */
};

/* The result points into the options. */
struct sieve sieve_plan(const struct grep_options *options);

/* Takes whole lines, moves what is kept of them to the start, and returns its length. */
size_t sieve_apply(const struct sieve *sieve, char *text, size_t length);
