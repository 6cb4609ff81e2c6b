/* The file that a volume is loaded from and saved to, and how its saves went. Safe from any thread.
 */
#pragma once

#include <pthread.h>

#include "image/header.h"
#include "image/lock.h"

struct image_report {
    uint64_t saves;
    uint64_t saved_at; /* when the file was written, in seconds since 1970; 0 if there is none */
    int status;        /* of the last save */
};

struct image {
    const char *path;                   /* absolute, with no symlinks */
    const struct image_lock *file_lock; /* against other mounts; if not held, it is never written */
    atomic_bool read_only_so_far;       /* the volume has only ever been read-only */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t idle;
    bool saving;
    struct image_report report;
    struct stat file; /* as it was loaded or saved; all zeros if neither */
};

void image_init(struct image *image, const char *path, const struct image_lock *file_lock,
                bool read_only);
void image_destroy(struct image *image);

/* Whether the volume is saved to it: once it is mounted read-write, or has been. */
bool image_writable(struct image *image, struct fs *fs);

struct image_report image_report(struct image *image);

/* Whether the path still names the file that was last loaded or saved. */
bool image_in_place(struct image *image);

/*
 * Before a save. If the path has come to lead past the lock to some other file, as when a disk is
 * mounted over its directory, gives that file another name.
 */
int image_move_foreign_file(struct image *image, struct error *error);

/* Saves take turns, or an older view could replace a newer. False if it is not free by `deadline`.
 */
bool image_begin_save(struct image *image, uint64_t deadline);

/* `file` is what was written, if `status` is 0. With -ECANCELED nothing is recorded. */
void image_end_save(struct image *image, int status, const struct stat *file);

/* What the image at `path` records of its volume. -ENOENT, with no reason, if there is none. */
int image_read_settings(const char *path, struct image_settings *settings, struct error *error);

/*
 * Fills a new volume from the file, if that exists. The files may take more than the volume's size,
 * unless the image is known to come from a roomier one. Gives up, with -EINTR, once `stop_fd` is
 * readable. After a failure the volume is fit only to be destroyed.
 *
 * IMAGE_OWNERS_APART says that the device is too small, but may do if equal chunks are shared
 * `across_owners`. Users could then test guesses at each other's files.
 */
#define IMAGE_OWNERS_APART (-EDQUOT)
int image_load(struct image *image, struct fs *fs, bool across_owners, int stop_fd,
               struct error *error);
