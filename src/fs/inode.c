/* The filesystem as a whole, the table of inodes, and an inode's life and times. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/sync.h"
#include "fs/backing/backing.h"
#include "fs/changes.h"

#define RELATIME_SECONDS ((time_t)24 * 60 * 60)

/* What a file with a short name takes of the budget; for statfs when there is no inode limit. */
#define TYPICAL_INODE_BYTES 400

static struct shard *shard_of(struct fs *fs, uint64_t ino)
{
    return &fs->shards[ino % INODE_SHARDS];
}

/* Numbers are handed out in order, so they spread evenly as they are. */
static uint64_t hash_inode(const struct table_link *link)
{
    return ((const struct inode *)link)->ino / INODE_SHARDS;
}

/* The caller holds the shard's lock. */
static struct inode *find_in(struct shard *shard, uint64_t ino)
{
    struct table_link *link = table_chain(&shard->inodes, ino / INODE_SHARDS);
    while (link && ((struct inode *)link)->ino != ino)
        link = link->next;
    return (struct inode *)link;
}

struct inode *fs_inode(struct fs *fs, uint64_t ino)
{
    struct shard *shard = shard_of(fs, ino);
    pthread_mutex_lock(&shard->lock);
    struct inode *inode = find_in(shard, ino);
    pthread_mutex_unlock(&shard->lock);
    return inode;
}

struct inode *fs_acquire(struct fs *fs, uint64_t ino)
{
    struct shard *shard = shard_of(fs, ino);
    pthread_mutex_lock(&shard->lock);
    struct inode *inode = find_in(shard, ino);
    /*
     * An inode whose last reference has gone is about to leave the table, and must not be revived.
     */
    uint64_t count = inode ? inode->references : 0;
    while (count && !atomic_compare_exchange_weak(&inode->references, &count, count + 1))
        continue;
    pthread_mutex_unlock(&shard->lock);
    return count ? inode : NULL;
}

bool fs_is_backed(const struct inode *inode)
{
    return inode->backed;
}

mode_t fs_type(const struct inode *inode)
{
    return inode->type;
}

uint64_t fs_ino(const struct inode *inode)
{
    return inode->ino;
}

struct timespec inode_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now;
}

int inode_enter(struct fs *fs, struct inode *inode, mode_t type)
{
    inode->ino = ++fs->last_ino;
    inode->references = 1;
    inode->type = type & S_IFMT;
    inode->atime = inode->mtime = inode->ctime = inode_now();
    sync_rwlock_init(&inode->lock);
    struct shard *shard = shard_of(fs, inode->ino);
    pthread_mutex_lock(&shard->lock);
    int status = table_insert(&shard->inodes, &fs->budget, &inode->link, hash_inode);
    pthread_mutex_unlock(&shard->lock);
    return status;
}

struct inode *inode_create(struct fs *fs, mode_t type)
{
    bool allowed = ++fs->inode_count <= fs->config.max_inodes || !fs->config.max_inodes;
    struct inode *inode = allowed ? budget_alloc(&fs->budget, sizeof *inode) : NULL;
    if (inode && !inode_enter(fs, inode, type))
        return inode;
    budget_free(&fs->budget, inode, sizeof *inode);
    fs->inode_count--;
    if (!allowed && fs->budget.warns)
        log_warning_rarely(&fs->next_inodes_warning,
                           "the limit of nr_inodes=%" PRIu64
                           " is reached: delete some files, or mount with more",
                           fs->config.max_inodes);
    return NULL;
}

void inode_count_size(struct fs *fs, uint64_t before, uint64_t after)
{
    if (after != before) {
        fs->logical_bytes.exact += after - before;
        fs->logical_bytes.coarse += coarse_size(after) - coarse_size(before);
    }
    if (after >> 32 != before >> 32)
        fs->logical_high += (after >> 32) - (before >> 32);
}

static void free_inode(struct table_link *link, void *context)
{
    struct fs *fs = context;
    struct inode *inode = (struct inode *)link;
    if (inode->backed) {
        backing_free(fs, inode);
        return;
    }
    if (S_ISREG(inode->type)) {
        inode_count_size(fs, inode->file.size, 0);
        store_file_release(fs->store, &inode->file);
    } else if (S_ISDIR(inode->type)) {
        dir_clear(&inode->dir, &fs->budget);
    } else if (S_ISLNK(inode->type) && inode->target) {
        budget_free(&fs->budget, inode->target, strlen(inode->target) + 1);
    }
    xattr_remove_all(fs, inode);
    pthread_rwlock_destroy(&inode->lock);
    budget_free(&fs->budget, inode, sizeof *inode);
    fs->inode_count--;
}

/* The caller holds fs->volume. */
static void destroy_inode(struct fs *fs, struct inode *inode)
{
    struct shard *shard = shard_of(fs, inode->ino);
    pthread_mutex_lock(&shard->lock);
    table_remove(&shard->inodes, &fs->budget, &inode->link, hash_inode);
    pthread_mutex_unlock(&shard->lock);
    enum orphan_state state = S_ISREG(inode->type) ? inode->orphan : ORPHAN_NOT;
    free_inode(&inode->link, fs);
    room_untrack(fs, state);
}

void fs_hold(struct inode *inode)
{
    inode->references++;
}

void inode_put(struct fs *fs, struct inode *inode)
{
    if (--inode->references == 0)
        destroy_inode(fs, inode);
}

void fs_forget(struct fs *fs, struct inode *inode, uint64_t count)
{
    if (atomic_fetch_sub(&inode->references, count) == count) {
        pthread_rwlock_rdlock(&fs->volume);
        destroy_inode(fs, inode);
        pthread_rwlock_unlock(&fs->volume);
    }
    if (fs->backing)
        backing_prune(fs);
}

