/*
 * The vramfs program. It chooses between mounting, its other actions and acting as a mount helper,
 * and puts the daemon in the background.
 */
#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/mount/mount_helper.h"
#include "cmd/mount/remount.h"
#include "cmd/mount/umount_helper.h"
#include "cmd/vramfs/check.h"
#include "cmd/vramfs/compress_bench.h"
#include "cmd/vramfs/link_bench.h"
#include "cmd/vramfs/run.h"
#include "cmd/vramfs/service.h"
#include "fuse/daemon.h"
#include "job/announcer.h"
#include "os/heap.h"
#include "os/notify.h"
#include "tools/grep/match/matcher.h"

#define EXIT_USAGE 2

static int ready_fd = -1;

static int fail(const struct error *error, int exit_status)
{
    log_error("%s", error->text);
    notify_failure(error->text);
    return exit_status;
}

/* Lets go of the directory it was started in, which could otherwise not be unmounted. */
static bool leave_directory(void)
{
    return chdir("/") == 0;
}

static bool stay_attached(void)
{
    service_report_ready();
    return leave_directory();
}

/* Returns false if whoever asked for the mount has given up. */
static bool detach(void)
{
    int null = open("/dev/null", O_RDWR);
    if (null < 0 || !leave_directory() || setsid() < 0)
        return false;
    log_to_syslog();
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    if (null > STDERR_FILENO)
        close(null);
    bool told = write(ready_fd, "", 1) == 1;
    close(ready_fd);
    return told;
}

static int await_child(pid_t child, int from_child)
{
    char byte;
    int status = 0;
    if (TEMP_FAILURE_RETRY(read(from_child, &byte, 1)) == 1)
        return EXIT_SUCCESS;
    if (waitpid(child, &status, 0) == child && WIFSIGNALED(status))
        log_error("killed while starting (%s): the host may be out of memory; try a smaller size",
                  strsignal(WTERMSIG(status)));
    return EXIT_FAILURE;
}

static int run_mount(struct options *options)
{
    struct error error;
    if (!options->foreground) {
        /* Before the first OpenCL call: a driver's threads do not survive a fork. */
        int ends[2];
        pid_t child = pipe2(ends, O_CLOEXEC) ? -1 : fork();
        if (child < 0) {
            log_error("cannot go to the background: %s; try --foreground", strerror(errno));
            return EXIT_FAILURE;
        }
        close(ends[child ? 1 : 0]);
        if (child)
            return await_child(child, ends[0]);
        ready_fd = ends[1];
    }
    heap_init();
    if (daemon_run(options, options->foreground ? stay_attached : detach, &error))
        return fail(&error, EXIT_FAILURE);
    return EXIT_SUCCESS;
}

/*
 * Opens /dev/null on each standard descriptor that is closed. Otherwise a descriptor of ours could
 * take that number, and be lost when detach() replaces it.
 */
static void fill_standard_descriptors(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);
}

/* mount(8) passes on no PATH, and PoCL aborts if it finds no linker for a kernel. */
static int supply_search_path(struct error *error)
{
    const char *path = getenv("PATH");
    return (!path || !*path) && setenv("PATH", _PATH_STDPATH, 1) ? error_no_memory(error) : 0;
}

static int run_for_mount(int argc, char *argv[])
{
    struct options options;
    struct error error;
    if (argc == 2 && !strcmp(argv[1], "--help")) {
        mount_helper_print_help(stdout);
        return EXIT_SUCCESS;
    }
    int status = mount_helper_parse(argc, argv, &options, &error);
    if (status)
        return fail(&error, status == -ENOMEM ? MOUNT_EXIT_FAILURE : MOUNT_EXIT_USAGE);
    if (options.action == ACTION_REMOUNT && remount(&options, &error))
        return fail(&error, MOUNT_EXIT_FAILURE);
    return options.action == ACTION_MOUNT && run_mount(&options) ? MOUNT_EXIT_FAILURE
                                                                 : EXIT_SUCCESS;
}

int main(int argc, char *argv[])
{
    struct options options;
    struct error error;
    matcher_helper_main(argc, argv);
    watchdog_main(argc, argv);
    announcer_main(argc, argv);
    fill_standard_descriptors();
    service_adopt_journal();
    if (supply_search_path(&error))
        return fail(&error, EXIT_FAILURE);
    if (umount_helper_called(argc, argv))
        return umount_helper_run(argc, argv);
    if (mount_helper_called(argc, argv))
        return run_for_mount(argc, argv);
    int status = options_parse(argc, argv, &options, &error);
    if (status)
        return fail(&error, status == -ENOMEM ? EXIT_FAILURE : EXIT_USAGE);
    switch (options.action) {
    case ACTION_HELP:
        options_print_help(stdout);
        return EXIT_SUCCESS;
    case ACTION_VERSION:
        puts("vramfs " VRAMFS_VERSION);
        return EXIT_SUCCESS;
    case ACTION_LIST_DEVICES:
        return check_list_devices(stdout, &error) ? fail(&error, EXIT_FAILURE) : EXIT_SUCCESS;
    case ACTION_CHECK:
        return check_setup(&options, stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
    case ACTION_BENCH:
        return link_bench(options_device(&options), stdout, &error) ? fail(&error, EXIT_FAILURE)
                                                                    : EXIT_SUCCESS;
    case ACTION_BENCH_COMPRESSION:
        return compress_bench(options_device(&options), options.sample, stdout, &error)
                   ? fail(&error, EXIT_FAILURE)
                   : EXIT_SUCCESS;
    default:
        return run_mount(&options);
    }
}
