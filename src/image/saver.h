/* Keeps a mount's image: its lock, the load, and the saves that nobody asks for. */
#pragma once

#include "fuse/daemon.h"

/*
 * Checks the image's path and takes its lock, waiting for a mount that is still saving. A signal on
 * `signal_fd` ends that wait, and the load. Sets `daemon->saver`, which is NULL without --image;
 * the other functions allow for that.
 */
int saver_claim(struct daemon *daemon, int signal_fd, struct error *error);

/* For a mount with no size: adds the image's size and compression options to the daemon's options.
 */
int saver_adopt_settings(struct saver *saver, struct error *error);

/* With the filesystem and the control directory made, and nothing mounted. */
int saver_load(struct saver *saver, bool across_owners, struct error *error);

/* Returns once there is a signal, or the volume is unmounted. Meanwhile, does --save-every. */
void saver_serve(struct daemon *daemon, int signal_fd);

/* With the mount gone and no job left: returns only when all is saved, however long that takes. */
void saver_save_last(struct saver *saver);

/* Last of all, so that a mount that waits for the lock finds the device's memory free. */
void saver_free(struct saver *saver);
