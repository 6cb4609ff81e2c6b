/*
 * Decides whether a file's cache is still good. A change in the folder normally shows in the size,
 * the mtime or the ctime. There are four ways in which it may not, and a cache is *trusted* beyond
 * the open that began it only if all are ruled out:
 *
 * - The times are coarse, so a file that has only just changed could change again under them.
 * - A program that has the file open for writing may be in the middle of a write, or may store to
 *   a mapping. Taking a read lease fails if there is one, which includes our own writers.
 * - On tmpfs a store to a mapping may never set a time. There a watch tells of writers that have
 *   come and gone.
 * - A FUSE client of a network filesystem, such as MooseFS or sshfs, may show a write's time late.
 *   Those two are known by their times in whole seconds. Only the user can rule this out, with
 *   --trust-times.
 */
#include <linux/magic.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "fs/backing/internal.h"

#define TICK_TIME (10 * MILLISECOND)    /* of Linux's coarse clock, at most */
#define WHOLE_SECONDS_TIME (2 * SECOND) /* for a filesystem that stores no fractions */

#define SMB2_MAGIC 0xfe534d42
#define CIFS_MAGIC 0xff534d42

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool same_contents(const struct stat *a, const struct stat *b)
{
    return a->st_size == b->st_size && same_time(a->st_mtim, b->st_mtim);
}

bool freshness_same(const struct stat *a, const struct stat *b)
{
    return same_contents(a, b) && same_time(a->st_ctim, b->st_ctim) && a->st_mode == b->st_mode &&
           a->st_uid == b->st_uid && a->st_gid == b->st_gid && a->st_nlink == b->st_nlink;
}

static void take_attributes(struct node *node, const struct stat *st)
{
    node->st = *st;
    node->removed = false;
}

static bool others_may_write(const struct stat *st)
{
    return st->st_mode & (S_IWGRP | S_IWOTH);
}

static int renew(struct node *node, enum folder_change change)
{
    struct store *store = node->backing->fs->store;
    struct store_file *file = &node->inode.file;
    file->owner = node->st.st_uid;
    /* Chunks are shared only between files that nobody but one owner can write. */
    file->other_writers = others_may_write(&node->st) ? (uint32_t)node->inode.ino << 1 | 1 : 0;
    int status =
        store_cache_renew(store, file, &node->origin, node->inode.ino, (uint64_t)node->st.st_size);
    if (!status && node->kept)
        store_cache_keep(store, file, true);
    node->trusted = false;
    node->overtaken |= change == FOLDER_CHANGED && node->writers;
    if (change > node->change)
        node->change = change;
    return status;
}

int freshness_observe(struct node *node, int fd)
{
    struct stat st;
    if (fstat(fd, &st))
        return -errno;
    if ((st.st_mode & S_IFMT) != node->inode.type)
        return -ESTALE;
    bool changed = !same_contents(&node->st, &st) || !same_time(node->st.st_ctim, st.st_ctim);
    take_attributes(node, &st);
    return changed && S_ISREG(st.st_mode) && node->inode.file.version ? renew(node, FOLDER_CHANGED)
                                                                      : 0;
}

static bool has_whole_seconds(const struct stat *st)
{
    return !st->st_ctim.tv_nsec && !st->st_mtim.tv_nsec;
}

/*
 * A client of MooseFS reports a write's time up to a second late, and other hosts would meanwhile
 * trust their caches. A time that is set goes at once. Only the owner may leave the atime as it is.
 */
void freshness_publish_write(const struct node *node, int fd)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_nsec = UTIME_NOW}};
    if (has_whole_seconds(&node->st) && node->st.st_ctim.tv_sec != inode_now().tv_sec &&
        futimens(fd, times))
        futimens(fd, NULL);
}

void freshness_note_write(struct node *node, int fd, struct byte_range written)
{
    struct stat st;
    node->trusted = false;
    if (fstat(fd, &st)) {
        renew(node, FOLDER_DOUBTFUL);
        return;
    }
    take_attributes(node, &st);
    store_cache_drop(node->backing->fs->store, &node->inode.file, written, (uint64_t)st.st_size);
}

