/* The grep kernels for an automaton whose whole table fits in local memory. */
#include "grep/grep_abi.h"

#define SMALL_TABLE 1
#include "grep/grep_table.h"

#include "grep/grep_core.h"
