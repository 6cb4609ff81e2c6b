#include "cmd/vramctl/unmount/detach.h"

#include <errno.h>
#include <string.h>
#include <sys/mount.h>

#include "cmd/vramctl/program.h"

/* fusermount3 has one exit status for all failures, so each is taken for a busy mount. */
static int try_once(const char *root, bool lazily, struct error *said)
{
    if (!umount2(root, UMOUNT_NOFOLLOW | (lazily ? MNT_DETACH : 0)))
        return 0;
    if (errno != EPERM)
        return -errno;
    const char *arguments[] = {"fusermount3", lazily ? "-uz" : "-u", "--", root, NULL};
    int status = program_run(arguments, said);
    return status > 0 ? -EBUSY : status;
}

int detach_mount(const char *root, bool lazily, struct error *error)
{
    struct error said = {""};
    uint64_t deadline = clock_now() + BUSY_TIME;
    int status;
    while ((status = try_once(root, lazily, &said)) == -EBUSY && !lazily && clock_now() < deadline)
        clock_sleep(BUSY_PAUSE);
    if (status)
        error_format(error, "cannot unmount %.300s: %.300s", root,
                     *said.text ? said.text : strerror(-status));
    return status;
}
