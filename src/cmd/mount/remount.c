#include "cmd/mount/remount.h"

#include <errno.h>
#include <libmount/libmount.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "cmd/mount/helper_common.h"
#include "os/sibling.h"

/*
 * Asks the mount table, since root may not look into a user's volume. The search runs backward,
 * because the last mount on a path hides the earlier ones.
 */
static bool is_volume(const char *path)
{
    char *real_path = realpath(path, NULL);
    struct libmnt_table *table = mnt_new_table_from_file("/proc/self/mountinfo");
    struct libmnt_fs *entry =
        table ? mnt_table_find_target(table, real_path ? real_path : path, MNT_ITER_BACKWARD)
              : NULL;
    bool found = entry && mnt_fs_match_fstype(entry, "fuse.vramfs");
    mnt_unref_table(table);
    free(real_path);
    return found;
}

/*
 * A remount cannot turn a feature on. But a line of fstab repeats all its options at each remount,
 * so a feature is refused only if the volume does not have it already.
 */
static int refuse_new_features(const struct options *options, FILE *stats, struct error *error)
{
    const struct {
        bool wanted;
        const char *line;
    } features[] = {
        {options->fs.features.compress, "compress on"},
        {options->fs.features.dedup, "dedup on"},
        {options->elastic, "elastic on"},
        {*options->image != '\0', "image "},
        {*options->backing != '\0', "backing "},
    };
    int status = 0;
    for (size_t i = 0; !status && i < ARRAY_LEN(features); i++)
        if (features[i].wanted && !helper_find_line(stats, features[i].line, NULL, 0))
            status = error_set(error, -EINVAL,
                               "a remount cannot add '%.*s': it changes size, ro, noexec, nosuid, "
                               "nodev, sync and noatime",
                               (int)strcspn(features[i].line, " "), features[i].line);
    return status;
}

/* Runs the vramctl in this program's directory, which prints its own error messages. */
static int resize(const struct options *options, struct error *error)
{
    char sibling[PATH_MAX], size[32];
    const char *program = sibling_path("vramctl", sibling) ? "vramctl" : sibling;
    if (options->size.millionths)
        snprintf(size, sizeof size, "%.4f%%", (double)options->size.millionths / 10000);
    else
        snprintf(size, sizeof size, "%llu", (unsigned long long)options->size.bytes);
    char *arguments[] = {"vramctl", "resize", "--", (char *)options->mountpoint, size, NULL};
    int wait_status, status = helper_run_program(program, arguments, &wait_status);
    if (status)
        return error_set(error, status, "cannot run %.400s: %s", program, strerror(-status));
    /* With `fit`, the volume may never have had that size, so a failure is no error. */
    if (wait_status && !options->fit)
        return error_set(error, -EINVAL, "%.400s is left as it was: give another size",
                         options->mountpoint);
    return 0;
}

/*
 * A volume whose `stats` we cannot read, such as a user's or a dead one, is no error: its mount
 * flags can still be set.
 */
static int change_volume(const struct options *options, struct error *error)
{
    FILE *stats = helper_open_stats(options->mountpoint);
    if (!stats) {
        log_warning("cannot read %s/" FS_CONTROL_NAME "/stats (%s): only the mount's flags change",
                    options->mountpoint, strerror(errno));
        return 0;
    }
    int status = refuse_new_features(options, stats, error);
    fclose(stats);
    return status || !options_have_size(options) ? status : resize(options, error);
}

static int set_flags(const struct options *options, struct error *error)
{
    unsigned long flags = MS_REMOUNT | (options->fs.read_only ? MS_RDONLY : 0) |
                          (options->no_exec ? MS_NOEXEC : 0) | (options->suid ? 0 : MS_NOSUID) |
                          (options->dev ? 0 : MS_NODEV) | (options->sync ? MS_SYNCHRONOUS : 0) |
                          (options->fs.atime == FS_NOATIME ? MS_NOATIME : MS_RELATIME);
    if (mount(NULL, options->mountpoint, NULL, flags, NULL) == 0)
        return 0;
    int cause = errno;
    return error_set(error, -cause, "cannot remount %.400s: %s", options->mountpoint,
                     cause == EBUSY ? "files on it are open for writing; 'fuser -m' lists by whom"
                                    : strerror(cause));
}

int remount(const struct options *options, struct error *error)
{
    if (geteuid())
        return error_set(error, -EPERM,
                         "only root may remount; 'vramctl resize' changes the size of your volume");
    if (!is_volume(options->mountpoint))
        return error_set(error, -EINVAL, "no vramfs is mounted at %.400s: leave out 'remount'",
                         options->mountpoint);
    int status = change_volume(options, error);
    return status ? status : set_flags(options, error);
}
