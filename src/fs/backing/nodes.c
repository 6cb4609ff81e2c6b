/* The table of nodes, and their lives. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>

#include "base/sync.h"
#include "fs/backing/internal.h"
#include "text/pathname.h"

/*
 * A node outlasts the kernel's memory of it while it has resident chunks, up to a number that grows
 * with metadata_size. Up to this many outlast it anyway.
 */
#define IDLE_NODES 4096
#define METADATA_BYTES_PER_NODE 1024
#define PRUNING_STEPS 3

#define HIGHEST_NUMBER (((uint64_t)1 << 62) - 1) /* the control directory has those above */

static uint64_t hash_identity(dev_t device, ino_t number)
{
    return (number + device * 0x9e3779b97f4a7c15U) * 0x9e3779b97f4a7c15U >> 2;
}

static struct node *node_of_link(const struct table_link *link)
{
    return (struct node *)(void *)((char *)link - offsetof(struct node, link));
}

static uint64_t hash_node(const struct table_link *link)
{
    return hash_identity(node_of_link(link)->device, node_of_link(link)->number) >> 30;
}

/* Clients know the root by its number, and the folder may span several filesystems. */
uint64_t node_shown_number(const struct backing *backing, dev_t device, ino_t number)
{
    const struct node *root = node_of(backing->fs->root);
    if (device == root->device && number == root->number)
        return FS_ROOT_INO;
    bool fits = device == root->device && number > FS_ROOT_INO && number <= HIGHEST_NUMBER;
    return fits ? number : hash_identity(device, number) | (HIGHEST_NUMBER + 1) / 2;
}

/* The table and the list. The caller holds backing->lock. */

static struct node *find(const struct backing *backing, dev_t device, ino_t number)
{
    for (struct table_link *at = table_chain(&backing->nodes, hash_identity(device, number) >> 30);
         at; at = at->next)
        if (node_of_link(at)->device == device && node_of_link(at)->number == number)
            return node_of_link(at);
    return NULL;
}

static void append(struct backing *backing, struct node *node)
{
    node->older = backing->newest;
    node->newer = NULL;
    *(backing->newest ? &backing->newest->newer : &backing->oldest) = node;
    backing->newest = node;
}

static void detach(struct backing *backing, struct node *node)
{
    *(node->older ? &node->older->newer : &backing->oldest) = node->newer;
    *(node->newer ? &node->newer->older : &backing->newest) = node->older;
}

/* Returns the node, on which the caller must call node_put() once it has unlocked, or NULL. */
static struct node *unlist(struct backing *backing, struct node *node)
{
    if (!node || !node->listed)
        return NULL;
    table_remove(&backing->nodes, &backing->budget, &node->link, hash_node);
    detach(backing, node);
    node->listed = false;
    return node;
}

static bool enlist(struct backing *backing, struct node *node)
{
    node->listed = !table_insert(&backing->nodes, &backing->budget, &node->link, hash_node);
    if (node->listed) {
        append(backing, node);
        fs_hold(&node->inode);
    }
    return node->listed;
}

static bool is_idle(const struct backing *backing, struct node *node)
{
    if (node->inode.references > 1 || node->kept || !node->parent ||
        pthread_rwlock_tryrdlock(&node->inode.lock))
        return false;
    bool idle = !S_ISREG(node->inode.type) || !store_cached_bytes(&node->inode.file) ||
                backing->nodes.count > backing->fs->budget.limit / METADATA_BYTES_PER_NODE;
    pthread_rwlock_unlock(&node->inode.lock);
    return idle;
}

/* Lives */

void node_put(struct node *node)
{
    if (node)
        inode_put(node->backing->fs, &node->inode);
}

void node_set_listed(struct node *node, bool listed)
{
    struct backing *backing = node->backing;
    pthread_mutex_lock(&backing->lock);
    struct node *unlisted = listed ? NULL : unlist(backing, node);
    if (listed && !node->listed) {
        unlisted = unlist(backing, find(backing, node->device, node->number));
        enlist(backing, node);
    }
    pthread_mutex_unlock(&backing->lock);
    node_put(unlisted);
}

