#include "cmd/vramctl/unmount/unmount.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cmd/vramctl/loop.h"
#include "cmd/vramctl/other_mounts.h"
#include "cmd/vramctl/unmount/detach.h"
#include "cmd/vramctl/unmount/holders.h"
#include "cmd/vramctl/volumes/volumes.h"
#include "image/lock.h"
#include "image/options.h"
#include "lib/mount_table.h"
#include "text/quote.h"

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

static struct holder_search search_for(const struct mount *mount)
{
    return (struct holder_search){mount->device, mount->id, .this_mount_only = mount->borrows_ctl};
}

/*
 * A volume that has another mount outlives this one. One that is empty may get files from the
 * programs that the unmount `waits` for.
 */
static bool would_lose_files(const struct mount *mount, bool waits)
{
    struct holder_search search = search_for(mount);
    struct volume volume = {0};
    struct buf paths = {0};
    mount_table_list(0, mount->device, &paths);
    bool last = paths.length <= strlen(buf_string(&paths)) + 1;
    buf_free(&paths);
    return last && !volume_ask(mount->root, mount->folder, &volume) && !*volume.image &&
           !*volume.backing && (volume.inodes > 1 || (waits && holders_exist(&search)));
}

static bool user_agrees(const struct mount *mount)
{
    struct buf room = {0};
    char answer[16];
    fprintf(stderr,
            "unmount: %s has no image, so its files will be lost; --save FILE would keep "
            "them.\nUnmount it? [y/N] ",
            quote_name(mount->root, &room));
    buf_free(&room);
    if (!fgets(answer, sizeof answer, stdin))
        return false;
    answer[strcspn(answer, "\r\n")] = '\0';
    return !strcasecmp(answer, "y") || !strcasecmp(answer, "yes");
}

int unmount_confirm(const struct mount *mount, const struct place *place,
                    const struct request *request, struct error *error)
{
    if (strcmp(place->binding.path, "/") != 0)
        return error_set(error, -EINVAL, "%.250s is not a mount point: its volume is at %.250s",
                         place->real_path, mount->root);
    bool asks = !save_options(request)->yes && !request->output && isatty(STDIN_FILENO) &&
                isatty(STDERR_FILENO) && would_lose_files(mount, save_options(request)->wait);
    if (asks && !user_agrees(mount))
        return error_set(error, -ECANCELED, "%.400s stays mounted", mount->root);
    return 0;
}

int unmount_report_busy(const struct mount *mount, const struct error *error)
{
    struct holder_search search = search_for(mount);
    struct loop_name loop;
    fprintf(stderr, "unmount: %s\n", error->text);
    bool has_holders = holders_print(&search, stderr);
    if (has_holders)
        fputs("End these processes, or add --wait.\n", stderr);
    if (loop_find(mount->root, &loop))
        fprintf(stderr, "A loop device has a file open; 'losetup -d %s' removes it.\n", loop.path);
    else if (!has_holders && geteuid())
        fputs("No process of yours uses it; 'sudo fuser -vm' lists those of others.\n", stderr);
    return operation_unmount.failure_status;
}

/* The control file is closed meanwhile, or it would keep the mount busy for everybody else. */
static int await_holders(struct mount *mount, struct error *error)
{
    struct holder_search search = search_for(mount);
    if (!holders_exist(&search))
        return 0;
    close(mount->ctl);
    fputs("unmount: waiting for:\n", stderr);
    holders_print(&search, stderr);
    while (holders_exist(&search))
        clock_sleep(HOLDERS_PAUSE);
    mount->ctl = mount->borrows_ctl ? mount_open_volume_ctl(mount->device)
                                    : mount_open_ctl(mount->root, mount->device);
    if (mount->ctl < 0)
        return error_set(error, -ENODEV, "%.400s has gone meanwhile", mount->root);
    syncfs(mount->ctl);
    return 0;
}

static int seal(const struct mount *mount, struct error *error)
{
    uint64_t deadline = clock_now() + BUSY_TIME;
    while (ioctl(mount->ctl, CTL_SEAL)) {
        int cause = errno;
        if (cause == EPERM)
            return error_set(error, -cause, "only root and the volume's owner may unmount it");
        if (cause != EBUSY && cause != EALREADY)
            return error_set(error, -cause, "cannot reach the daemon: %s", strerror(cause));
        if (clock_now() > deadline)
            return error_set(error, -cause, "%.400s is busy: %s", mount->root,
                             cause == EBUSY ? "files are open on it"
                                            : "another unmount is under way");
        clock_sleep(BUSY_PAUSE);
    }
    return 0;
}

