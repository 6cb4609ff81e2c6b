/* Writes the text of a file, compressed or not, into a pipe. */
#pragma once

#include "cmd/zgrep/sieve.h"

/*
 * A reader that leaves early is no failure, but the caller must block SIGPIPE. The text before any
 * damage is written. The reason for a failure does not name the file.
 */
int feed_text(int from, int to, struct sieve sieve, struct error *error);
