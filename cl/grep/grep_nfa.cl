/* The grep kernels for a bit-parallel automaton. */
#include "grep/grep_abi.h"

#define SMALL_TABLE 0
#define BIT_PARALLEL
#include "grep/grep_bits.h"

#include "grep/grep_core.h"
