#include "jobs/image.h"

#include <errno.h>

#include "fs/changes.h"
#include "util/sync.h"

void image_init(struct image *image, const char *path, bool locked, bool read_only)
{
    *image = (struct image){.path = path, .locked = locked, .held_back = read_only};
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
    /* A change is the only trace of a remount that was undone again. */
    if (image->held_back && (!fs_read_only(fs) || changes_pending(fs)))
        image->held_back = false;
    return image->locked && !image->held_back;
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
