#include "cmd/vramctl/other_mounts.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/mount.h"
#include "lib/mount_table.h"
#include "os/process.h"
#include "text/quote.h"

/*
 * The device number may have been reused by another volume, so this asks for the daemon's pid. A
 * file that is bind-mounted by itself has no control file to ask, and is taken to belong.
 */
static bool may_belong(const char *path, dev_t volume, pid_t daemon)
{
    int ctl = mount_open_ctl(path, volume);
    if (ctl < 0)
        return true;
    bool same = ioctl(ctl, CTL_PID) == daemon;
    close(ctl);
    return same;
}

struct mounted_volume {
    dev_t device;
    pid_t daemon;
};

static bool report(pid_t process, void *context)
{
    const struct mounted_volume *volume = context;
    struct buf paths = {0};
    bool found = false;
    mount_table_list(process, volume->device, &paths);
    for (size_t at = 0; !paths.failed && at < paths.length; at += strlen(paths.data + at) + 1) {
        if (!may_belong(paths.data + at, volume->device, volume->daemon))
            continue;
        struct buf room = {0};
        fprintf(stderr,
                "unmount: warning: the daemon keeps its device memory, since the volume is still "
                "mounted at %s; %s\n",
                quote_name(paths.data + at, &room),
                process ? "unmount it in that mount namespace, or end the processes there"
                        : "unmount that too to free it");
        buf_free(&room);
        found = true;
    }
    buf_free(&paths);
    return found;
}

void other_mounts_unseal(dev_t volume, pid_t daemon)
{
    struct buf paths = {0};
    bool done = false;
    mount_table_list(0, volume, &paths);
    for (size_t at = 0; !done && !paths.failed && at < paths.length;
         at += strlen(paths.data + at) + 1) {
        int ctl = mount_open_ctl(paths.data + at, volume);
        if (ctl < 0)
            continue;
        done = ioctl(ctl, CTL_PID) == daemon && !ioctl(ctl, CTL_UNSEAL);
        close(ctl);
    }
    buf_free(&paths);
}

bool other_mounts_report(dev_t volume, pid_t daemon)
{
    return report(0, &(struct mounted_volume){volume, daemon});
}

bool other_mounts_report_foreign(dev_t volume, pid_t daemon)
{
    return process_find(report, &(struct mounted_volume){volume, daemon});
}
