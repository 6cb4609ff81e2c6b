/* Keeps the daemon from holding on to host memory that it has freed. */
#pragma once

/* Before the first thread. */
void heap_init(void);

/* Gives free pages back to the system. */
void heap_trim(void);

/* The same, unless that was done a moment ago. */
void heap_trim_now_and_then(void);
