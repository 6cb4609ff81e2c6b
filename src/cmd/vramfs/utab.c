/*
 * umount runs the helper umount.fuse.vramfs only if it knows the mount's whole type, and for root
 * it looks that up only if libmount's table, the utab, has an entry for the directory.
 */
#include "cmd/vramfs/utab.h"

#include <errno.h>
#include <libmount/libmount.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"

#define HELPER "/sbin/umount.fuse.vramfs"

/* With the mount's own source, mount(8) would take the entry for its own and not record that. */
#define SOURCE "vramfs-image"

/*
 * An entry stays behind if its volume ends without umount, so there may be one already. libmount
 * has no public reader for the utab.
 */
static bool is_listed(const char *utab, const char *mountpoint)
{
    char *escaped = mnt_mangle(mountpoint), *wanted = NULL, *line = NULL;
    if (!escaped || asprintf(&wanted, "SRC=" SOURCE " TARGET=%s ", escaped) < 0)
        wanted = NULL;
    FILE *table = wanted ? fopen(utab, "re") : NULL;
    bool listed = false;
    for (size_t room = 0; table && !listed && getline(&line, &room, table) > 0;)
        listed = strstr(line, wanted);
    if (table)
        fclose(table);
    free(line);
    free(wanted);
    free(escaped);
    return listed;
}

static int add_entry(const char *mountpoint)
{
    struct libmnt_fs *entry = mnt_new_fs();
    struct libmnt_update *update = mnt_new_update();
    bool made = entry && update && !mnt_fs_set_source(entry, SOURCE) &&
                !mnt_fs_set_target(entry, mountpoint) &&
                !mnt_fs_set_options(entry, "x-vramfs.image");
    int status = made ? mnt_update_set_fs(update, 0, NULL, entry) : -ENOMEM;
    if (!status && !is_listed(mnt_update_get_filename(update), mountpoint))
        status = mnt_update_table(update, NULL);
    mnt_free_update(update);
    mnt_unref_fs(entry);
    return status;
}

void utab_require_helper(const char *mountpoint)
{
    const char *cause = geteuid()               ? "the volume is not root's"
                        : access(HELPER, X_OK)  ? HELPER " is not installed"
                        : add_entry(mountpoint) ? "libmount's table in /run/mount cannot be written"
                                                : NULL;
    if (cause)
        log_warning("%s may return before the image is saved, since %s: use 'vramctl unmount %s'",
                    geteuid() ? "'fusermount3 -u' and root's umount" : "umount", cause, mountpoint);
}
