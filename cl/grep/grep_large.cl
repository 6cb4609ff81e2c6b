/* The grep kernels for any other automaton. A program of their own lets the rest compile sooner. */

#define SMALL_TABLE 0
#include "grep_table.h"

#include "grep_core.h"
