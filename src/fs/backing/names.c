/* Looking up, making, linking, renaming and removing names in the folder. */
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "base/clock.h"
#include "fs/backing/internal.h"

/* Past this many files with no name, each of which needs a descriptor, they get temporary names. */
#define MOST_UNNAMED 256

/* The kernel never sends "..", but a job's caller chooses its names. */
static int check_name(const struct inode *dir, const char *name)
{
    if (!S_ISDIR(dir->type))
        return -ENOTDIR;
    if (!*name || strchr(name, '/') || !strcmp(name, ".") || !strcmp(name, ".."))
        return -ENOENT;
    return dir->ino == FS_ROOT_INO && !strcmp(name, FS_CONTROL_NAME) ? -EPERM : 0;
}

/* Returns a descriptor of the directory, or a negative errno. */
static int enter(struct inode *dir, const char *name)
{
    int status = check_name(dir, name), fd = status ? status : node_locate(node_of(dir));
    if (fd != -ESTALE)
        return fd;
    pthread_rwlock_rdlock(&dir->lock);
    bool removed = node_of(dir)->removed;
    pthread_rwlock_unlock(&dir->lock);
    return removed ? -ENOENT : fd;
}

static int obtain_child(struct node *dir, int dir_fd, const char *name, struct node **out)
{
    uint64_t namings = dir->backing->namings;
    int fd = locate_child(dir->backing, dir_fd, name),
        status = fd < 0 ? fd : node_obtain(dir, name, fd, namings, out);
    if (!status && !S_ISDIR((*out)->inode.type))
        recent_add(*out, fd);
    else
        close_if_open(fd);
    return status;
}

int backing_lookup(struct inode *dir, const char *name, struct inode **out)
{
    int dir_fd = enter(dir, name),
        status =
            dir_fd < 0 ? dir_fd : obtain_child(node_of(dir), dir_fd, name, (struct node **)out);
    close_if_open(dir_fd);
    return status;
}

/* Making */

struct temporary_name {
    char text[32];
};

static struct temporary_name temporary_name(void)
{
    struct temporary_name name;
    uint64_t number = clock_now();
    (void)!getrandom(&number, sizeof number, GRND_NONBLOCK);
    snprintf(name.text, sizeof name.text, ".vramfs-%016" PRIx64, number);
    return name;
}

/* Like its system calls: returns a descriptor for a regular file, 0 for any other, or -1. */
static int create_at(int dir_fd, const char *name, struct fs_node wanted)
{
    mode_t mode = wanted.mode & ALLPERMS;
    if (S_ISREG(wanted.mode))
        return openat(dir_fd, name ? name : ".",
                      (name ? O_CREAT | O_EXCL : O_TMPFILE) | O_RDWR | O_CLOEXEC, mode);
    if (S_ISDIR(wanted.mode))
        return mkdirat(dir_fd, name, mode);
    return S_ISLNK(wanted.mode) ? symlinkat(wanted.target, dir_fd, name)
                                : mknodat(dir_fd, name, wanted.mode, wanted.rdev);
}

static int make_at(struct node *dir, int dir_fd, const char *name, const struct caller *caller,
                   struct fs_node wanted, struct node **out)
{
    uint64_t namings = dir->backing->namings;
    int fd = (int)AS_CALLER(caller, create_at(dir_fd, name, wanted));
    if (fd < 0 || !S_ISREG(wanted.mode))
        return fd < 0 ? fd : obtain_child(dir, dir_fd, name, out);
    int status = node_obtain(dir, name, fd, namings, out);
    bool keeps = !status && (wanted.opens || !name);
    if (!status)
        open_adopt(*out, keeps ? fd : -1, caller);
    if (!keeps)
        close(fd);
    return status;
}

/* A job's output that cannot do without a name gets one of ours, until it is whole. */
static int make_unnamed(struct node *dir, int dir_fd, const struct caller *caller,
                        struct fs_node wanted, struct node **out)
{
    bool tries =
        S_ISREG(wanted.mode) && (wanted.opens || dir->backing->unnamed_count < MOST_UNNAMED);
    int status = tries ? make_at(dir, dir_fd, NULL, caller, wanted, out) : -EOPNOTSUPP;
    if (status != -EOPNOTSUPP || wanted.opens)
        return status;
    struct temporary_name name = temporary_name();
    status = make_at(dir, dir_fd, name.text, caller, wanted, out);
    if (!status) {
        pthread_mutex_lock(&dir->backing->lock);
        (*out)->temporary = (*out)->name;
        status =
            (*out)->temporary ? 0 : -ENOMEM; /* a name that is not known could not be removed */
        pthread_mutex_unlock(&dir->backing->lock);
        if (status)
            node_put(*out);
    }
    if (status)
        unlinkat(dir_fd, name.text, 0);
    return status;
}

int backing_make(struct inode *dir, const char *name, const struct caller *caller,
                 struct fs_node node, struct inode **out)
{
    int dir_fd = enter(dir, name ? name : "-"),
        status = dir_fd < 0 ? dir_fd : credentials_set_umask(caller->umask);
    if (!status && name)
        status = make_at(node_of(dir), dir_fd, name, caller, node, (struct node **)out);
    else if (!status &&
             !(status = make_unnamed(node_of(dir), dir_fd, caller, node, (struct node **)out)))
        node_set_listed(node_of(*out), false); /* so that it goes with its last reference */
    close_if_open(dir_fd);
    return status;
}

/* Changes to names. A file that is concerned is locked, so that its new ctime costs no cache. */

struct side {
    struct node *dir;
    const char *name;
    int dir_fd;
    struct node *node; /* the file that has the name, if it has a node */
    int fd;
};

