/*
 * An image is the host file, a tar.lz4, that a volume is loaded from and saved to. struct image
 * tracks that file and how its saves went, and is thread-safe.
 *
 *   saver.c       the daemon's side: locks and loads the image, saves on a timer and at exit
 *   save.c        the job that saves, for saver.c and for `vramctl save` and `unmount`
 *   options.c     the command lines of those two
 *   load.c        fills a new volume from the image
 *   lz4_reader.c  decompresses for load.c, with the frame parser in lz4_frame.c
 *   header.c      the pax header that records the volume's settings
 *   lock.c        the lock file that keeps two mounts off one image
 *   last_save.c   shows `vramctl list` a daemon that is saving after its unmount
 *   claim.c       waits for that lock, or for its holder to finish saving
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
    const char *path; /* absolute, with no symlinks */
    /* Keeps other mounts off; unless it is held, the image is never written. */
    const struct image_lock *file_lock;
    atomic_bool read_only_so_far; /* the volume has only ever been read-only */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t idle;
    bool saving;
    struct image_report report;
    struct stat file; /* as it was loaded or saved; all zeros if neither */
};

void image_init(struct image *image, const char *path, const struct image_lock *file_lock,
                bool read_only);
void image_destroy(struct image *image);

/*
 * Whether the volume may be saved to the image: the lock is held, and the volume is or has been
 * mounted read-write.
 */
bool image_writable(struct image *image, struct fs *fs);

struct image_report image_report(struct image *image);

/* Whether the path still names the file that was last loaded or saved. */
bool image_in_place(struct image *image);

/*
 * Call it before a save. The path may have come to name some other file that the lock does not
 * cover, as when a disk is mounted over its directory. This renames such a file to
 * IMAGE.keptXXXXXX, so that the save does not destroy it.
 */
int image_move_foreign_file(struct image *image, struct error *error);

/*
 * Waits until no other save runs, since an older view could otherwise replace a newer one. Returns
 * false if one still runs at `deadline`, a clock_now().
 */
bool image_begin_save(struct image *image, uint64_t deadline);

/*
 * If `status` is 0, `file` describes what was written. -ECANCELED records neither success nor
 * failure.
 */
void image_end_save(struct image *image, int status, const struct stat *file);

/*
 * Reads the volume's settings from an image. If that does not exist: -ENOENT, with `error` unset.
 */
int image_read_settings(const char *path, struct image_settings *settings, struct error *error);

/*
 * Fills a new volume from the image, if that exists. The files may take more than the volume's
 * size, unless the image records a larger size, or compression or dedup that is now off. Gives up
 * with -EINTR once `stop_fd` is readable. After a failure the volume is fit only to be destroyed.
 *
 * IMAGE_OWNERS_APART means that the device is too small, but that a retry with `across_owners` may
 * fit. That shares equal chunks between the files of different owners, which lets users test
 * guesses at each other's files.
 */
#define IMAGE_OWNERS_APART (-EDQUOT)
int image_load(struct image *image, struct fs *fs, bool across_owners, int stop_fd,
               struct error *error);
