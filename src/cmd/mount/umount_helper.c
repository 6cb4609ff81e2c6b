#include "cmd/mount/umount_helper.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "cmd/mount/helper_common.h"
#include "cmd/mount/mount_helper.h"
#include "image/claim.h"

bool umount_helper_called(int argc, char *const argv[])
{
    return argc > 1 && !fnmatch("umount.*", basename(argv[0]), 0);
}

/*
 * -f and -l are for a daemon that may not answer, and with -N the path is in another mount
 * namespace.
 */
static bool may_ask_daemon(int argc, char *const argv[])
{
    for (int i = 2; i < argc; i++)
        if (!fnmatch("-*[flN]*", argv[i], 0))
            return false;
    return true;
}

/*
 * Gets the path of the volume's image. Returns false if the volume has none, or if its `stats`
 * cannot be read because it is dead or another user's.
 */
static bool find_image(const char *directory, char *image, size_t room)
{
    /* In a bind mount of a folder, anybody could have made a file called .vramfs/stats. */
    struct stat st;
    if (stat(directory, &st) || st.st_ino != FS_ROOT_INO)
        return false;
    FILE *stats = helper_open_stats(directory);
    if (!stats)
        return false;
    char state[16] = "";
    bool lost = helper_find_line(stats, "state ", state, sizeof state) && !strcmp(state, "lost");
    bool found = helper_find_line(stats, "image ", image, room);
    fclose(stats);
    if (found && lost)
        log_warning("the volume is lost: %s stays as it was last saved", image);
    return found;
}

/* umount -i does the work, so that fstab's `user` and all flags mean what they always do. */
static int run_umount(int argc, char *const argv[])
{
    char **arguments = calloc((size_t)argc + 2, sizeof *arguments);
    int wait_status = -1, status = -ENOMEM;
    if (arguments) {
        arguments[0] = "umount";
        arguments[1] = "-i";
        for (int i = 1; i < argc; i++)
            arguments[i + 1] = argv[i];
        status = helper_run_program("/bin/umount", arguments, &wait_status);
        if (status == -ENOENT)
            status = helper_run_program("umount", arguments, &wait_status);
    }
    free((void *)arguments);
    if (status)
        log_error("cannot run umount: %s", strerror(-status));
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : MOUNT_EXIT_FAILURE;
}

static int umount_and_wait(int argc, char *const argv[], const char *image)
{
    struct image_watch watch;
    struct error error;
    bool watching = image_watch_begin(&watch, image);
    int exit_status = run_umount(argc, argv);
    if (!exit_status && !watching)
        log_warning("the lock of image %s is not found, so any save may still be under way", image);
    if (!exit_status && watching && image_await_save(image, &watch, &error)) {
        log_error("%s", error.text);
        exit_status = MOUNT_EXIT_FAILURE;
    }
    image_watch_end(&watch);
    return exit_status;
}

int umount_helper_run(int argc, char *argv[])
{
    char image[PATH_MAX];
    if (may_ask_daemon(argc, argv) && find_image(argv[1], image, sizeof image))
        return umount_and_wait(argc, argv, image);
    return run_umount(argc, argv);
}
