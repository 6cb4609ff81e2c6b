/* Tells whether the program has written to pages of a private mapping of a file. */
#pragma once

#include "preload/report.h"

/* Returns ON_DEVICE if no page of the range has been written to. It reads none of them in. */
enum outcome pages_check(struct byte_range addresses);
