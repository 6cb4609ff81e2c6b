#include "os/swap_safety.h"

#include <errno.h>
#include <linux/oom.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define OOM_PATH "/proc/self/oom_score_adj"

static bool enabled;

static int set_flusher(bool flusher)
{
    return prctl(PR_SET_IO_FLUSHER, (unsigned long)flusher, 0UL, 0UL, 0UL) ? -errno : 0;
}

static int set_oom_score(int score)
{
    FILE *file = fopen(OOM_PATH, "we");
    if (!file)
        return -errno;
    bool written = fprintf(file, "%d\n", score) > 0;
    return fclose(file) == 0 && written ? 0 : -errno;
}

/*
 * Under a finite RLIMIT_MEMLOCK, mlockall() may succeed and some later allocation by the GPU driver
 * fail instead. So this tries to lock more than the limit, using addresses with no memory behind
 * them.
 */
static bool may_lock_any_amount(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit))
        return false;
    if (limit.rlim_cur >= SIZE_MAX / 2)
        return true;
    size_t bytes = limit.rlim_cur + (size_t)getpagesize();
    void *probe = mmap(NULL, bytes, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_LOCKED, -1, 0);
    return probe != MAP_FAILED && munmap(probe, bytes) == 0;
}

/*
 * What is mapped by now is small, and is our own code: all of it is read in. Later mappings are
 * locked as they are touched, since they include stacks, sparse tables and the driver's compiler.
 */
static int lock_pages(void)
{
    return mlockall(MCL_CURRENT) || mlockall(MCL_FUTURE | MCL_ONFAULT) ? -errno : 0;
}

int swap_safety_enable(struct error *error)
{
    bool may_lock = may_lock_any_amount();
    int status = set_flusher(true);
    bool may_flush = status != -EPERM;
    if (!may_lock || !may_flush)
        return error_set(
            error, -EPERM,
            "--pin needs %s%s%s; run it as root, and in a container add what is missing",
            may_lock ? "" : "CAP_IPC_LOCK or 'ulimit -l unlimited' to lock its pages",
            may_lock || may_flush ? "" : ", and ",
            may_flush ? "" : "CAP_SYS_RESOURCE to be an I/O flusher that is never killed");
    if (status)
        return error_set(error, status,
                         "--pin cannot become an I/O flusher: %s; it needs Linux 5.6",
                         strerror(-status));
    if ((status = set_oom_score(OOM_SCORE_ADJ_MIN)))
        return error_set(error, status,
                         "--pin cannot write " OOM_PATH
                         ": %s; run it as root, with CAP_SYS_RESOURCE",
                         strerror(-status));
    if ((status = lock_pages()))
        return error_set(error, status, "--pin cannot lock its pages: %s; free some host memory",
                         strerror(-status));
    enabled = true;
    return 0;
}

bool swap_safety_enabled(void)
{
    return enabled;
}

void swap_safety_mark_thread(bool flusher)
{
    int status = enabled ? set_flusher(flusher) : 0;
    if (status)
        log_error("cannot change the mark of an I/O flusher: %s", strerror(-status));
}

bool swap_safety_disinherit(void)
{
    char text[16] = "";
    FILE *file = fopen(OOM_PATH, "re");
    if (!file) /* without that file, no exemption can have been set either */
        return errno == ENOENT;
    bool known = fgets(text, sizeof text, file) != NULL;
    fclose(file);
    return known && (strtol(text, NULL, 10) != OOM_SCORE_ADJ_MIN || set_oom_score(0) == 0);
}
