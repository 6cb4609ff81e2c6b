#include "image/claim.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "os/newfile.h"
#include "text/pathname.h"

#define POLL_MILLISECONDS 20

/* How long a holder may still look mounted: umount returns before the daemon has learnt of it. */
#define UNMOUNT_GRACE (2 * SECOND)

static int refuse_holder(const char *path, struct image_holder holder, struct error *error)
{
    if (holder.state == IMAGE_MOUNTED)
        return error_set(error, -EBUSY,
                         "image %.400s is in use by the mount with pid %ld: unmount that first, or "
                         "name another image",
                         path, (long)holder.pid);
    return error_set(error, -EBUSY,
                     "the last mount of image %.300s, with pid %ld, has failed to save and still "
                     "holds the files: its log says why, and it keeps trying; 'kill -9 %ld' "
                     "discards them",
                     path, (long)holder.pid, (long)holder.pid);
}

static int await_lock(const char *path, bool read_only, int signal_fd, struct image_lock *lock,
                      struct error *error)
{
    uint64_t grace_end = clock_now() + UNMOUNT_GRACE;
    struct image_holder holder;
    bool told = false;
    int status;
    while ((status = image_lock_try(lock, path, &holder)) == -EAGAIN) {
        bool late = clock_now() > grace_end;
        if (holder.state == IMAGE_SAVE_FAILED || (holder.state == IMAGE_MOUNTED && late))
            return refuse_holder(path, holder, error);
        if (late && !told)
            log_warning("waiting for pid %ld to finish with image %s", (long)holder.pid, path);
        told = late;
        if (poll(&(struct pollfd){signal_fd, POLLIN, 0}, 1, POLL_MILLISECONDS) == 1)
            return error_set(error, -EINTR, "stopped while waiting for image %.400s", path);
    }
    /*
     * A read-only mount that cannot make the lock file cannot harm the image either, so needs no
     * lock.
     */
    if (!status || (read_only && (status == -EROFS || status == -EACCES)))
        return 0;
    return error_set(error, status,
                     "cannot make the lock file %.400s.lock: %s; put the image in a directory that "
                     "you may write to",
                     path, strerror(-status));
}

int image_acquire(const struct options *options, const char *mountpoint, int signal_fd, char **path,
                  struct image_lock *lock, struct error *error)
{
    *path = newfile_real_path(options->image);
    if (!*path) {
        int cause = errno;
        return error_set(error, -cause,
                         "cannot use image %.400s: %s; name a file in a directory that exists",
                         options->image, strerror(cause));
    }
    if (strlen(strrchr(*path, '/') + 1) > NAME_MAX - strlen(NEWFILE_LOCKED_SUFFIX))
        return error_set(error, -ENAMETOOLONG, "the name of image %.400s is too long: shorten it",
                         *path);
    if (pathname_lies_in(*path, mountpoint))
        return error_set(error, -EINVAL,
                         "image %.400s is inside its own mount: put it on another filesystem",
                         *path);
    return await_lock(*path, options->fs.read_only, signal_fd, lock, error);
}

int image_await_save(const char *path, const struct image_watch *watch, struct error *error)
{
    uint64_t grace_end = clock_now() + UNMOUNT_GRACE;
    for (enum image_state state; (state = image_watch_state(watch)) != IMAGE_FREE;) {
        if (state == IMAGE_SAVE_FAILED)
            return refuse_holder(path, (struct image_holder){state, watch->pid}, error);
        if (state != IMAGE_SAVING && clock_now() > grace_end) {
            log_warning("image %s is not saved yet: the volume is still mounted elsewhere", path);
            return 0;
        }
        clock_sleep(POLL_MILLISECONDS * MILLISECOND);
    }
    if (!image_watch_holder_died(watch))
        return 0;
    return error_set(error, -EIO,
                     "the daemon, with pid %ld, was killed or crashed: image %.400s is whole, but "
                     "may lack what changed since its last save",
                     (long)watch->pid, path);
}
