/*
 * Lets a job read the contents of the files in its view that are compressed in pieces. Each piece
 * is one chunk of the contents, and is decompressed when a window or a read needs it.
 */
#pragma once

#include "job/job.h"

struct contents;

/*
 * Replaces the `file` of each such entry. Any other compressed file gets the error -ENODATA, and a
 * damaged one -EBADMSG. The job's own input must take `input_bytes`. Call contents_close() whether
 * or not this succeeds, which puts the files back.
 */
int contents_open(struct job *job, size_t input_bytes, struct contents **out);
void contents_close(struct contents *contents);
