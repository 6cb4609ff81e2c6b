#include "cmd/vramctl/unmount.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cmd/vramctl/other_mounts.h"
#include "image/lock.h"

/*
 * How long to retry a busy mount. Closes reach the daemon late, and other programs may hold a mount
 * for a moment.
 */
#define BUSY_TIME SECOND
#define BUSY_PAUSE (5 * MILLISECOND)
#define SEAL_TIME (CTL_LINGER_SECONDS * SECOND)
#define EXIT_MILLISECONDS 3000

static pid_t daemon_pid(const struct mount *mount)
{
    return ioctl(mount->ctl, CTL_PID);
}

/* Whether the output file is on the volume, through this mount or through another. */
static bool is_on_volume(const struct output *output, const struct mount *mount)
{
    struct stat st;
    return !output->binding.status || (!fstat(output->file.fd, &st) && st.st_dev == mount->device);
}

static void borrow_volume_ctl(struct mount *mount)
{
    int ctl = mount_open_volume_ctl(mount->device);
    if (ctl < 0)
        return;
    close(mount->ctl);
    mount->ctl = ctl;
    mount->borrows_ctl = true;
}

int save_prepare(struct mount *mount, const struct output *output, struct error *error)
{
    if (mount->folder)
        borrow_volume_ctl(mount);
    if (output->real_path && is_on_volume(output, mount))
        return error_set(error, -EINVAL,
                         "%.400s is inside the volume itself: save to another filesystem",
                         output->real_path);
    struct image_holder holder =
        output->real_path ? image_lock_holder(output->real_path) : (struct image_holder){0};
    /* We could replace the daemon's save with an older view, or with another format. */
    if (holder.state != IMAGE_FREE && holder.pid == daemon_pid(mount))
        return error_set(error, -EINVAL,
                         "%.400s is this volume's own image: name no file to save to that",
                         output->real_path);
    if (holder.state != IMAGE_FREE)
        return error_set(error, -EBUSY,
                         "%.400s is the image of the mount with pid %ld: name another file",
                         output->real_path, (long)holder.pid);
    syncfs(mount->ctl);
    return 0;
}

/* Returns a process whose working directory is on the mount, as far as we may see, or 0. */
static long find_process_inside(const struct mount *mount)
{
    DIR *processes = opendir("/proc");
    size_t length = strlen(mount->root);
    long found = 0;
    for (const struct dirent *entry; processes && !found && (entry = readdir(processes));) {
        char link[NAME_MAX + sizeof "/cwd"], path[PATH_MAX] = "";
        struct stat st;
        snprintf(link, sizeof link, "%s/cwd", entry->d_name);
        if (isdigit((unsigned char)*link) &&
            readlinkat(dirfd(processes), link, path, sizeof path - 1) > 0 &&
            !strncmp(path, mount->root, length) && (!path[length] || path[length] == '/') &&
            !fstatat(dirfd(processes), link, &st, 0) && st.st_dev == mount->device)
            found = strtol(entry->d_name, NULL, 10);
    }
    if (processes)
        closedir(processes);
    return found;
}

static int seal(const struct mount *mount, struct error *error)
{
    uint64_t deadline = clock_now() + BUSY_TIME;
    while (ioctl(mount->ctl, CTL_SEAL)) {
        int cause = errno;
        if (cause == EPERM)
            return error_set(error, -cause,
                             "only root and the user who mounted the volume may unmount it");
        if (cause != EBUSY && cause != EALREADY)
            return error_set(error, -cause, "cannot reach the daemon: %s", strerror(cause));
        if (clock_now() > deadline)
            return error_set(error, -cause, "%.400s is busy: %s", mount->root,
                             cause == EBUSY ? "files are open on it; 'fuser -m' lists by whom"
                                            : "another unmount is under way");
        clock_sleep(BUSY_PAUSE);
    }
    return 0;
}

int unmount_prepare(const struct mount *mount, const struct place *place, struct error *error)
{
    if (strcmp(place->binding.path, "/") != 0)
        return error_set(error, -EINVAL, "%.250s is not a mount point: its volume is at %.250s",
                         place->real_path, mount->root);
    /*
     * Refuse before sealing: the seal would give such a process errors, and the unmount would then
     * fail anyway.
     */
    long process = chdir("/") ? 0 : find_process_inside(mount);
    if (process)
        return error_set(error, -EBUSY,
                         "%.400s is busy: process %ld has its working directory there", mount->root,
                         process);
    return mount->borrows_ctl ? 0 : seal(mount, error);
}

/*
 * fusermount3 has one exit status for all failures, so `message` gets the first line that it
 * prints.
 */
static int run_fusermount(const char *root, char *message, size_t room)
{
    int ends[2], exit_status = -1;
    posix_spawn_file_actions_t actions;
    if (pipe2(ends, O_CLOEXEC))
        return -errno;
    char *arguments[] = {"fusermount3", "-u", "--", (char *)root, NULL};
    pid_t child;
    int code = posix_spawn_file_actions_init(&actions);
    if (!code) {
        code = posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
        if (!code)
            code = posix_spawnp(&child, *arguments, &actions, NULL, arguments, environ);
        posix_spawn_file_actions_destroy(&actions);
    }
    close(ends[1]);
    if (!code)
        TEMP_FAILURE_RETRY(waitpid(child, &exit_status, 0));
    ssize_t length = code ? snprintf(message, room, "cannot run fusermount3: %s", strerror(code))
                          : read(ends[0], message, room - 1);
    message[length > 0 ? length : 0] = '\0';
    message[strcspn(message, "\n")] = '\0';
    close(ends[0]);
    return code ? -code : exit_status ? -EBUSY : 0;
}

