#include "image/image.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/sync.h"
#include "fs/changes.h"

void image_init(struct image *image, const char *path, const struct image_lock *file_lock,
                bool read_only)
{
    *image = (struct image){.path = path, .file_lock = file_lock, .read_only_so_far = read_only};
    pthread_mutex_init(&image->lock, NULL);
    sync_cond_init(&image->idle);
}

void image_destroy(struct image *image)
{
    pthread_cond_destroy(&image->idle);
    pthread_mutex_destroy(&image->lock);
}

bool image_writable(struct image *image, struct fs *fs)
{
    /* If the volume was remounted read-write and back again, a pending change is the only trace. */
    if (image->read_only_so_far && (!fs_read_only(fs) || changes_pending(fs)))
        image->read_only_so_far = false;
    return image->file_lock->path && !image->read_only_so_far;
}

struct image_report image_report(struct image *image)
{
    pthread_mutex_lock(&image->lock);
    struct image_report report = image->report;
    report.saved_at = (uint64_t)image->file.st_mtime;
    pthread_mutex_unlock(&image->lock);
    return report;
}

bool image_in_place(struct image *image)
{
    struct stat now;
    if (stat(image->path, &now))
        return false;
    pthread_mutex_lock(&image->lock);
    const struct stat *then = &image->file;
    bool same = now.st_dev == then->st_dev && now.st_ino == then->st_ino &&
                now.st_size == then->st_size && now.st_ctim.tv_sec == then->st_ctim.tv_sec &&
                now.st_ctim.tv_nsec == then->st_ctim.tv_nsec;
    pthread_mutex_unlock(&image->lock);
    return same;
}

int image_move_foreign_file(struct image *image, struct error *error)
{
    struct stat st;
    if (image_lock_in_place(image->file_lock) || image_in_place(image) || lstat(image->path, &st))
        return 0;
    char *kept;
    if (asprintf(&kept, "%s.keptXXXXXX", image->path) < 0)
        return error_no_memory(error);
    int fd = mkstemp(kept), status = fd < 0 || rename(image->path, kept) ? -errno : 0;
    if (fd >= 0)
        close(fd);
    if (status && fd >= 0)
        unlink(kept);
    if (status)
        error_format(error, "another file has taken the image's place, and cannot be moved: %s",
                     strerror(-status));
    else
        log_warning("%s is not the file that this volume was loaded from: it is kept as %s",
                    image->path, kept);
    free(kept);
    return status;
}

bool image_begin_save(struct image *image, uint64_t deadline)
{
    pthread_mutex_lock(&image->lock);
    while (image->saving && sync_cond_wait_until(&image->idle, &image->lock, deadline))
        continue;
    bool begun = !image->saving;
    image->saving = true;
    pthread_mutex_unlock(&image->lock);
    return begun;
}

void image_end_save(struct image *image, int status, const struct stat *file)
{
    pthread_mutex_lock(&image->lock);
    if (status != -ECANCELED)
        image->report.status = status;
    if (!status) {
        image->report.saves++;
        image->file = *file;
    }
    image->saving = false;
    pthread_cond_broadcast(&image->idle);
    pthread_mutex_unlock(&image->lock);
}