void backing_prune(struct fs *fs)
{
    struct backing *backing = fs->backing;
    for (int i = 0; i < PRUNING_STEPS; i++) {
        pthread_mutex_lock(&backing->lock);
        struct node *node = backing->nodes.count > IDLE_NODES ? backing->oldest : NULL;
        bool idle = node && is_idle(backing, node);
        if (idle) {
            unlist(backing, node);
        } else if (node) {
            detach(backing, node);
            append(backing, node);
        }
        pthread_mutex_unlock(&backing->lock);
        node_put(idle ? node : NULL);
    }
}

static void remove_temporary(struct node *node)
{
    int dir = node_locate(node->parent);
    if (dir >= 0)
        unlinkat(dir, node->name, 0);
    close_if_open(dir);
}

void backing_free(struct fs *fs, struct inode *inode)
{
    struct node *node = node_of(inode);
    bool stopped = fs->backing->stopped; /* then all nodes go, in any order */
    if (!stopped)
        recent_remove(node);
    if (S_ISREG(inode->type)) {
        freshness_forget(node);
        store_file_release(fs->store, &inode->file);
        fs->backing->unnamed_count -= node->holds_unnamed;
    } else if (S_ISLNK(inode->type)) {
        free(inode->target);
    }
    close_if_open(node->read_fd);
    close_if_open(node->write_fd);
    if (node->temporary && !stopped)
        remove_temporary(node);
    if (!stopped)
        node_put(node->parent);
    pthread_rwlock_destroy(&node->fds_lock);
    pthread_rwlock_destroy(&inode->lock);
    free(node->name);
    free(node);
    fs->inode_count--;
}

/* Returns a node with one reference, or NULL. */
static struct node *create(struct backing *backing, const struct stat *st, uint64_t generation)
{
    struct node *node = malloc(sizeof *node);
    if (node)
        *node = (struct node){.inode.backed = true,
                              .backing = backing,
                              .device = st->st_dev,
                              .number = st->st_ino,
                              .generation = generation,
                              .recent = -1,
                              .st = *st,
                              .origin.read = file_read_origin,
                              .watch = -1,
                              .read_fd = -1,
                              .write_fd = -1};
    if (!node || inode_enter(backing->fs, &node->inode, st->st_mode)) {
        free(node);
        return NULL;
    }
    backing->fs->inode_count++;
    sync_rwlock_init(&node->fds_lock);
    node->inode.nlink = 1;
    if (S_ISLNK(st->st_mode))
        node->inode.target = NULL;
    return node;
}

/* Names */

static bool is_ancestor(const struct node *node, const struct node *dir)
{
    while (dir && dir != node)
        dir = dir->parent;
    return dir;
}

/*
 * Does nothing if the node has got a name after `namings`. Returns false for a directory that turns
 * up inside itself, as through a bind mount.
 */
static bool set_name(struct node *node, struct node *dir, const char *name, uint64_t namings)
{
    struct backing *backing = node->backing;
    pthread_mutex_lock(&backing->lock);
    struct node *before = node->parent;
    bool current = node->named_at <= namings, moves = current && before != dir,
         loops = moves && is_ancestor(node, dir);
    if (current && !loops && (!name || !node->name || strcmp(node->name, name) != 0)) {
        free(node->name);
        node->name = name ? strdup(name) : NULL;
        node->temporary = false;
    }
    if (!loops && moves) {
        fs_hold(&dir->inode);
        node->parent = dir;
    }
    pthread_mutex_unlock(&backing->lock);
    node_put(!loops && moves ? before : NULL);
    return !loops;
}

void node_set_name(struct node *node, struct node *dir, const char *name)
{
    pthread_mutex_lock(&node->backing->lock);
    node->named_at = ++node->backing->namings;
    pthread_mutex_unlock(&node->backing->lock);
    set_name(node, dir, name, UINT64_MAX);
}

