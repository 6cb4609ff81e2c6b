/* What the files that replace functions of libc and of CUDA have in common. */
#pragma once

/* Marks a function that replaces one of the same name. All other names in the library are hidden.
 */
#define EXPORT __attribute__((visibility("default")))

/*
 * Returns the definition of `name` that the program would have got without this library, or NULL.
 * The result is kept in `*cache`, which starts as NULL.
 */
void *next_definition(void *_Atomic *cache, const char *name);
