/*
 * The spill file: making it, its space on the disk, and its reads and writes.
 *
 * It has the allocator of a card, whose arenas are the parts of the file that have space on the
 * disk. It bypasses the page cache, so that spilling takes no host memory, and so that a write has
 * either reached the disk or failed by the time that the other copy is given up.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "os/io.h"
#include "store/residency/internal.h"

#define SEGMENT_BYTES MIB /* space is taken from the disk, and given back, in multiples of this */
#define MOST_GROWTH_BYTES (64 * MIB)
#define TRIM_BYTES (32 * MIB) /* the file is trimmed whenever this much has been freed */

/* Kept free, so that a chunk can be rewritten when the disk is full. */
#define SPARE_BYTES (SEGMENT_BYTES / 2)

void spill_init(struct spill *spill, struct budget *budget)
{
    *spill = (struct spill){.fd = -1, .limit.most = UINT64_MAX, .last = ALLOC_NONE};
    spill->alloc = (struct alloc){.budget = budget, .limit = &spill->limit};
    pthread_mutex_init(&spill->growing, NULL);
}

void spill_destroy(struct spill *spill)
{
    close_if_open(spill->fd);
    free(spill->folder);
    alloc_destroy(&spill->alloc);
}

/* Making the file */

static int create_unnamed(const char *folder)
{
    int fd = open(folder, O_TMPFILE | O_NOFOLLOW | O_EXCL | O_RDWR | O_DSYNC | O_CLOEXEC, 0600);
    if (fd >= 0 || errno != EOPNOTSUPP)
        return fd < 0 ? -errno : fd;
    char *path;
    if (asprintf(&path, "%s/.vramfs-spill-XXXXXX", folder) < 0)
        return -ENOMEM;
    fd = mkostemp(path, O_DSYNC | O_CLOEXEC);
    int status = fd < 0 || unlink(path) ? -errno : fd;
    if (status < 0 && fd >= 0)
        close(fd);
    free(path);
    return status;
}

/* Opens the file again, because O_DSYNC is needed only without O_DIRECT, and cannot be cleared. */
static int prefer_direct(int fd)
{
    int direct = open(fd_path(fd).text, O_RDWR | O_DIRECT | O_CLOEXEC);
    if (direct >= 0)
        close(fd);
    return direct >= 0 ? direct : fd;
}

static int refuse_folder(const char *folder, int status, struct error *error)
{
    return error_set(error, status,
                     "cannot spill to %.400s: %s; choose another folder with --spill", folder,
                     strerror(-status));
}

static int check_outside(const struct store *store, const char *folder, struct error *error)
{
    struct stat st;
    if (!lstat(folder, &st) && st.st_dev == store->residency.volume)
        return error_set(error, -EINVAL,
                         "cannot spill to %.400s, which is on the volume itself: choose another "
                         "folder with --spill",
                         folder);
    return 0;
}

int spill_resolve(const struct store *store, const char *folder, char **resolved,
                  struct error *error)
{
    *resolved = realpath(folder, NULL);
    return *resolved ? check_outside(store, *resolved, error)
                     : refuse_folder(folder, -errno, error);
}

/* A folder that has become a symlink since it was resolved may lead into the volume. */
static int create_in(const struct store *store, const char *folder, struct error *error)
{
    int status = check_outside(store, folder, error);
    if (status)
        return status;
    int fd = create_unnamed(folder);
    return fd < 0 ? refuse_folder(folder, fd, error) : prefer_direct(fd);
}

/* Takes over `fd` and `folder`, unless a writer has just put a chunk in the old file. */
static bool replace(struct store *store, int fd, char *folder)
{
    struct spill *spill = &store->residency.spill;
    store_lock_moves(store);
    pthread_mutex_lock(&store->lock);
    bool empty = !spill->limit.taken;
    int old_fd = empty ? spill->fd : fd;
    char *old_folder = empty ? spill->folder : folder;
    if (empty) {
        alloc_close_arena(&spill->alloc,
                          (struct device_range){0, spill->alloc.chunk_count * CHUNK_BYTES});
        spill->fd = fd;
        spill->folder = folder;
    }
    pthread_mutex_unlock(&store->lock);
    store_unlock_moves(store);
    close_if_open(old_fd);
    free(old_folder);
    return empty;
}

