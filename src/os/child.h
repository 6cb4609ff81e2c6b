/*
 * Helper processes. Work that could crash, or use unbounded memory or time, runs in a child with
 * the caller's rights, so that it cannot take the daemon down.
 */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

#define CHILD_PASSED_FD 3

/* A zeroed struct means that no child is running. */
struct child {
    pid_t pid;
    int socket; /* connected to the child's standard input */
};

/*
 * Starts the program at `path`. The child gets no terminal, no environment but LD_LIBRARY_PATH, and
 * none of our descriptors but `passed`, which it finds as CHILD_PASSED_FD. `passed` must be -1, for
 * none, or above CHILD_PASSED_FD. Returns 0 or a negative errno.
 */
int child_start(struct child *child, const char *path, char *const arguments[], int passed);

/* Kills the child and returns its wait status, as waitpid() gives it. */
int child_stop(struct child *child);

/*
 * Starts a program of the system, as posix_spawnp() does, with `streams` as its standard input,
 * output and error. One that is -1 stays as ours. Returns 0 or a negative errno.
 */
int child_spawn_with_streams(pid_t *pid, const char *program, const char *const arguments[],
                             const int streams[3]);

/* Replaces this process, and returns only a negative errno. `words` is a list as in text/words.h.
 */
int child_exec(const char *path, const char *name, const struct buf *words);

/* For either end of the socket. Returns false if the other has gone. */
bool child_send(int socket, const void *data, size_t length);

/* For the child. Both return false unless all the bytes come. The second empties `buf` first. */
bool child_receive(void *data, size_t length);
bool child_receive_into(struct buf *buf, size_t length);

/*
 * For the child: opens a path below `root`, the daemon's mount point. Returns -1 with ESTALE unless
 * it is the very inode that the daemon meant, whatever has been renamed or mounted since.
 */
int child_open_on_mount(int root, const char *path, uint64_t flags, uint64_t ino);

struct child_rights {
    uid_t uid;
    gid_t gid;
    const gid_t *groups;
    size_t group_count;
};

/*
 * Call this in the child. It limits the child's resources, switches to `rights` if they are not
 * NULL and the child runs as root, and asks for `death_signal` when the thread that started the
 * child ends. Returns false, with errno set, on failure.
 */
bool child_confine(pid_t parent, const struct child_rights *rights, int death_signal);
