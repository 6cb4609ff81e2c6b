/*
 * What the files of this folder share.
 *
 * A *node* is the inode of a backed volume. It knows its file by device, inode number and
 * generation, and finds it by the name under which it was last seen. No descriptor is kept for
 * that, since a tree may have millions of files, and since a directory that has left the folder
 * must be out of reach.
 *
 * Lock order: inode locks, of two the lower number first; backing->renaming; a node's `fds_lock`;
 * backing->lock.
 */
#pragma once

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "fs/backing/backing.h"
#include "fs/backing/folder.h"
#include "os/io.h"
#include "store/residency/cache.h"

#define RECENT_NODES 128

struct node {
    struct inode inode;
    struct backing *backing;
    dev_t device;
    ino_t number;
    uint64_t generation; /* see locate_generation() */

    /* Under backing->lock. */
    struct table_link link;
    bool listed; /* it is in backing->nodes and in the list, which hold one reference together */
    struct node *older, *newer;
    struct node *parent; /* it holds a reference; NULL for the root */
    char *name;          /* NULL if it has none */
    bool temporary;      /* the name is one of ours, to be removed with the node */
    uint64_t named_at;   /* backing->namings when it last got a name through the mount */
    int recent;          /* its place in backing->recent, or -1 */
    bool kept;           /* changed under the inode's lock too */
    uid_t keeper;

    /* Under the inode's lock. */
    struct stat st; /* as last seen */
    bool removed;   /* its name was removed through the mount */

    /* The rest is for a regular file. */
    struct store_origin origin;
    bool trusted;      /* nobody could change the file unseen when its cache was begun */
    bool overtaken;    /* it has changed in the folder while it had writers here */
    bool is_new;       /* write_fd comes from making the file, and awaits its first open */
    bool only_appends; /* write_fd has O_APPEND */
    int watch;         /* see freshness.c; -1 for none */
    unsigned handles, writers;
    struct caller writer; /* who it is written as; without groups */
    _Atomic enum folder_change change;
    _Atomic uint64_t cached_bytes; /* read for the card since the host's copy was last dropped */

    /* These change under both the inode's lock and `fds_lock`, and are -1 while closed. */
    pthread_rwlock_t fds_lock;
    int read_fd, write_fd;
    bool holds_unnamed; /* write_fd is of an O_TMPFILE file, and stays until that has a name */
};

struct backing {
    struct fs *fs;
    char *path;
    int root;   /* an O_PATH descriptor of the folder */
    int events; /* an inotify descriptor, or -1 */
    bool trust_times;
    _Atomic dev_t volume;
    struct budget budget; /* unlimited, since the kernel decides how many inodes it remembers */
    _Atomic unsigned unnamed_count;
    _Atomic uint64_t namings; /* counts the calls of node_set_name() */

    /* Held exclusively while a name changes in the folder and in its node. */
    pthread_rwlock_t renaming;

    pthread_mutex_t lock; /* guards the rest */
    struct table nodes;
    struct node *oldest, *newest;
    bool stopped;

    /* See recent.c. */
    struct recent {
        struct node *node;
        int fd;
        uint64_t time;
    } recent[RECENT_NODES];
    unsigned next_recent;
    pthread_cond_t wake;
    pthread_t thread;
    bool started, thread_sleeps;
};

static inline struct node *node_of(struct inode *inode)
{
    return (struct node *)inode;
}

static inline int status_of(long result)
{
    return result < 0 ? -errno : (int)result;
}

/* credentials.c */

/*
 * Makes this thread's system calls run as the caller, until credentials_end(). That does nothing if
 * `caller` is NULL or the daemon is not root. credentials_end() keeps errno.
 */
int credentials_begin(const struct caller *caller);
void credentials_end(void);

/* Sets the umask of this thread alone. */
int credentials_set_umask(mode_t mask);

/* Gives the result of a system call that runs as the caller, or a negative errno. */
#define AS_CALLER(caller, call) (credentials_begin(caller) ? -EACCES : credentials_end_with(call))

static inline ssize_t credentials_end_with(ssize_t result)
{
    result = result < 0 ? -errno : result;
    credentials_end();
    return result;
}

/* nodes.c */