int spill_open(struct store *store, const char *folder, struct error *error)
{
    struct spill *spill = &store->residency.spill;
    if (spill->fd >= 0 && (!folder || !strcmp(folder, spill->folder)))
        return 0;
    const char *const given[] = {folder, NULL};
    const char *const *at = folder ? given : store->residency.settings.folders;
    if (!at)
        return error_set(error, -EPERM,
                         "a volume with --pin may hold swap, so it never uses a disk");
    if (!*at)
        return error_set(error, -ENOENT, "there is no folder to spill to: choose one with --spill");
    int fd;
    while ((fd = create_in(store, *at, error)) < 0 && at[1])
        at++;
    if (fd < 0)
        return fd;
    char *name = strdup(*at);
    if (!name || !use_start(store)) {
        close(fd);
        free(name);
        return error_no_memory(error);
    }
    if (!replace(store, fd, name))
        return error_set(error, -EBUSY,
                         "the volume has chunks in %.400s already: reclaim them before you choose "
                         "another folder",
                         spill->folder);
    return 0;
}

/* Space on the disk. The caller holds spill->growing. */

static int allocate(int fd, struct device_range range)
{
    struct statvfs disk;
    /* This is also the only check on a filesystem that cannot allocate ahead. */
    if (!fstatvfs(fd, &disk) && disk.f_blocks && disk.f_bavail * disk.f_frsize < range.bytes)
        return -ENOSPC;
    if (!TEMP_FAILURE_RETRY(fallocate(fd, 0, (off_t)range.address, (off_t)range.bytes)) ||
        errno == EOPNOTSUPP)
        return 0;
    int status = -errno;
    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)range.address,
              (off_t)range.bytes);
    return status;
}

static bool has_space(const struct alloc *alloc, uint64_t address)
{
    uint64_t chunk = address / CHUNK_BYTES;
    return chunk < alloc->chunk_count &&
           (!alloc_chunk_taken(alloc, chunk) || alloc_chunk_used(alloc, chunk));
}

/*
 * Finds the first part of the file that has no space, of up to `bytes`, and extends the allocator
 * to it. The range is empty if memory runs out.
 */
static struct device_range find_gap(struct store *store, uint64_t from, uint64_t bytes)
{
    struct spill *spill = &store->residency.spill;
    struct device_range gap = {from, 0};
    pthread_mutex_lock(&store->lock);
    while (has_space(&spill->alloc, gap.address))
        gap.address += SEGMENT_BYTES;
    while (gap.bytes < bytes && !has_space(&spill->alloc, gap.address + gap.bytes))
        gap.bytes += SEGMENT_BYTES;
    uint64_t end = gap.address + gap.bytes;
    if (end > spill->span && alloc_extend(&spill->alloc, spill->span, 2 * end))
        spill->span = 2 * end;
    gap.bytes = end <= spill->span ? gap.bytes : 0;
    pthread_mutex_unlock(&store->lock);
    return gap;
}

static uint64_t free_bytes(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    uint64_t bytes = store->residency.spill.alloc.free_chunks * CHUNK_BYTES;
    pthread_mutex_unlock(&store->lock);
    return bytes;
}

static int grow_to(struct store *store, uint64_t wanted)
{
    struct spill *spill = &store->residency.spill;
    for (uint64_t from = 0, has; (has = free_bytes(store)) < wanted;) {
        struct device_range gap = find_gap(store, from, wanted - has);
        int status = gap.bytes ? allocate(spill->fd, gap) : -ENOMEM;
        if (status)
            return status;
        pthread_mutex_lock(&store->lock);
        alloc_open_arena(&spill->alloc, gap);
        pthread_mutex_unlock(&store->lock);
        from = gap.address + gap.bytes;
    }
    return 0;
}

