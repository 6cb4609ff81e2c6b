#include "fs/changes.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "fs/internal.h"

void changes_watch(struct fs *fs, int event_fd)
{
    fs->change_fd = event_fd;
}

bool changes_pending(const struct fs *fs)
{
    return fs->changed;
}

bool changes_take(struct fs *fs)
{
    return atomic_exchange(&fs->changed, false);
}

void changes_note(struct fs *fs)
{
    if (fs->changed || atomic_exchange(&fs->changed, true))
        return;
    int fd = fs->change_fd;
    if (fd >= 0 && eventfd_write(fd, 1))
        log_error("cannot signal a change: %s", strerror(errno));
}

bool changes_sealed(const struct fs *fs)
{
    uint64_t until = fs->sealed_until;
    return until && clock_now() < until;
}

int changes_admit(struct fs *fs)
{
    if (changes_sealed(fs))
        return -EROFS;
    changes_note(fs);
    return 0;
}

int changes_seal(struct fs *fs)
{
    pthread_rwlock_wrlock(&fs->volume);
    int status = changes_sealed(fs) ? -EALREADY : 0;
    if (!status) {
        /*
         * Seal first and count afterwards, so that an open that is not counted here sees the seal.
         */
        fs->sealed_until = SEALED_FOR_GOOD;
        status = fs->opens ? -EBUSY : 0;
        if (status)
            fs->sealed_until = 0;
    }
    pthread_rwlock_unlock(&fs->volume);
    return status;
}

void changes_unseal_at(struct fs *fs, uint64_t time)
{
    fs->sealed_until = time;
}

void changes_begin_open(struct fs *fs)
{
    fs->opens++;
}

void changes_end_open(struct fs *fs)
{
    fs->opens--;
}

bool changes_refused(struct fs *fs)
{
    if (!changes_sealed(fs))
        return false;
    pthread_rwlock_rdlock(&fs->volume); /* changes_seal() may be about to undo the seal */
    bool sealed = changes_sealed(fs);
    pthread_rwlock_unlock(&fs->volume);
    return sealed;
}
