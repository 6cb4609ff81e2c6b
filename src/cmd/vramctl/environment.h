/* What the daemon cannot know of its caller. */
#pragma once

#include "proto/request.h"

/* Adds the options that stand for the locale, the terminal and the variables that apply. */
void environment_add_options(const struct operation *operation, struct buf *words);
