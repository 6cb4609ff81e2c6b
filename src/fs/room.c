/*
 * What a change does when the volume is full. It gives ENOSPC only after all of these:
 *
 * - A file in an export that nobody holds moves back, so that it can be overwritten in place.
 * - Data reduction and compaction may reclaim room, and so may freeing other files' exports.
 * - Some writes may take the volume over its size; see enum over_limit_reason.
 * - Views keep chunks alive that their files no longer use. A writer waits for the jobs that hold
 *   them, and then revokes their views.
 * - A write that must not fail, but finds the card full too, goes to the spill file.
 * - Deleted files may be about to be freed. FUSE's release and forget requests reach the daemon
 *   after the caller's system call has returned, so the same program's next call could find a
 *   deleted file still counted.
 */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/size.h"
#include "fs/internal.h"
#include "store/export/export.h"

#define POLL_TIME (200 * MICROSECOND)
#define CLOSE_TIME (2 * MILLISECOND)    /* for a release request that is on its way */
#define FORGET_TIME (100 * MILLISECOND) /* after this, something else may be holding the file */
#define LAST_FORGET_TIME (2 * SECOND)   /* the kernel first frees the cached pages */
#define JOB_GRACE SECOND                /* before jobs have their views revoked */
#define JOB_EXIT_TIME (10 * SECOND)

/*
 * How long to wait for a save that makes no progress. Its reader may be waiting for the very writer
 * that waits for the save.
 */
#define SAVE_STALL_TIME (30 * SECOND)

/*
 * A request's first BRIEF_REDUCTIONS tries reclaim only a little room each, and later ones all they
 * can. The total is limited, since other writers may take the room, or keep freeing a little while
 * this request needs far more.
 */
#define BRIEF_REDUCTIONS 4
#define MOST_REDUCTIONS 100

static _Thread_local bool (*worker_is_needed)(void);

void fs_become_worker(bool (*is_needed)(void))
{
    worker_is_needed = is_needed;
}

void room_untrack(struct fs *fs, enum orphan_state state)
{
    if (state != ORPHAN_NOT)
        fs->orphans[state]--;
}

void room_track(struct fs *fs, struct inode *inode)
{
    enum orphan_state state = inode->nlink   ? ORPHAN_NOT
                              : inode->opens ? ORPHAN_OPEN
                                             : ORPHAN_CLOSED;
    if (state == inode->orphan)
        return;
    if (state == ORPHAN_CLOSED)
        fs->last_orphan_closed = clock_now();
    if (state != ORPHAN_NOT)
        fs->orphans[state]++;
    room_untrack(fs, inode->orphan);
    inode->orphan = (uint8_t)state;
}

/*
 * Waits until at most `held` closed orphans are left, or until `timeout` after the last one was
 * closed. Returns how many are left.
 */
static uint64_t await_forgets(struct fs *fs, uint64_t held, uint64_t timeout)
{
    if (fs->orphans[ORPHAN_OPEN])
        clock_sleep(POLL_TIME);
    uint64_t deadline = fs->last_orphan_closed + timeout;
    while (fs->orphans[ORPHAN_CLOSED] > held && clock_now() < deadline)
        clock_sleep(POLL_TIME);
    return fs->orphans[ORPHAN_CLOSED];
}

void room_await_deletions(struct fs *fs)
{
    await_forgets(fs, 0, FORGET_TIME);
    store_tidy_exports(fs->store);
}

void room_await_slow_deletions(struct fs *fs)
{
    if (fs->orphans[ORPHAN_OPEN])
        clock_sleep(CLOSE_TIME);
    room_await_deletions(fs);
    fs->held_orphans = await_forgets(fs, fs->held_orphans, LAST_FORGET_TIME);
}

/* Whether releasing the view may make room, or spare `writing` a copy. */
static bool holds_room(const struct view *view, const struct inode *writing)
{
    for (size_t i = 0; i < view->count; i++) {
        const struct view_entry *entry = &view->entries[i];
        const struct inode *inode = entry->inode;
        if (inode && entry->file.blocks &&
            (inode == writing || !inode->nlink || inode->file.version != entry->file.version ||
             !map_shares_all(&inode->file.map, &entry->file.map)))
            return true;
    }
    return false;
}

struct holders {
    bool job, save, stream;
    uint64_t save_progress;
};

static struct holders find_holders(struct fs *fs, const struct inode *writing, bool revoke)
{
    struct holders holders = {0};
    pthread_mutex_lock(&fs->views_lock);
    bool any_view = fs->views;
    pthread_mutex_unlock(&fs->views_lock);
    if (!any_view || fs->backing)
        return holders;

    pthread_rwlock_wrlock(&fs->volume);
    for (struct view *view = fs->views; view; view = view->next) {
        if (!holds_room(view, writing))
            continue;
        if (view->progress) {
            holders.save = true;
            holders.stream |= view->streamed;
            holders.save_progress += *view->progress;
            continue;
        }
        holders.job = true;
        if (revoke && !view->revoked && view->revoke)
            view->revoke(view->context);
        view->revoked = view->revoked || revoke;
    }
    pthread_rwlock_unlock(&fs->volume);
    return holders;
}

