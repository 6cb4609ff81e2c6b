/*
 * Reads the bytes of files to the host: many ranges at once for the lines that a scan found, and
 * through a small cache for lines of context and for very long lines.
 */
#pragma once

#include "job/job.h"

/* The most that one call of reader_gather() takes. */
#define READER_GATHER_BYTES MIB
#define READER_GATHER_RANGES 8192U

/* A range of a file, and where its bytes are on the host. */
struct reader_range {
    const struct store_file *file;
    uint64_t start, end;
    char *data;
};

/* Set `job` and leave the rest zero. The functions return 0 or a negative errno. */
struct reader {
    struct job *job;
    uint64_t misses; /* how often the cache has been filled */

    /* Private. */
    struct reader_range lent[2]; /* the newer one first */
    struct reader_range cached;
    struct buf cache;
    size_t margin; /* how far the last fill read ahead */
};

void reader_free(struct reader *reader);

/* Fills the `data` of each range, which must start where that of the range before it ends. */
int reader_gather(struct reader *reader, const struct reader_range *ranges, size_t count);

/*
 * Lets the functions below use a gathered range instead of reading it again. The reader keeps the
 * last two. Call reader_return_ranges() before their bytes change.
 */
void reader_lend_range(struct reader *reader, const struct reader_range *range);
void reader_return_ranges(struct reader *reader);

/* Gives any range inside the file, in one piece. `*data` is valid until the reader's next use. */
int reader_get(struct reader *reader, const struct store_file *file, uint64_t start, size_t length,
               const char **data);

/* Moves `*at` forward to a line end, or to the end of the file. */
int reader_find_end(struct reader *reader, const struct store_file *file, uint64_t *at);

/* `*at` is the start of a line other than the first. Moves it to the start of the line before. */
int reader_step_back(struct reader *reader, const struct store_file *file, uint64_t *at);
