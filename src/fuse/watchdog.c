#include "fuse/watchdog.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Not "vramfs", or `pkill -9 vramfs` would take it too. */
#define NAME "fuse-watchdog"
#define CHECK_MILLISECONDS 1000

/*
 * Memory that the daemon and the watchdog share. While a thread is stuck in the kernel, nothing
 * reports the daemon's crash, so the watchdog polls /proc. It polls only while `waits` is not 0,
 * and otherwise sleeps until the daemon sends it a byte.
 */
struct watchdog_shared {
    atomic_uint waits;
    atomic_bool awake;
    unsigned connection;

    /* The daemon's directory in /proc. That may be in another PID namespace than getpid(). */
    char daemon[16];
};

static struct watchdog_shared *map_shared(int fd)
{
    struct watchdog_shared *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return shared == MAP_FAILED ? NULL : shared;
}

/* In the daemon */

static bool answers(struct watchdog *watchdog)
{
    char byte;
    return TEMP_FAILURE_RETRY(read(watchdog->child.socket, &byte, 1)) == 1;
}

static bool wake(struct watchdog *watchdog)
{
    return send(watchdog->child.socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

void watchdog_start(struct watchdog *watchdog)
{
    int fd = memfd_create(NAME, MFD_CLOEXEC);
    if (fd < 0)
        return;
    char *arguments[] = {NAME, NULL};
    struct watchdog_shared *shared = ftruncate(fd, sizeof *shared) ? NULL : map_shared(fd);
    watchdog->shared = shared;
    bool started =
        shared && readlink("/proc/self", shared->daemon, sizeof shared->daemon - 1) > 0 &&
        !child_start(&watchdog->child, "/proc/self/exe", arguments, fd) && answers(watchdog);
    close(fd);
    if (!started)
        watchdog_stop(watchdog);
}

void watchdog_attach(struct watchdog *watchdog, dev_t volume)
{
    if (!watchdog->shared)
        return;
    watchdog->shared->connection = minor(volume);
    if (!volume || major(volume) || !wake(watchdog) || !answers(watchdog))
        watchdog_stop(watchdog);
}

void watchdog_stop(struct watchdog *watchdog)
{
    if (watchdog->child.pid)
        child_stop(&watchdog->child);
    if (watchdog->shared)
        munmap(watchdog->shared, sizeof *watchdog->shared);
    watchdog->shared = NULL;
}

void watchdog_begin_wait(struct watchdog *watchdog)
{
    if (!watchdog->shared)
        return;
    watchdog->shared->waits++;
    /* If wake() fails, the watchdog has unread bytes already, or has exited. */
    if (!watchdog->shared->awake)
        wake(watchdog);
}

void watchdog_end_wait(struct watchdog *watchdog)
{
    if (watchdog->shared)
        watchdog->shared->waits--;
}

/* In the watchdog process, which leaves its descriptors to be closed when it exits */

/*
 * Opens the root of fusectl, which has each connection's abort file. Root can make a detached mount
 * of it, which keeps no other mount busy. Other users need the one under /sys.
 */
static int open_connections(void)
{
    long context = syscall(SYS_fsopen, "fusectl", 0), root = -1;
    if (context >= 0 && !syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
        root = syscall(SYS_fsmount, context, 0, 0);
    return root >= 0 ? (int)root : open("/sys/fs/fuse/connections", O_PATH);
}

/*
 * Reads the daemon's /proc status. The daemon is dying if its main thread has exited, has a SIGKILL
 * pending, or is waiting for the other threads before a core dump.
 */
static bool is_dying(FILE *status)
{
    char *line = NULL;
    size_t room = 0;
    bool dying = false;
    fflush(status); /* or the old text may be read again from the buffer */
    rewind(status);
    while (getline(&line, &room, status) > 0) {
        const char *value = line + strcspn(line, "\t");
        if (!strncmp(line, "SigPnd:", strlen("SigPnd:")))
            dying |= strtoull(value, NULL, 16) >> (SIGKILL - 1) & 1;
        dying |= !strcmp(line, "State:\tZ (zombie)\n") || !strcmp(line, "CoreDumping:\t1\n");
    }
    free(line);
    return dying;
}

/*
 * Sleeps until the daemon is in a wait, and then for CHECK_MILLISECONDS more. Returns false once
 * the daemon has exited.
 */
static bool await_next_check(struct watchdog_shared *shared)
{
    char bytes[256];
    shared->awake = false;
    if (!shared->waits && TEMP_FAILURE_RETRY(read(STDIN_FILENO, bytes, sizeof bytes)) <= 0)
        return false;
    shared->awake = true;
    struct pollfd hang_up = {.fd = STDIN_FILENO};
    return poll(&hang_up, 1, CHECK_MILLISECONDS) <= 0;
}

static bool watch(struct watchdog_shared *shared)
{
    char path[64], mounted;
    int connections = open_connections();
    if (connections < 0 || write(STDIN_FILENO, "", 1) != 1 ||
        TEMP_FAILURE_RETRY(read(STDIN_FILENO, &mounted, 1)) != 1)
        return false;
    snprintf(path, sizeof path, "%u/abort", shared->connection);
    int abort_file = openat(connections, path, O_WRONLY);
    snprintf(path, sizeof path, "/proc/%s/status", shared->daemon);
    FILE *status = abort_file < 0 ? NULL : fopen(path, "r");
    if (!status)
        return false;
    bool good = write(STDIN_FILENO, "", 1) == 1, dying = false;
    while (good && !dying && await_next_check(shared))
        dying = is_dying(status);
    fclose(status);
    return good && (!dying || write(abort_file, "1", 1) == 1);
}

void watchdog_main(int argc, char *argv[])
{
    if (argc != 1 || strcmp(argv[0], NAME) != 0)
        return;
    /* A service manager's SIGTERM comes to all of a service, and the daemon may die stopping. */
    signal(SIGTERM, SIG_IGN);
    prctl(PR_SET_NAME, NAME);
    struct watchdog_shared *shared = map_shared(CHILD_PASSED_FD);
    _exit(shared && !chdir("/") && watch(shared) ? EXIT_SUCCESS : EXIT_FAILURE);
}
