/* Reads a file to the host through a small cache, for lines of context and for very long lines. */
#pragma once

#include "job/job.h"

/* Set `job` and leave the rest zero. The functions return 0 or a negative errno. */
struct reader {
    struct job *job;
    const struct store_file *file; /* that the cache holds a range of */
    uint64_t start;
    struct buf cache;
};

void reader_free(struct reader *reader);

/* Gives any range inside the file, in one piece. `*data` is valid until the reader's next use. */
int reader_get(struct reader *reader, const struct store_file *file, uint64_t start, size_t length,
               const char **data);

/* Moves `*at` forward to a line end, or to the end of the file. */
int reader_find_end(struct reader *reader, const struct store_file *file, uint64_t *at);

/* `*at` is the start of a line other than the first. Moves it to the start of the line before. */
int reader_step_back(struct reader *reader, const struct store_file *file, uint64_t *at);
