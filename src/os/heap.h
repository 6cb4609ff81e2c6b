/* Keeps the daemon from holding on to host memory that it has freed. */
#pragma once

/* Configures malloc. Call it before the first thread is started. */
void heap_init(void);

/* Gives free pages back to the system. */
void heap_trim(void);

/* Calls heap_trim(), unless the last trim was so recent that another would cost too much. */
void heap_trim_throttled(void);