/* Closes the first run of empty segments from `from` on, and returns it. */
static struct device_range close_empty_run(struct store *store, uint64_t from)
{
    struct alloc *alloc = &store->residency.spill.alloc;
    struct device_range run = {from, 0};
    pthread_mutex_lock(&store->lock);
    uint64_t kept = alloc->limit->taken ? SEGMENT_BYTES + SPARE_BYTES : 0;
    for (uint64_t at = from;
         at < alloc->chunk_count * CHUNK_BYTES && alloc->free_chunks * CHUNK_BYTES >= kept;
         at += SEGMENT_BYTES) {
        struct device_range segment = {at, SEGMENT_BYTES};
        if (has_space(alloc, at) && !alloc_arena_load(alloc, segment)) {
            alloc_close_arena(alloc, segment);
            run.address = run.bytes ? run.address : at;
            run.bytes += SEGMENT_BYTES;
        } else if (run.bytes) {
            break;
        }
    }
    store->residency.spill.freed_bytes = 0;
    pthread_mutex_unlock(&store->lock);
    return run;
}

/* For callers */

int spill_reserve(struct store *store, uint64_t bytes)
{
    struct spill *spill = &store->residency.spill;
    pthread_mutex_lock(&spill->growing);
    int status = grow_to(store, bytes + SPARE_BYTES);
    pthread_mutex_unlock(&spill->growing);
    return status;
}

/* A hole that cannot be punched only leaves the space allocated, and it is used again. */
void spill_trim(struct store *store)
{
    struct spill *spill = &store->residency.spill;
    pthread_mutex_lock(&spill->growing);
    for (struct device_range run = {0};
         (run = close_empty_run(store, run.address + run.bytes)).bytes;)
        fallocate(spill->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)run.address,
                  (off_t)run.bytes);
    pthread_mutex_unlock(&spill->growing);
}

static bool try_take(struct store *store, uint32_t capacity, uint64_t spare_bytes,
                     uint64_t *address)
{
    struct spill *spill = &store->residency.spill;
    struct alloc_block block = {0};
    pthread_mutex_lock(&store->lock);
    bool taken = spill->alloc.free_chunks * CHUNK_BYTES >= spare_bytes &&
                 alloc_take(&spill->alloc, spill_block_bytes(capacity),
                            (struct alloc_hint){spill->last, 1}, &block);
    spill->last = block.capacity == CHUNK_BYTES ? block.address : spill->last;
    pthread_mutex_unlock(&store->lock);
    *address = block.address;
    return taken;
}

int spill_take(struct store *store, uint32_t capacity, bool replacing, uint64_t *address)
{
    if (try_take(store, capacity, SPARE_BYTES, address))
        return 0;
    pthread_mutex_lock(&store->lock);
    uint64_t growth = min_u64(store->residency.spill.bytes / 8, MOST_GROWTH_BYTES);
    pthread_mutex_unlock(&store->lock);
    int status = spill_reserve(store, growth + CHUNK_BYTES);
    if (status)
        status = spill_reserve(store, CHUNK_BYTES);
    if (try_take(store, capacity, status && !replacing ? SPARE_BYTES : 0, address))
        return 0;
    if (status)
        log_warning_rarely(&store->residency.spill.next_warning, "the spill file cannot grow: %s",
                           strerror(-status));
    return !status || status == -EDQUOT || status == -EFBIG ? -ENOSPC : status;
}

void spill_give(struct store *store, uint64_t address)
{
    struct spill *spill = &store->residency.spill;
    const struct class_page *page = spill->alloc.pages[address / CHUNK_BYTES];
    struct alloc_block block = {address, page ? page->cell_bytes : CHUNK_BYTES};
    alloc_give(&spill->alloc, block);
    spill->freed_bytes += spill->limit.taken ? block.capacity : TRIM_BYTES;
    if (spill->freed_bytes >= TRIM_BYTES)
        residency_poke(store);
}

bool spill_trim_due(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    bool due = store->residency.spill.freed_bytes >= TRIM_BYTES;
    pthread_mutex_unlock(&store->lock);
    return due;
}

int spill_transfer(struct store *store, bool writes, uint64_t address, char *buffer, size_t length)
{
    struct spill *spill = &store->residency.spill;
    ssize_t count = io_transfer_at(spill->fd, writes, buffer, length, address);
    if (count == (ssize_t)length)
        return 0;
    log_warning_rarely(&spill->next_warning, "cannot %s the spill file: %s",
                       writes ? "write" : "read", strerror(count < 0 ? (int)-count : EIO));
    return count == -ENOSPC || count == -EDQUOT ? -ENOSPC : -EIO;
}