static int seal_if_idle(const struct mount *mount, struct error *error)
{
    /*
     * Refuse before sealing: the seal would give such a process errors, and the unmount would then
     * fail anyway.
     */
    struct holder_search search = search_for(mount);
    search.directories_only = true;
    if (holders_exist(&search))
        return error_set(error, -EBUSY, "%.400s is busy: it is a working directory", mount->root);
    return mount->borrows_ctl ? 0 : seal(mount, error);
}

static bool is_redirected_to(const struct mount *mount)
{
    struct stat st;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fd != mount->ctl && !fstat(fd, &st) && st.st_dev == mount->device)
            return true;
    return false;
}

/* The open files of a process that we may not see show only as a seal that fails. */
static int seal_when_idle(struct mount *mount, struct error *error)
{
    if (!mount->borrows_ctl && is_redirected_to(mount))
        return error_set(error, -EDEADLK,
                         "it would wait for itself: its input or output is a file of the volume");
    for (bool told = false;; told = true) {
        int status = await_holders(mount, error);
        if (!status)
            status = seal_if_idle(mount, error);
        if (status != -EBUSY)
            return status;
        if (!told)
            fprintf(stderr, "unmount: %s; waiting\n", error->text);
    }
}

int unmount_prepare(struct mount *mount, bool wait, struct error *error)
{
    if (chdir("/"))
        return error_set(error, -EIO, "cannot leave the working directory: %s", strerror(errno));
    return wait ? seal_when_idle(mount, error) : seal_if_idle(mount, error);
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
    int status = detach_mount(mount->root, false, error);
    bool late = clock_now() > seal_end;
    sem_post(&monitor.returned);
    if (watched)
        pthread_join(thread, NULL);
    sem_destroy(&monitor.returned);
    return status ? status : late && !monitor.gone_in_time;
}

/* The kernel lets only root and the user who mounted unmount. The latter owns the control file. */
static bool needs_daemon(const struct mount *mount)
{
    struct stat st;
    return geteuid() && !fstat(mount->ctl, &st) && st.st_uid != geteuid();
}

/* Waits longer than the daemon tries, so that it cannot succeed after we have reported failure. */
static int await_detach(const struct mount *mount, struct error *error)
{
    uint64_t deadline = clock_now() + 2 * SECOND * CTL_UNMOUNT_SECONDS;
    for (struct holder_search top; holder_search_init(&top, mount->root) &&
                                   top.device == mount->device && top.mount_id == mount->id;
         clock_sleep(BUSY_PAUSE))
        if (clock_now() > deadline)
            return error_set(error, -EBUSY, "cannot unmount %.400s: %s", mount->root,
                             strerror(EBUSY));
    return 0;
}

/* The descriptor would keep the mount busy, so the seal has to outlast it. */
static int detach_sealed(struct mount *mount, struct error *error)
{
    uint64_t seal_end = clock_now() + SEAL_TIME;
    bool by_daemon = needs_daemon(mount);
    if (by_daemon ? ioctl(mount->ctl, CTL_UNMOUNT, &mount->id) : ioctl(mount->ctl, CTL_LINGER))
        return errno == EXDEV
                   ? error_set(error, -EPERM,
                               "%.400s is not the mount that the daemon made, so only root may "
                               "remove it",
                               mount->root)
                   : error_set(error, -EIO, "cannot reach the daemon: %s", strerror(errno));
    close(mount->ctl);
    mount->ctl = -1;
    int status = by_daemon ? await_detach(mount, error) : detach_by(mount, seal_end, error);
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
        outcome = mount->borrows_ctl ? detach_mount(mount->root, false, error)
                                     : detach_sealed(mount, error);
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

int unmount_dead(const struct request *request, const struct place *place, struct error *error)
{
    struct volume_mount mount;
    int cause = place->binding.status;
    if ((cause != -ENOTCONN && cause != -ECONNABORTED) ||
        !volume_table_find(request->paths[0], &mount))
        return 1;
    if (request->output)
        return error_set(error, cause,
                         "the daemon of %.400s has ended, so there is nothing to save: leave out "
                         "--save",
                         mount.path);
    int status = detach_mount(mount.path, true, error);
    if (status)
        return status;
    fputs("unmount: warning: the daemon had died, so whatever it had not saved is lost\n", stderr);
    if (request->json)
        puts("{\"operation\": \"unmount\", \"exit_status\": 0}");
    return 0;
}
