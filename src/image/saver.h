/*
 * The saver manages a mount's image for the daemon: it locks and loads the image, and saves it for
 * --save-every and after the unmount. Call the functions in the order below.
 */
#pragma once

#include "config/options.h"
#include "job/runner.h"

struct saver;

/*
 * Checks the image's path and takes its lock, waiting for a mount that is still saving. A signal on
 * `signal_fd` ends that wait, and later the load. Without --image, `*out` is left alone; the other
 * functions but saver_adopt_settings() accept a NULL saver.
 */
int saver_open(struct options *options, const char *mountpoint, int signal_fd, struct saver **out,
               struct error *error);

/*
 * For a mount that was given no size: takes the size, --compress, --dedup and --elastic from the
 * image, and adds them to the options that saver_open() was given.
 */
int saver_adopt_settings(struct saver *saver, struct error *error);

/* Loads the image. Call it once the filesystem and control directory exist, before mounting. */
int saver_load(struct saver *saver, struct fs *fs, struct jobs *jobs, bool across_owners,
               struct error *error);

/* Returns once `signal_fd` or `end_fd` is readable. Until then, saves as --save-every asks. */
void saver_serve(struct saver *saver, int signal_fd, int end_fd);

/*
 * Call it with the mount gone and no job left. Retries until all is saved, however long that takes,
 * unless the device is lost.
 */
void saver_save_last(struct saver *saver);

/*
 * Releases the lock. Call it last, so that a mount that waits for the lock finds the device's
 * memory free.
 */
void saver_free(struct saver *saver);