static int side_open(struct side *side, struct inode *dir, const char *name)
{
    *side = (struct side){node_of(dir), name, enter(dir, name), .fd = -1};
    if (side->dir_fd >= 0)
        side->node = node_find_at(side->dir->backing, side->dir_fd, name);
    return side->dir_fd < 0 ? side->dir_fd : 0;
}

static void side_close(struct side *side)
{
    close_if_open(side->dir_fd);
    close_if_open(side->fd);
    node_put(side->node);
}

static void side_lock(struct side *side)
{
    if (!side->node)
        return;
    pthread_rwlock_wrlock(&side->node->inode.lock);
    side->fd = node_locate(side->node);
    if (side->fd >= 0)
        freshness_observe(side->node, side->fd);
}

static void side_unlock(struct side *side)
{
    if (side->node && side->fd >= 0)
        freshness_note_attributes(side->node, side->fd);
    if (side->node)
        pthread_rwlock_unlock(&side->node->inode.lock);
}

int backing_remove(struct inode *dir, const char *name, const struct caller *caller, bool directory)
{
    struct side side;
    int status = side_open(&side, dir, name);
    side_lock(&side);
    /* A network filesystem would only rename a file of which we have a descriptor. */
    if (side.node && (directory || side.node->st.st_nlink <= 1)) {
        recent_remove(side.node);
        close_if_open(side.fd);
        side.fd = -1;
    }
    if (!status)
        status = (int)AS_CALLER(caller, unlinkat(side.dir_fd, name, directory ? AT_REMOVEDIR : 0));
    if (!status && side.node)
        node_note_removal(side.node, side.dir, name);
    side_unlock(&side);
    side_close(&side);
    return status;
}

static void note_rename(struct side *from, struct side *to, unsigned flags)
{
    if (to->node && flags & RENAME_EXCHANGE)
        node_set_name(to->node, from->dir, from->name);
    else if (to->node)
        node_note_removal(to->node, to->dir, to->name);
    if (from->node)
        node_set_name(from->node, to->dir, to->name);
}

static int rename_sides(struct side *from, struct side *to, const struct caller *caller,
                        unsigned flags)
{
    bool same = from->node && from->node == to->node;
    struct side *first =
        to->node && from->node && to->node->inode.ino < from->node->inode.ino ? to : from;
    struct side *second = first == to ? from : to;
    side_lock(first);
    if (!same)
        side_lock(second);
    pthread_rwlock_wrlock(&from->dir->backing->renaming);
    int status =
        (int)AS_CALLER(caller, renameat2(from->dir_fd, from->name, to->dir_fd, to->name, flags));
    if (!status && !same)
        note_rename(from, to, flags);
    pthread_rwlock_unlock(&from->dir->backing->renaming);
    if (!same)
        side_unlock(second);
    side_unlock(first);
    return status;
}

int backing_rename(struct inode *from_dir, const char *from_name, struct inode *to_dir,
                   const char *to_name, const struct caller *caller, unsigned flags)
{
    struct side from, to;
    int status = side_open(&from, from_dir, from_name), other = side_open(&to, to_dir, to_name);
    if (!status)
        status = other ? other : rename_sides(&from, &to, caller, flags);
    side_close(&from);
    side_close(&to);
    return status;
}

int backing_link(struct inode *inode, struct inode *dir, const char *name,
                 const struct caller *caller)
{
    struct side side = {node_of(dir), name, enter(dir, name), node_of(inode), -1};
    fs_hold(inode);
    side_lock(&side);
    int status = side.dir_fd < 0 ? side.dir_fd
                 : side.fd < 0
                     ? side.fd
                     : (int)AS_CALLER(caller, linkat(AT_FDCWD, fd_path(side.fd).text, side.dir_fd,
                                                     name, AT_SYMLINK_FOLLOW));
    if (!status) {
        node_set_name(side.node, side.dir, name);
        node_set_listed(side.node, true);
        if (S_ISREG(inode->type))
            open_note_named(side.node);
        fs_hold(inode);
    }
    side_unlock(&side);
    side_close(&side);
    return status;
}

/* Returns a reference to the directory of the node's temporary name, or NULL if it has none. */
static struct inode *find_temporary(struct node *node, struct temporary_name *name)
{
    pthread_mutex_lock(&node->backing->lock);
    struct inode *dir = node->temporary ? &node->parent->inode : NULL;
    if (dir) {
        snprintf(name->text, sizeof name->text, "%s", node->name);
        fs_hold(dir);
    }
    pthread_mutex_unlock(&node->backing->lock);
    return dir;
}

/* Only a rename replaces a file atomically, so the inode may first need another name to rename. */
int backing_place(struct inode *inode, struct inode *dir, const char *name,
                  const struct caller *caller)
{
    struct node *node = node_of(inode);
    struct temporary_name temporary;
    struct inode *from = find_temporary(node, &temporary);
    if (from) {
        node_set_listed(node, true);
        int status = backing_rename(from, temporary.text, dir, name, caller, 0);
        node_set_listed(node, !status);
        node_put(node_of(from));
        return status;
    }
    int status = backing_link(inode, dir, name, caller);
    if (status == -EEXIST &&
        !(status = backing_link(inode, dir, (temporary = temporary_name()).text, caller))) {
        status = backing_rename(dir, temporary.text, dir, name, caller, 0);
        backing_remove(dir, temporary.text, caller,
                       false); /* it also stays if both names were its own */
        node_put(node);
        return status;
    }
    node_put(status ? NULL : node);
    return status;
}
