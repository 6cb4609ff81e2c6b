/* Keeps a mount's image: its lock, the load, and the saves that nobody asks for. */
#pragma once

#include "config/options.h"
#include "job/runner.h"

struct saver;

/*
 * Checks the image's path and takes its lock, waiting for a mount that is still saving. A signal on
 * `signal_fd` ends that wait, and the load. Sets `*out`, which is NULL without --image;
 * the other functions allow for that.
 */
int saver_claim(struct options *options, const char *mountpoint, int signal_fd, struct saver **out,
                struct error *error);

/* For a mount with no size: adds the image's size and compression options to the daemon's options.
 */
int saver_adopt_settings(struct saver *saver, struct error *error);

/* With the filesystem and the control directory made, and nothing mounted. */
int saver_load(struct saver *saver, struct fs *fs, struct jobs *jobs, bool across_owners,
               struct error *error);

/* Returns once `signal_fd` or `end_fd` is readable. Meanwhile, does --save-every. */
void saver_serve(struct saver *saver, int signal_fd, int end_fd);

/* With the mount gone and no job left: returns only when all is saved, however long that takes. */
void saver_save_last(struct saver *saver);

/* Last of all, so that a mount that waits for the lock finds the device's memory free. */
void saver_free(struct saver *saver);
