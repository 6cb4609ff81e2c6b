/*
 * The hidden directory /.vramfs. Its files and directories are called nodes, and have inode numbers
 * apart from those of the volume. The kernel caches nothing of them: no names, no attributes and no
 * data. This layer checks permissions itself.
 *
 * The functions are thread-safe. Those that serve a request never wait for a job, and return a
 * count, 0 or a negative errno.
 */
#pragma once

#include "fs/fs.h"

struct control;
struct control_handle;
struct jobs;

/* Whether the inode number is that of a node. */
static inline bool control_owns(uint64_t ino)
{
    return ino >> 62;
}

/* Whether that name in a directory of the volume leads to a node of this layer. */
bool control_owns_name(uint64_t dir, const char *name);

/* `owner` is the user who mounted the volume. Returns NULL without memory. */
struct control *control_create(struct fs *fs, uid_t owner);

/* See jobs_set_mountpoint(). */
void control_set_mountpoint(struct control *control, const char *path);

struct jobs *control_jobs(const struct control *control);

/*
 * Cancels all jobs, answers their waiting reads, frees the handles that are still open, and waits
 * for the jobs to end. Call it only when no more requests can arrive. control_destroy() calls it
 * too.
 */
void control_end_jobs(struct control *control);
void control_destroy(struct control *control);

/*
 * `dir` is a node, or a directory of the volume for which control_owns_name() accepts `name`. On
 * success `st->st_ino` is the node's number. Nodes have no reference counts, and a call on one that
 * no longer exists returns -ENOENT.
 */
int control_lookup(struct control *control, uint64_t dir, const char *name,
                   const struct caller *caller, struct stat *st);
int control_stat(struct control *control, uint64_t ino, struct stat *st);

/* As fs_list(), but `entry->inode` is NULL. */
int control_list(struct control *control, uint64_t dir, uint64_t cookie,
                 const struct caller *caller,
                 bool (*visit)(const struct fs_entry *entry, void *context), void *context);

/*
 * `flags` are those of open(). The handle keeps a copy of `caller`, and jobs that are started
 * through the handle have that caller's rights.
 */
int control_open(struct control *control, uint64_t ino, int flags, const struct caller *caller,
                 struct control_handle **out);
void control_close(struct control *control, struct control_handle *handle);

/* Creates a file and opens it. Sets `st` as control_lookup() does, and `out` as control_open(). */
int control_make(struct control *control, uint64_t dir, const char *name, int flags,
                 const struct caller *caller, struct stat *st, struct control_handle **out);
int control_remove(struct control *control, uint64_t dir, const char *name, bool directory,
                   const struct caller *caller);

/* A read that may be answered later, from another thread. */
struct control_read {
    /* Passed to both callbacks. It also identifies the read to control_interrupt(). */
    void *request;
    uint64_t offset;
    size_t size;

    /* Called exactly once, with bytes (none at the end) or a negative errno. */
    void (*reply)(void *request, const void *data, ssize_t length);

    /*
     * Called just before the read starts to wait, under the lock that control_interrupt() takes, so
     * that no interrupt is missed.
     */
    bool (*interrupted)(void *request);
};

void control_read(struct control *control, struct control_handle *handle, struct control_read read);

/* Answers that read with -EINTR if it is waiting, and otherwise does nothing. */
void control_interrupt(struct control *control, void *request);

ssize_t control_write(struct control *control, struct control_handle *handle, const void *data,
                      size_t length);

/* The sizes are those encoded in `command`; `out` may be the same memory as `in`. */
int control_ioctl(struct control *control, struct control_handle *handle, unsigned command,
                  const void *in, size_t in_size, void *out, size_t out_size);
