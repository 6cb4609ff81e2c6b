/*
 * Preloaded, it makes umount2() outlast the time for which an unmount keeps writers out: "before"
 * or "after" the mount goes, as $SLOW_UMOUNT says. The kernel takes that long, afterwards, to
 * forget millions of cached files.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#define SLOW_SECONDS 11

static void dawdle(const char *moment)
{
    const char *asked = getenv("SLOW_UMOUNT");
    if (asked && !strcmp(asked, moment))
        sleep(SLOW_SECONDS);
}

int umount2(const char *special_file, int flags)
{
    __typeof__(&umount2) real = dlsym(RTLD_NEXT, "umount2");
    dawdle("before");
    int status = real(special_file, flags);
    if (!status)
        dawdle("after");
    return status;
}