/*
 * Gives a reference to the node of the file that `fd` is open on, and records that it has that name
 * in `dir`. `name` may be NULL. `namings` is backing->namings from before `fd` was opened, so that
 * a rename since then is not undone. The caller holds no lock.
 */
int node_obtain(struct node *dir, const char *name, int fd, uint64_t namings, struct node **out);

/* Returns a reference to the node of the file that has this name in the directory, or NULL. */
struct node *node_find_at(struct backing *backing, int dir_fd, const char *name);

void node_put(struct node *node);

/* Like freshness_observe(), for a caller that holds no lock. */
int node_observe(struct node *node, int fd);

/* Puts the node in the table, where lookups find it, or takes it out. */
void node_set_listed(struct node *node, bool listed);

/* Records a new name. If memory runs out, the node has none until it is looked up again. */
void node_set_name(struct node *node, struct node *dir, const char *name);

/* Call this, with the inode's lock held, when a name of the file has been removed. */
void node_note_removal(struct node *node, struct node *dir, const char *name);

/* The inode number that programs see. */
uint64_t node_shown_number(const struct backing *backing, dev_t device, ino_t number);

/* locate.c */

/*
 * Returns a new descriptor of the node's file, which may be good only for what O_PATH allows, or a
 * negative errno.
 */
int node_locate(struct node *node);

/* The same, for a caller that holds backing->renaming. */
int node_locate_locked(struct node *node);

/* Returns a descriptor of a regular file or a directory that is opened with these flags. */
int node_open(struct node *node, const struct caller *caller, int flags);

/*
 * Filesystems give a deleted file's number to the next one. This returns a value that tells the two
 * apart, or 0 if the filesystem has none.
 */
uint64_t locate_generation(int fd, dev_t device);

static inline bool node_has_generation(const struct node *node, uint64_t generation)
{
    return !generation || !node->generation || generation == node->generation;
}

/* Opens a name in a directory with O_PATH. It follows no symlink, and refuses the volume itself. */
int locate_child(const struct backing *backing, int dir_fd, const char *name);

/* recent.c */

int recent_start(struct backing *backing);
void recent_stop(struct backing *backing);

/* Takes over a descriptor of the node's file. */
void recent_add(struct node *node, int fd);
void recent_remove(struct node *node);

/* freshness.c. The caller holds the inode's lock exclusively. */

/* Whether the attributes are those of the same contents. */
bool freshness_same(const struct stat *a, const struct stat *b);

/* Takes the file's attributes from `fd`. If it has changed since they were last seen, its cache
 * goes. */
int freshness_observe(struct node *node, int fd);

/* Lets other hosts see that the file was written. Call it as the writer, before the one below. */
void freshness_publish_write(const struct node *node, int fd);

/*
 * Like freshness_observe(), after a change of our own, which freshness_observe() came before. It
 * has written `written`, and may have changed the size.
 */
void freshness_note_write(struct node *node, int fd, struct byte_range written);

/* The same, after a change that leaves the contents alone. */
void freshness_note_attributes(struct node *node, int fd);

/* Brings the cache up to date for a new open. `fd` is freshly opened for reading, or else -1. */
int freshness_validate(struct node *node, int fd);

/* How long to wait until a change to the file would show in its times. This needs no lock. */
uint64_t freshness_wait_time(int fd);

void freshness_forget(struct node *node);

/* open.c */

/*
 * For a regular file that the caller has just made. `fd`, unless it is -1, is open for reading and
 * writing, and is what folder_open() with O_CREAT uses.
 */
void open_adopt(struct node *node, int fd, const struct caller *caller);

/* Call this, with the inode's lock held, after an O_TMPFILE file has got a name. */
void open_note_named(struct node *node);

/*
 * Opens `write_fd`, if the file is open for writing and that has been put off. Returns it, or
 * -EBADF if there is no writer. The caller holds the inode's lock exclusively.
 */
int open_for_writing(struct node *node);

/*
 * Call this after open_for_writing(), before any change but an append. It fails with -EPERM if the
 * file was opened as append-only and still is.
 */
int open_allow_any_offset(struct node *node);

/* file.c */

ssize_t file_read_origin(struct store_origin *origin, void *data, size_t length, uint64_t offset,
                         enum origin_use use);
