/*
 * Acting as a caller. Linux keeps credentials for each thread, but libc's functions change those of
 * all threads, so this makes the system calls itself. Changing the effective user also drops the
 * capabilities, so quotas and the disk's reserve for root apply.
 */
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "fs/backing/internal.h"

#ifdef SYS_setresuid32
#define SET_USER SYS_setresuid32
#define SET_GROUP SYS_setresgid32
#define SET_GROUPS SYS_setgroups32
#else
#define SET_USER SYS_setresuid
#define SET_GROUP SYS_setresgid
#define SET_GROUPS SYS_setgroups
#endif

static _Thread_local bool acting, has_own_umask;

/* Root needs no supplementary groups, so the daemon's own are not restored. */
void credentials_end(void)
{
    int before = errno;
    if (acting && (syscall(SET_USER, -1, 0, -1) || syscall(SET_GROUP, -1, getgid(), -1) ||
                   syscall(SET_GROUPS, 0, NULL))) {
        log_error("cannot take back the daemon's own credentials");
        abort(); /* nothing is lost, and going on as that user would give wrong answers to all */
    }
    acting = false;
    errno = before;
}

int credentials_begin(const struct caller *caller)
{
    if (!caller || geteuid() || (!caller->uid && caller->gid == getegid()))
        return 0;
    if (syscall(SET_GROUPS, caller->group_count, caller->groups))
        return -errno;
    acting = true;
    if (!syscall(SET_GROUP, -1, caller->gid, -1) && !syscall(SET_USER, -1, caller->uid, -1))
        return 0;
    credentials_end();
    return -errno;
}

int credentials_set_umask(mode_t mask)
{
    if (!has_own_umask && unshare(CLONE_FS))
        return -errno;
    has_own_umask = true;
    umask(mask);
    return 0;
}
