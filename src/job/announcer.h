/*
 * vramctl raises the inotify events of its own jobs (os/announce.h). For a command file or a
 * background job, a helper process does that, with the caller's rights.
 */
#pragma once

#include "job/job.h"

/*
 * Announces files below `dir`, whose path from the volume's root is the first `length` bytes of the
 * job's `output_path`. `paths` is a list as in text/words.h. This waits for the helper unless the
 * job is stopped, so the caller holds no lock and no workspace.
 */
void announcer_run(struct job *job, struct inode *dir, size_t length, const struct buf *paths);

/* Does not return if this process was started as that helper. */
void announcer_main(int argc, char *argv[]);
