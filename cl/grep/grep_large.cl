/* The grep kernels for any other automaton. A program of their own lets the rest compile sooner. */
#include "grep/grep_abi.h"

#define SMALL_TABLE 0
#include "grep/grep_table.h"

#include "grep/grep_core.h"
