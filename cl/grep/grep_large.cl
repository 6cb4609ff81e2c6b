/*
 * The grep kernels for an automaton that needs the large table. They are a separate program, so
 * that the small ones compile sooner.
 */
#include "grep/grep_abi.h"

#define SMALL_TABLE 0
#include "grep/grep_table.h"

#include "grep/grep_core.h"
