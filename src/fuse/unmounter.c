#include "fuse/unmounter.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "fuse/daemon.h"
#include "os/io.h"
#include "proto/protocol.h"

#define PAUSE (5 * MILLISECOND)

/*
 * Opens the directory that holds the mount point, if our mount is there. The user may own the
 * directories on the way, and could otherwise turn one into a symlink to have root unmount
 * something else.
 */
static int open_parent(const struct daemon *daemon, uint64_t mount_id)
{
    const char *name = strrchr(daemon->mountpoint, '/') + 1;
    char *path = strndup(daemon->mountpoint, (size_t)(name - daemon->mountpoint));
    int parent = path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    free(path);
    struct statx st;
    if (parent < 0 || (!statx(parent, name, AT_STATX_DONT_SYNC | AT_SYMLINK_NOFOLLOW, 0, &st) &&
                       makedev(st.stx_dev_major, st.stx_dev_minor) == daemon->volume &&
                       st.stx_mnt_id == mount_id))
        return parent;
    close(parent);
    return -1;
}

static int try_once(const struct daemon *daemon)
{
    int parent = open_parent(daemon, daemon->unmounter.mount_id);
    if (parent < 0)
        return -EXDEV;
    char path[sizeof(struct fd_path) + NAME_MAX];
    snprintf(path, sizeof path, "%s%s", fd_path(parent).text, strrchr(daemon->mountpoint, '/'));
    int status = umount2(path, UMOUNT_NOFOLLOW) ? -errno : 0;
    close(parent);
    return status;
}

static void *run(void *argument)
{
    struct daemon *daemon = argument;
    uint64_t deadline = clock_now() + CTL_UNMOUNT_SECONDS * SECOND;
    int status;
    while ((status = try_once(daemon)) == -EBUSY && clock_now() < deadline)
        clock_sleep(PAUSE);
    /* A daemon that is not root's unmounts through fusermount3, on its way out. */
    if (status == -EPERM)
        kill(getpid(), SIGTERM);
    return NULL;
}

/* The caller holds the lock. */
static int start(struct daemon *daemon, uint64_t mount_id)
{
    struct unmounter *unmounter = &daemon->unmounter;
    if (unmounter->joinable && pthread_tryjoin_np(unmounter->thread, NULL))
        return -EALREADY;
    unmounter->mount_id = mount_id;
    int code = pthread_create(&unmounter->thread, NULL, run, daemon);
    unmounter->joinable = !code;
    return -code;
}

int unmounter_start(struct daemon *daemon, uint64_t mount_id)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int parent = open_parent(daemon, mount_id);
    if (parent < 0)
        return -EXDEV;
    close(parent);
    pthread_mutex_lock(&lock);
    int status = start(daemon, mount_id);
    pthread_mutex_unlock(&lock);
    return status;
}

void unmounter_join(struct unmounter *unmounter)
{
    if (unmounter->joinable)
        pthread_join(unmounter->thread, NULL);
}