void node_note_removal(struct node *node, struct node *dir, const char *name)
{
    struct backing *backing = node->backing;
    bool last = S_ISDIR(node->inode.type) || node->st.st_nlink <= 1;
    node->st.st_nlink = last ? 0 : node->st.st_nlink - 1;
    node->removed = true;
    node->inode.nlink = !last;
    if (S_ISREG(node->inode.type))
        room_track(backing->fs, &node->inode);
    pthread_mutex_lock(&backing->lock);
    if (node->parent == dir && node->name && !strcmp(node->name, name)) {
        free(node->name);
        node->name = NULL;
    }
    struct node *unlisted = last ? unlist(backing, node) : NULL;
    pthread_mutex_unlock(&backing->lock);
    node_put(unlisted); /* the caller has another reference */
}

struct inode *backing_parent(struct inode *inode)
{
    struct node *node = node_of(inode);
    pthread_mutex_lock(&node->backing->lock);
    struct inode *parent = node->parent ? &node->parent->inode : NULL;
    if (parent)
        fs_hold(parent);
    pthread_mutex_unlock(&node->backing->lock);
    return parent;
}

/* Without a generation, only its kind can show that a file has a deleted one's number. */
static bool is_same_file(const struct node *node, const struct stat *st, uint64_t generation)
{
    return node->inode.type == (st->st_mode & S_IFMT) && node_has_generation(node, generation);
}

/* Returns a reference to the file's node, which is `fresh` if there was none, or NULL. */
static struct node *find_or_list(struct backing *backing, const struct stat *st,
                                 uint64_t generation, struct node *fresh)
{
    pthread_mutex_lock(&backing->lock);
    struct node *node = find(backing, st->st_dev, st->st_ino);
    struct node *outdated =
        node && !is_same_file(node, st, generation) ? unlist(backing, node) : NULL;
    node = outdated ? NULL : node;
    if (!node && fresh && enlist(backing, fresh))
        node = fresh;
    if (node)
        fs_hold(&node->inode);
    pthread_mutex_unlock(&backing->lock);
    node_put(outdated);
    return node;
}

struct node *node_find_at(struct backing *backing, int dir_fd, const char *name)
{
    struct stat st;
    int fd = locate_child(backing, dir_fd, name);
    struct node *node = fd >= 0 && !fstat(fd, &st)
                            ? find_or_list(backing, &st, locate_generation(fd, st.st_dev), NULL)
                            : NULL;
    close_if_open(fd);
    return node;
}

static int observe(struct node *node, int fd, const struct stat *st)
{
    pthread_rwlock_rdlock(&node->inode.lock);
    bool same = freshness_same(&node->st, st) &&
                !memcmp(&node->st.st_atim, &st->st_atim, sizeof st->st_atim) &&
                node->st.st_blocks == st->st_blocks && !node->removed;
    pthread_rwlock_unlock(&node->inode.lock);
    if (same)
        return 0;
    pthread_rwlock_wrlock(&node->inode.lock);
    int status = freshness_observe(node, fd);
    pthread_rwlock_unlock(&node->inode.lock);
    return status;
}

int node_observe(struct node *node, int fd)
{
    struct stat st;
    return fstat(fd, &st) ? -errno : observe(node, fd, &st);
}

/* Reading a symlink changes its access time, so that is put off until the target is needed. */
int backing_read_link(struct inode *inode)
{
    if (inode->target)
        return 0;
    char text[PATH_MAX] = "", *none = NULL;
    int fd = node_locate(node_of(inode));
    int status = fd < 0 ? fd : readlinkat(fd, "", text, sizeof text - 1) < 0 ? -errno : 0;
    close_if_open(fd);
    char *target = status ? NULL : strdup(text);
    if (!target)
        return status ? status : -ENOMEM;
    if (!atomic_compare_exchange_strong(&inode->target, &none, target))
        free(target);
    return 0;
}

