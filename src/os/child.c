#include "os/child.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/swap_safety.h"
#include "text/words.h"

#define MEMORY_BYTES (4 * GIB)
#define STACK_BYTES (64 * MIB)
#define REAP_SECONDS 1

/*
 * The one variable that a child inherits, because it may need it to load. The rest of the daemon's
 * environment is not the caller's to see.
 */
static char *library_path(void)
{
    for (char **entry = environ; entry && *entry; entry++)
        if (!strncmp(*entry, "LD_LIBRARY_PATH=", strlen("LD_LIBRARY_PATH=")))
            return *entry;
    return NULL;
}

/* Returns a positive errno, as posix_spawn() does. */
static int spawn(pid_t *pid, const char *path, char *const arguments[], int socket, int passed)
{
    char *environment[] = {library_path(), NULL};
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
    int failure = posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
    for (int fd = STDOUT_FILENO; !failure && fd <= STDERR_FILENO; fd++)
        failure = posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_WRONLY, 0);
    if (!failure && passed >= 0)
        failure = posix_spawn_file_actions_adddup2(&files, passed, CHILD_PASSED_FD);
    if (!failure)
        failure = posix_spawn_file_actions_addclosefrom_np(&files, CHILD_PASSED_FD + (passed >= 0));
    if (!failure)
        failure = posix_spawn(pid, path, &files, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

int child_start(struct child *child, const char *path, char *const arguments[], int passed)
{
    int ends[2];
    pid_t pid;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return -errno;
    swap_safety_mark_thread(false);
    int failure = spawn(&pid, path, arguments, ends[1], passed);
    swap_safety_mark_thread(true);
    close(ends[1]);
    if (failure)
        close(ends[0]);
    else
        *child = (struct child){pid, ends[0]};
    return -failure;
}

static void *reap_later(void *pid)
{
    TEMP_FAILURE_RETRY(waitpid(*(pid_t *)pid, NULL, 0));
    free(pid);
    return NULL;
}

static void abandon(pid_t pid)
{
    pthread_t thread;
    pid_t *copy = malloc(sizeof *copy);
    if (copy)
        *copy = pid;
    if (copy && pthread_create(&thread, NULL, reap_later, copy) == 0)
        pthread_detach(thread);
    else
        free(copy);
}

/*
 * A child that has files open on our own mount cannot exit once the FUSE workers have stopped. So
 * the wait is bounded, and after it a detached thread reaps the child.
 */
int child_stop(struct child *child)
{
    int how = SIGKILL;
    kill(child->pid, SIGKILL);
    uint64_t deadline = clock_now() + REAP_SECONDS * SECOND;
    pid_t ended;
    while (!(ended = waitpid(child->pid, &how, WNOHANG)) && clock_now() < deadline)
        usleep(100);
    if (!ended)
        abandon(child->pid);
    close(child->socket);
    *child = (struct child){0};
    return how;
}

int child_spawn_with_streams(pid_t *pid, const char *program, const char *const arguments[],
                             const int streams[3])
{
    posix_spawn_file_actions_t files;
    int failure = posix_spawn_file_actions_init(&files);
    if (failure)
        return -failure;
    for (int fd = STDIN_FILENO; !failure && fd <= STDERR_FILENO; fd++)
        if (streams[fd] >= 0)
            failure = posix_spawn_file_actions_adddup2(&files, streams[fd], fd);
    if (!failure)
        failure = posix_spawnp(pid, program, &files, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    return -failure;
}

int child_exec(const char *path, const char *name, const struct buf *words)
{
    struct buf line = {.failed = words->failed};
    words_add(&line, name);
    buf_add(&line, buf_string(words), words->length);
    char **arguments = words_to_arguments(&line);
    int status = arguments && execv(path, arguments) ? -errno : -ENOMEM;
    free(arguments);
    buf_free(&line);
    return status;
}

bool child_send(int socket, const void *data, size_t length)
{
    ssize_t sent = 0;
    for (size_t done = 0; sent >= 0 && done < length; done += (size_t)sent)
        sent = TEMP_FAILURE_RETRY(
            send(socket, (const char *)data + done, length - done, MSG_NOSIGNAL));
    return sent >= 0;
}

bool child_receive(void *data, size_t length)
{
    ssize_t got = 1;
    for (size_t done = 0; got > 0 && done < length; done += (size_t)got)
        got =
            TEMP_FAILURE_RETRY(recv(STDIN_FILENO, (char *)data + done, length - done, MSG_WAITALL));
    return got > 0;
}

bool child_receive_into(struct buf *buf, size_t length)
{
    buf_truncate(buf, 0);
    return buf_extend(buf, length) && child_receive(buf->data, length);
}

int child_open_on_mount(int root, const char *path, uint64_t flags, uint64_t ino)
{
    struct open_how how = {.flags = flags, .resolve = RESOLVE_BENEATH | RESOLVE_NO_XDEV};
    struct stat st;
    struct statfs volume;
    path += strspn(path, "/");
    int fd = (int)syscall(SYS_openat2, root, *path ? path : ".", &how, sizeof how);
    if (fd < 0 || (!fstat(fd, &st) && st.st_ino == ino && !fstatfs(fd, &volume) &&
                   volume.f_type == FUSE_SUPER_MAGIC))
        return fd;
    close(fd);
    errno = ESTALE;
    return -1;
}

static bool limit(unsigned resource, rlim_t most)
{
    struct rlimit now;
    if (getrlimit(resource, &now))
        return false;
    now.rlim_cur = now.rlim_max = min_u64(now.rlim_max, most);
    return setrlimit(resource, &now) == 0;
}

/* The limit is added to what is mapped already, which under a sanitizer is terabytes. */
static bool limit_memory(void)
{
    char text[32] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file)
        return false;
    bool known = fgets(text, sizeof text, file) != NULL;
    fclose(file);
    return known &&
           limit(RLIMIT_AS, (rlim_t)strtoul(text, NULL, 10) * (rlim_t)getpagesize() + MEMORY_BYTES);
}

/* A daemon that is not root has no rights to give up, and could take on no others. */
static bool become_caller(const struct child_rights *rights)
{
    if (!rights || geteuid() != 0)
        return true;
    /* A user namespace may forbid setgroups(), and then root is the only possible caller. */
    return (setgroups(rights->group_count, rights->groups) == 0 || rights->uid == 0) &&
           setresgid(rights->gid, rights->gid, rights->gid) == 0 &&
           setresuid(rights->uid, rights->uid, rights->uid) == 0;
}

bool child_confine(pid_t parent, const struct child_rights *rights, int death_signal)
{
    /* The signal is asked for last, since a change of user cancels it. */
    bool confined = swap_safety_disinherit() && limit_memory() && limit(RLIMIT_CORE, 0) &&
                    limit(RLIMIT_STACK, STACK_BYTES) && become_caller(rights) &&
                    !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
                    !prctl(PR_SET_PDEATHSIG, death_signal);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    return confined;
}
