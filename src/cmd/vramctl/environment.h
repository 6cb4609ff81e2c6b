/* Passes on to the daemon what it cannot see for itself: the caller's environment. */
#pragma once

#include "proto/request.h"

/* Adds the options that stand for the locale, the terminal and the variables that apply. */
void environment_add_options(const struct operation *operation, struct buf *words);