/* Whether the number of a symlink that has been read now belongs to another one. */
static bool is_replaced_link(const struct node *node, int fd)
{
    if (!S_ISLNK(node->inode.type) || !node->inode.target)
        return false;
    char text[PATH_MAX] = "";
    return readlinkat(fd, "", text, sizeof text - 1) < 0 || strcmp(text, node->inode.target) != 0;
}

int node_obtain(struct node *dir, const char *name, int fd, uint64_t namings, struct node **out)
{
    struct backing *backing = dir->backing;
    struct stat st;
    if (fstat(fd, &st))
        return -errno;
    uint64_t generation = locate_generation(fd, st.st_dev);
    struct node *node = find_or_list(backing, &st, generation, NULL);
    if (node && is_replaced_link(node, fd)) {
        node_set_listed(node, false);
        node_put(node);
        node = NULL;
    }
    if (!node) {
        struct node *fresh = create(backing, &st, generation);
        node = fresh ? find_or_list(backing, &st, generation, fresh) : NULL;
        node_put(fresh);
        backing_prune(backing->fs);
    }
    if (!node)
        return -ENOMEM;
    int status = set_name(node, dir, name, namings) ? observe(node, fd, &st) : -ELOOP;
    if (status)
        node_put(node);
    else
        *out = node;
    return status;
}

/* The folder as a whole */

static int open_folder(struct backing *backing, const char *path, const char *mountpoint,
                       struct error *error)
{
    if (!(backing->path = realpath(path, NULL)) ||
        (backing->root = open(backing->path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0) {
        int cause = errno;
        return error_set(error, -cause,
                         "cannot use %.400s for --backing: %s; give a folder that exists", path,
                         strerror(cause));
    }
    if (pathname_lies_in(mountpoint, backing->path) && strcmp(mountpoint, backing->path) != 0)
        return error_set(error, -EINVAL,
                         "the mount point lies inside the --backing folder %.400s: mount outside "
                         "it, or on the folder itself",
                         path);
    if (access(fd_path(backing->root).text, X_OK)) {
        int cause = errno;
        return error_set(error, -cause,
                         "cannot enter the --backing folder %.400s through /proc: %s", path,
                         strerror(cause));
    }
    return 0;
}

int folder_attach(struct fs *fs, const char *path, const char *mountpoint, bool trust_times,
                  struct error *error)
{
    struct backing *backing = fs->backing = malloc(sizeof *backing);
    if (!backing)
        return error_no_memory(error);
    *backing = (struct backing){fs, .root = -1, .events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                                .trust_times = trust_times, .budget.limit = UINT64_MAX};
    sync_rwlock_init(&backing->renaming);
    sync_mutex_init_brief(&backing->lock);
    struct stat st;
    int status = open_folder(backing, path, mountpoint, error);
    if (status)
        return status;
    if (fstat(backing->root, &st))
        return error_set(error, -EIO, "cannot use %.400s for --backing: %s", path, strerror(errno));
    inode_put(fs, fs->root);
    fs->last_ino = 0;
    struct node *root = create(backing, &st, 0); /* its descriptor keeps its number taken */
    fs->root = root ? &root->inode : NULL;
    return root && find_or_list(backing, &st, 0, root) && !recent_start(backing)
               ? 0
               : error_no_memory(error);
}

const char *folder_path(const struct fs *fs)
{
    return fs->backing ? fs->backing->path : NULL;
}

void backing_set_volume(struct fs *fs, dev_t volume)
{
    fs->backing->volume = volume;
}

void backing_stop(struct fs *fs)
{
    if (fs->backing)
        recent_stop(fs->backing);
}

void backing_destroy(struct fs *fs)
{
    struct backing *backing = fs->backing;
    if (!backing)
        return;
    table_clear(&backing->nodes, &backing->budget);
    close_if_open(backing->root);
    close_if_open(backing->events);
    free(backing->path);
    free(backing);
}
