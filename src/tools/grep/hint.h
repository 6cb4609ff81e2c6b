/* Tells a person that a search has passed over the text in compressed files. */
#pragma once

#include "job/job.h"

/* Adds one line to standard error, if that is a terminal and the job's view has such files. */
void grep_hint_at_compressed(struct job *job);
