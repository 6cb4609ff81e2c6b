#include "image/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_FLAGS (O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY)

static char *path_for(const char *image)
{
    char *path;
    return asprintf(&path, "%s.lock", image) < 0 ? NULL : path;
}

static int set_state(int fd, enum image_state state)
{
    return fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = state}) ? -errno : 0;
}

static struct image_holder holder_of(int fd)
{
    struct flock range = {.l_type = F_WRLCK, .l_len = 1};
    if (fcntl(fd, F_GETLK, &range) || range.l_type == F_UNLCK)
        return (struct image_holder){IMAGE_FREE, 0};
    bool known = range.l_len >= IMAGE_LOADING && range.l_len <= IMAGE_SAVE_FAILED;
    return (struct image_holder){known ? (enum image_state)range.l_len : IMAGE_MOUNTED,
                                 range.l_pid};
}

/* Whether `path` still names the open file. The last holder removes it, maybe after our open(). */
static bool still_named(int fd, const char *path)
{
    struct stat held, named;
    return !fstat(fd, &held) && !lstat(path, &named) && held.st_dev == named.st_dev &&
           held.st_ino == named.st_ino;
}

int image_lock_try(struct image_lock *lock, const char *image, struct image_holder *holder)
{
    char *path = path_for(image);
    if (!path)
        return -ENOMEM;
    int fd = open(path, O_RDWR | O_CREAT | OPEN_FLAGS, 0600);
    int status = fd < 0 ? -errno : set_state(fd, IMAGE_LOADING);
    if (!status && still_named(fd, path)) {
        *lock = (struct image_lock){path, fd};
        return 0;
    }
    if (fd >= 0) {
        *holder = holder_of(fd);
        close(fd);
        status = !status || status == -EACCES ? -EAGAIN : status;
    }
    free(path);
    return status;
}

void image_lock_advance(struct image_lock *lock, enum image_state state)
{
    int status = lock->path ? set_state(lock->fd, state) : 0;
    if (status)
        log_error("cannot update the lock on %s: %s", lock->path, strerror(-status));
}

/*
 * A lock file is always empty. One with contents is somebody's own file that merely has this name.
 */
static bool is_removable(const struct image_lock *lock)
{
    struct stat st;
    return !fstat(lock->fd, &st) && !st.st_size && still_named(lock->fd, lock->path);
}

void image_lock_release(struct image_lock *lock)
{
    if (!lock->path)
        return;
    if (is_removable(lock))
        unlink(lock->path);
    close(lock->fd);
    free(lock->path);
    *lock = (struct image_lock){0};
}

bool image_lock_in_place(const struct image_lock *lock)
{
    return lock->path && still_named(lock->fd, lock->path);
}

struct image_holder image_lock_holder(const char *image)
{
    struct image_watch watch;
    struct image_holder holder = {IMAGE_FREE, 0};
    if (image_watch_begin(&watch, image))
        holder = holder_of(watch.file.fd);
    image_watch_end(&watch);
    return holder;
}

bool image_watch_begin(struct image_watch *watch, const char *image)
{
    char *path = path_for(image);
    *watch = (struct image_watch){.file = {path, path ? open(path, O_RDONLY | OPEN_FLAGS) : -1}};
    if (watch->file.fd < 0)
        return false;
    struct image_holder holder = holder_of(watch->file.fd);
    watch->pid = holder.pid;
    return holder.state != IMAGE_FREE;
}

void image_watch_end(struct image_watch *watch)
{
    if (watch->file.fd >= 0)
        close(watch->file.fd);
    free(watch->file.path);
}

enum image_state image_watch_state(const struct image_watch *watch)
{
    struct image_holder holder = holder_of(watch->file.fd);
    return holder.pid == watch->pid ? holder.state : IMAGE_FREE;
}

bool image_watch_holder_died(const struct image_watch *watch)
{
    return is_removable(&watch->file);
}
