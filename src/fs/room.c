/*
 * Memory that is about to be free. Closing and forgetting reach the daemon after the caller's
 * system call has returned, so the next call of the same program could find a deleted file still
 * counted. Jobs hold chunks that their files have let go, which writers may claim. And packing and
 * compaction win room.
 */
#include <errno.h>

#include "fs/internal.h"
#include "util/clock.h"

#define POLL_TIME (200 * MICROSECOND)
#define CLOSE_TIME (2 * MILLISECOND)    /* for a close that is on its way */
#define FORGET_TIME (100 * MILLISECOND) /* after this, something else holds the file */
#define JOB_GRACE SECOND                /* before jobs are told to let go */
#define JOB_EXIT_TIME (10 * SECOND)

/* Others may take the room that is won, or keep winning some while a request needs far more. */
#define BRIEF_PACKINGS 4
#define MOST_PACKINGS 100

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

void room_settle(struct fs *fs)
{
    if (fs->orphans[ORPHAN_OPEN])
        clock_sleep(POLL_TIME);
    uint64_t deadline = fs->last_orphan_closed + FORGET_TIME;
    while (fs->orphans[ORPHAN_CLOSED] && clock_now() < deadline)
        clock_sleep(POLL_TIME);
}

/* Whether releasing the view may make room, or spare `writing` a copy. */
static bool holds_room(const struct view *view, const struct inode *writing)
{
    for (size_t i = 0; i < view->count; i++) {
        const struct view_entry *entry = &view->entries[i];
        const struct inode *inode = entry->inode;
        if (inode && entry->file.blocks &&
            (inode == writing || !inode->nlink || inode->file.version != entry->file.version))
            return true;
    }
    return false;
}

static bool jobs_hold_room(struct fs *fs, const struct inode *writing, bool revoke)
{
    pthread_mutex_lock(&fs->views_lock);
    bool any_view = fs->views;
    pthread_mutex_unlock(&fs->views_lock);
    if (!any_view)
        return false;

    bool held = false;
    pthread_rwlock_wrlock(&fs->volume);
    for (struct view *view = fs->views; view; view = view->next) {
        if (!holds_room(view, writing))
            continue;
        held = true;
        if (revoke && !view->revoked && view->revoke)
            view->revoke(view->context);
        view->revoked = view->revoked || revoke;
    }
    pthread_rwlock_unlock(&fs->volume);
    return held;
}

static bool win_room(struct fs *fs, struct room_search *search)
{
    bool won = search->packings < MOST_PACKINGS &&
               store_make_room(fs->store, &search->wins_seen, search->packings >= BRIEF_PACKINGS);
    search->packings += won;
    return won;
}

int room_await(struct fs *fs, struct inode *inode, const struct fs_patience *patience,
               struct room_search *search)
{
    bool again = win_room(fs, search);
    if (!again) {
        if (!search->started)
            search->started = clock_now();
        uint64_t waited = clock_now() - search->started;
        again = waited < JOB_EXIT_TIME && jobs_hold_room(fs, inode, waited >= JOB_GRACE);
        if (again)
            clock_sleep(10 * MILLISECOND);
    }
    if (again) {
        search->settled = false;
        return patience && patience->interrupted(patience->context) ? -EINTR : 0;
    }
    /* One more try in any case: a view or a file may have gone since the last. */
    if (search->settled)
        return -ENOSPC;
    if (fs->orphans[ORPHAN_OPEN])
        clock_sleep(CLOSE_TIME);
    room_settle(fs);
    search->settled = true;
    return 0;
}