/*
 * A write from elsewhere in between would have changed the mtime. The cache is also renewed if the
 * file has a new owner, or if others may now write to it. Its chunks may lie in an export of the
 * previous owner, or be shared with files that the new writers may not read.
 */
void freshness_note_attributes(struct node *node, int fd)
{
    struct stat st;
    if (fstat(fd, &st))
        return;
    bool new_writers =
        st.st_uid != node->st.st_uid || (others_may_write(&st) && !others_may_write(&node->st));
    bool changed = S_ISREG(node->inode.type) && node->inode.file.version &&
                   (new_writers || !same_contents(&node->st, &st));
    take_attributes(node, &st);
    if (changed)
        renew(node, FOLDER_DOUBTFUL);
}

static uint64_t wait_time(const struct stat *st)
{
    struct timespec now = inode_now();
    uint64_t grain = has_whole_seconds(st) ? WHOLE_SECONDS_TIME : TICK_TIME;
    double age = (double)(now.tv_sec - st->st_ctim.tv_sec) * (double)SECOND +
                 (double)(now.tv_nsec - st->st_ctim.tv_nsec);
    return age >= (double)grain ? 0 : age <= 0 ? grain : grain - (uint64_t)age;
}

uint64_t freshness_wait_time(int fd)
{
    struct stat st;
    return fstat(fd, &st) ? 0 : wait_time(&st);
}

/*
 * Only the file's owner and root may take a lease, and a network filesystem refuses one for reasons
 * of its own. A writer that comes while we have it sends us a signal, so that is set to a harmless
 * one.
 */
static bool has_writer(int fd, const struct statfs *disk)
{
    uint32_t type = (uint32_t)disk->f_type;
    if (type == NFS_SUPER_MAGIC || type == SMB2_MAGIC || type == CIFS_MAGIC ||
        fcntl(fd, F_SETSIG, SIGURG))
        return false;
    if (fcntl(fd, F_SETLEASE, F_RDLCK))
        return errno == EAGAIN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

/*
 * Returns whether the watch was there already. It ends at its first event, and one that is added
 * after that has a new number, so the events need not be read.
 */
static bool renew_watch(struct node *node, int fd)
{
    int before = node->watch;
    node->watch =
        inotify_add_watch(node->backing->events, fd_path(fd).text, IN_CLOSE_WRITE | IN_ONESHOT);
    return node->watch >= 0 && node->watch == before;
}

static bool times_may_lag(const struct node *node, const struct statfs *disk)
{
    return disk->f_type == FUSE_SUPER_MAGIC && has_whole_seconds(&node->st) &&
           !node->backing->trust_times;
}

void freshness_forget(struct node *node)
{
    if (node->watch >= 0)
        inotify_rm_watch(node->backing->events, node->watch);
}

int freshness_validate(struct node *node, int fd)
{
    struct statfs disk = {0};
    bool quiet = fd >= 0 && !fstatfs(fd, &disk), watched = true;
    if (quiet && disk.f_type == TMPFS_MAGIC) {
        watched = renew_watch(node, fd);
        quiet = node->watch >= 0;
    }
    quiet = quiet && !has_writer(fd, &disk);
    /* The last writer may have left between those two. */
    watched = watched && (!quiet || disk.f_type != TMPFS_MAGIC || renew_watch(node, fd));
    int status = freshness_observe(node, fd >= 0 ? fd : node->write_fd);
    quiet = quiet && !times_may_lag(node, &disk);
    if (!status && !(node->trusted && quiet && watched && node->inode.file.cache))
        status = renew(node, FOLDER_DOUBTFUL);
    node->trusted = !status && quiet && (node->trusted || !wait_time(&node->st));
    return status;
}

enum folder_change folder_take_change(struct inode *inode)
{
    return atomic_exchange(&node_of(inode)->change, FOLDER_UNCHANGED);
}