static int detach(const char *root, struct error *error)
{
    char message[256] = "";
    uint64_t deadline = clock_now() + BUSY_TIME;
    int status;
    do {
        status = umount2(root, UMOUNT_NOFOLLOW) ? -errno : 0;
        if (status == -EPERM)
            status = run_fusermount(root, message, sizeof message);
        if (status == -EBUSY)
            clock_sleep(BUSY_PAUSE);
    } while (status == -EBUSY && clock_now() < deadline);
    if (status)
        error_format(error, "cannot unmount %.300s: %s", root,
                     *message ? message : strerror(-status));
    return status;
}

/*
 * An unmount removes the mount at once, but returns only when the kernel has forgotten every cached
 * file, which for millions outlasts the seal. So a thread looks meanwhile whether the mount has
 * gone.
 */
struct detach_monitor {
    const struct mount *mount;
    uint64_t seal_end;
    sem_t returned;
    bool gone_in_time;
};

static void *monitor_detach(void *argument)
{
    struct detach_monitor *monitor = argument;
    struct timespec halfway = clock_timespec(monitor->seal_end - SEAL_TIME / 2);
    struct stat st;
    if (TEMP_FAILURE_RETRY(sem_clockwait(&monitor->returned, CLOCK_MONOTONIC, &halfway)))
        monitor->gone_in_time = !stat(monitor->mount->root, &st) &&
                                st.st_dev != monitor->mount->device &&
                                clock_now() <= monitor->seal_end;
    return NULL;
}

/* Returns 1 if the mount has gone, but perhaps only after `seal_end`. */
static int detach_by(const struct mount *mount, uint64_t seal_end, struct error *error)
{
    struct detach_monitor monitor = {.mount = mount, .seal_end = seal_end};
    pthread_t thread;
    sem_init(&monitor.returned, 0, 0);
    bool watched = !pthread_create(&thread, NULL, monitor_detach, &monitor);
    int status = detach(mount->root, error);
    bool late = clock_now() > seal_end;
    sem_post(&monitor.returned);
    if (watched)
        pthread_join(thread, NULL);
    sem_destroy(&monitor.returned);
    return status ? status : late && !monitor.gone_in_time;
}

/* The descriptor would keep the mount busy, so the seal has to outlast it. */
static int detach_sealed(struct mount *mount, struct error *error)
{
    uint64_t seal_end = clock_now() + SEAL_TIME;
    if (ioctl(mount->ctl, CTL_LINGER))
        return error_set(error, -EIO, "cannot reach the daemon: %s", strerror(errno));
    close(mount->ctl);
    mount->ctl = -1;
    int status = detach_by(mount, seal_end, error);
    if (status < 0)
        mount->ctl = mount_open_ctl(mount->root, mount->device);
    else if (status)
        return error_set(error, -ETIME,
                         "the volume is unmounted, but that took so long that it was writable "
                         "again: the last changes may be missing from a file given with --save");
    return status;
}

/*
 * Waits for the daemon to end, so that the device's memory is free on return. If the daemon stays,
 * this tells the user why.
 */
static void await_exit(dev_t volume, pid_t daemon, int process)
{
    if (other_mounts_report(volume, daemon) || process < 0 ||
        poll(&(struct pollfd){process, POLLIN, 0}, 1, EXIT_MILLISECONDS) ||
        other_mounts_report_foreign(volume, daemon) || !geteuid())
        return;
    fprintf(stderr,
            "unmount: warning: the daemon, pid %ld, has not ended yet; another user's mount "
            "namespace, such as a container's, may still have the volume\n",
            (long)daemon);
}

int unmount_finish(struct mount *mount, int outcome, struct error *error)
{
    pid_t daemon = daemon_pid(mount);
    int process = (int)syscall(SYS_pidfd_open, daemon, 0);
    sigset_t all, before;
    sigfillset(&all); /* a stop by Ctrl-Z could outlast the seal */
    sigprocmask(SIG_BLOCK, &all, &before);
    if (!outcome)
        outcome = mount->borrows_ctl ? detach(mount->root, error) : detach_sealed(mount, error);
    if (outcome > 0)
        fprintf(stderr, "unmount: the save failed, so %s stays mounted\n", mount->root);
    /* Closing the descriptor lifts the seal too, but that reaches the daemon only after we exit. */
    if (outcome && mount->ctl >= 0 && !mount->borrows_ctl)
        ioctl(mount->ctl, CTL_UNSEAL);
    if (!outcome && !mount->borrows_ctl)
        other_mounts_unseal(mount->device, daemon);
    sigprocmask(SIG_SETMASK, &before, NULL);

    if (!outcome)
        await_exit(mount->device, daemon, process);
    if (process >= 0)
        close(process);
    return outcome;
}