void inode_each(struct fs *fs, void (*visit)(struct table_link *, void *), void *context)
{
    for (size_t i = 0; i < INODE_SHARDS; i++)
        table_each(&fs->shards[i].inodes, visit, context);
}

void inode_begin_change(struct fs *fs, struct inode *inode)
{
    pthread_rwlock_rdlock(&fs->volume);
    pthread_rwlock_wrlock(&inode->lock);
}

void inode_end_change(struct fs *fs, struct inode *inode)
{
    pthread_rwlock_unlock(&inode->lock);
    pthread_rwlock_unlock(&fs->volume);
}

void inode_modified(struct inode *inode)
{
    inode->mtime = inode->ctime = inode_now();
}

static bool not_before(struct timespec a, struct timespec b)
{
    return a.tv_sec > b.tv_sec || (a.tv_sec == b.tv_sec && a.tv_nsec >= b.tv_nsec);
}

bool inode_atime_due(struct fs *fs, const struct inode *inode)
{
    const unsigned forbidding = MOUNT_READ_ONLY | MOUNT_NO_ATIME;
    bool stale = fs->config.atime == FS_STRICTATIME || not_before(inode->mtime, inode->atime) ||
                 not_before(inode->ctime, inode->atime) ||
                 inode->atime.tv_sec <= time(NULL) - RELATIME_SECONDS;
    /*
     * While the mount forbids updates, atime stays stale. So check the cached flags first, or every
     * read would make a system call.
     */
    return stale && !(mount_watch_recent_flags(&fs->mount) & forbidding) &&
           !(mount_watch_flags(&fs->mount) & forbidding);
}

void inode_accessed(struct fs *fs, struct inode *inode)
{
    inode_begin_change(fs, inode);
    inode->atime = inode_now();
    inode_end_change(fs, inode);
}

struct fs *fs_create(struct device *device, const struct fs_config *config)
{
    struct fs *fs = calloc(1, sizeof *fs);
    if (!fs)
        return NULL;
    fs->config = *config;
    mount_watch_init(&fs->mount, (config->read_only ? MOUNT_READ_ONLY : 0) |
                                     (config->atime == FS_NOATIME ? MOUNT_NO_ATIME : 0));
    fs->change_fd = -1;
    fs->budget.limit = config->metadata_bytes ? config->metadata_bytes : FS_DEFAULT_METADATA_BYTES;
    sync_rwlock_init(&fs->volume);
    sync_rwlock_init(&fs->notifier_lock);
    pthread_mutex_init(&fs->renaming, NULL);
    pthread_mutex_init(&fs->views_lock, NULL);
    pthread_mutex_init(&fs->gpu_mappings_lock, NULL);
    for (size_t i = 0; i < INODE_SHARDS; i++)
        sync_mutex_init_brief(&fs->shards[i].lock);

    fs->store = store_create(device, &fs->budget, config->features);
    if (fs->store)
        fs->root = inode_create(fs, S_IFDIR);
    if (!fs->root) {
        fs_destroy(fs);
        return NULL;
    }
    fs->root->permissions = config->root_mode & ALLPERMS;
    fs->root->uid = config->root_uid;
    fs->root->gid = config->root_gid;
    fs->root->nlink = 2;
    fs->root->dir.parent = fs->root;
    return fs;
}

void fs_destroy(struct fs *fs)
{
    if (!fs)
        return;
    backing_stop(fs);
    inode_each(fs, free_inode, fs);
    backing_destroy(fs);
    for (size_t i = 0; i < INODE_SHARDS; i++)
        table_clear(&fs->shards[i].inodes, &fs->budget);
    store_destroy(fs->store);
    mount_watch_destroy(&fs->mount);
    free(fs);
}

struct store *fs_store(const struct fs *fs)
{
    return fs->store;
}

void fs_follow_mount(struct fs *fs, dev_t volume)
{
    mount_watch_start(&fs->mount, volume);
    store_set_volume(fs->store, volume);
    if (fs->backing)
        backing_set_volume(fs, volume);
    fs->budget.warns = true; /* not earlier, since loading an image explains its own failure */
}

bool fs_read_only(struct fs *fs)
{
    return mount_watch_flags(&fs->mount) & MOUNT_READ_ONLY;
}

struct fs_usage fs_usage(struct fs *fs)
{
    room_await_deletions(fs);
    struct fs_usage usage = {
        .store = store_usage(fs->store),
        .logical_bytes =
            fs->logical_high > INT32_MAX ? INT64_MAX : min_u64(fs->logical_bytes.exact, INT64_MAX),
        .coarse_logical_bytes =
            fs->logical_high > INT32_MAX ? INT64_MAX : min_u64(fs->logical_bytes.coarse, INT64_MAX),
        .lost_bytes = fs->lost_bytes,
        .inodes = fs->inode_count,
        .max_inodes = fs->config.max_inodes,
        .metadata_bytes = fs->budget.used,
        .max_metadata_bytes = fs->budget.limit,
    };
    if (fs->backing)
        usage.logical_bytes = usage.coarse_logical_bytes = usage.store.residency.cached_bytes;
    if (!usage.max_inodes)
        usage.max_inodes = max_u64(usage.inodes, fs->budget.limit / TYPICAL_INODE_BYTES);
    return usage;
}

int fs_resize(struct fs *fs, uint64_t bytes, struct error *error)
{
    room_await_slow_deletions(fs);
    int status = store_resize(fs->store, bytes, error);
    if (!status && !fs_read_only(fs)) /* an image records the size */
        changes_note(fs);
    return status;
}