static uint64_t present_excess(struct fs *fs)
{
    struct store_usage usage = store_usage(fs->store);
    return sub_or_zero(usage.used_bytes + usage.stranded_bytes, usage.total_bytes);
}

/*
 * Returns how far over its size a change may take the volume. Other reasons get less than
 * OVER_LIMIT_PROMISED, so that they leave room for the writes that cannot be refused at all.
 */
static uint64_t excess_for(struct fs *fs, enum over_limit_reason reason, bool cannot_wait)
{
    uint64_t present = present_excess(fs);
    uint64_t loaded = min_u64(fs->loaded_excess, present);
    uint64_t promised = min_u64(fs->promised_excess, present);
    fs->loaded_excess = loaded;
    fs->promised_excess = promised;
    uint64_t most = max_u64(store_usage(fs->store).total_bytes, FS_SPARE_BYTES);
    if (reason == OVER_LIMIT_PROMISED)
        return loaded + most;
    uint64_t shown = min_u64(max_u64(loaded, promised) + FS_SPARE_BYTES / 2, loaded + most);
    return max_u64(reason == OVER_LIMIT_VISIBLE ? shown : 0, cannot_wait ? loaded + most / 2 : 0);
}

/* A write that may go over the size may also exceed the metadata budget, or it could still fail. */
void room_begin_try(struct fs *fs, const struct room_search *search)
{
    if (!search->excess) {
        pthread_rwlock_rdlock(&fs->volume);
        return;
    }
    pthread_rwlock_wrlock(&fs->volume);
    store_allow_excess(fs->store, search->excess);
    fs->budget.doubled = true;
}

void room_end_try(struct fs *fs, const struct room_search *search)
{
    if (search->excess) {
        if (search->reason == OVER_LIMIT_PROMISED)
            fs->promised_excess = present_excess(fs);
        fs->budget.doubled = false;
        store_allow_excess(fs->store, 0);
    }
    pthread_rwlock_unlock(&fs->volume);
}

void fs_count_lost(struct fs *fs, struct inode *inode, uint64_t bytes, int status)
{
    fs->lost_bytes += bytes;
    log_warning_rarely(&fs->next_loss_warning,
                       "stores to a mapping of inode %" PRIu64 " are lost, in %s of its pages: %s",
                       inode->ino, size_format(bytes).text,
                       status == -ENOSPC ? "the volume is full, and can go no further over its size"
                                         : strerror(-status));
}

/*
 * Raises search->excess, or else pauses for the views that hold room. Returns whether to try again.
 */
static bool exceed_or_wait(struct fs *fs, struct inode *inode, struct room_search *search)
{
    uint64_t now = clock_now();
    search->started = search->started ? search->started : now;
    uint64_t waited = now - search->started, tried = search->excess;
    struct holders holders = find_holders(fs, inode, waited >= JOB_GRACE && !search->optional);
    bool cannot_wait = holders.stream && worker_is_needed && worker_is_needed();
    search->excess = excess_for(fs, search->reason, cannot_wait);
    if (search->excess > tried || cannot_wait)
        return search->excess > tried;

    if (!search->save_progressed || holders.save_progress != search->save_progress)
        search->save_progressed = now;
    search->save_progress = holders.save_progress;
    bool waits = (holders.job && waited < (search->optional ? JOB_GRACE : JOB_EXIT_TIME)) ||
                 (holders.save && now - search->save_progressed < SAVE_STALL_TIME);
    if (waits)
        clock_sleep(10 * MILLISECOND);
    return waits;
}

static bool reclaim_room(struct fs *fs, struct room_search *search)
{
    bool reclaimed =
        search->reductions < MOST_REDUCTIONS &&
        store_make_room(fs->store, &search->reclaims_seen, search->reductions >= BRIEF_REDUCTIONS);
    search->reductions += reclaimed;
    return reclaimed;
}

int room_await(struct fs *fs, struct inode *inode, const struct fs_cancel_check *cancel_check,
               struct room_search *search)
{
    bool moved_back = inode && !search->optional && store_unexport(fs->store, inode->ino);
    if (moved_back || reclaim_room(fs, search) || exceed_or_wait(fs, inode, search)) {
        search->awaited_deletions = false;
        return cancel_check && cancel_check->interrupted(cancel_check->context) ? -EINTR : 0;
    }
    if (search->reason == OVER_LIMIT_PROMISED &&
        present_excess(fs) + CHUNK_BYTES <= search->excess && store_spill_excess(fs->store))
        return 0;
    /* Always try once more, since a view or a file may have gone since the last try. */
    if (search->awaited_deletions)
        return -ENOSPC;
    room_await_slow_deletions(fs);
    search->awaited_deletions = true;
    return 0;
}
