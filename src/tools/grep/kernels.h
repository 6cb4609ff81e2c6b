/* grep's kernels, for small automata, large ones and bit-parallel ones. */
#pragma once

#include "grep/grep_abi.h"
#include "kernels/kernel.h"

extern const struct kernel kernel_grep_bodies, kernel_grep_heads, kernel_grep_list,
    kernel_grep_large_bodies, kernel_grep_large_heads, kernel_grep_large_list,
    kernel_grep_nfa_bodies, kernel_grep_nfa_heads, kernel_grep_nfa_list;

/* The kernels above, ended by NULL, for job_type.kernels. */
extern const struct kernel *const grep_kernels[];
