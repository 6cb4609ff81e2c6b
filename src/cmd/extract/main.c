/*
 * vramfs-extract extracts an archive on the host, with the user's rights, so that the archive
 * libraries never run in the daemon. vramctl or the daemon starts it; tools/extract/extractor.h has
 * the protocol.
 *
 *   dispatch.c     tells the format, and picks one of the next four readers
 *   own_tar.c      a tar, with the daemon's own parser
 *   zip.c          a zip, with zip_body.c, zip_name.c and zip_prefix.c
 *   library.c      any other archive, with libarchive and entry.c
 *   single_file.c  one compressed file that is no archive
 *   input.c        reads the file, and decompresses it with decoder.c or libarchive
 *   host.c         makes the files, for tools/extract/tree.c
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "cmd/extract/internal.h"
#include "proto/request.h"

#define REPORT_INTERVAL (50 * MILLISECOND)
#define TIDY_SECONDS 1

enum {
    NAME = 1,
    DIRECTORY,
    MOUNTPOINT,
    ARCHIVE
};

static struct extractor_report report;
static volatile sig_atomic_t cancelled;

/* The alarm leaves time to remove a temporary name and finish the directories, but ends a hang. */
static void cancel(int number)
{
    (void)number;
    if (!cancelled)
        alarm(TIDY_SECONDS);
    cancelled = true;
}

static bool send_report(void)
{
    return TEMP_FAILURE_RETRY(send(STDIN_FILENO, &report, sizeof report, MSG_NOSIGNAL)) ==
           sizeof report;
}

int report_progress(struct input *input, uint64_t position)
{
    static uint64_t due;
    if (clock_now() >= due) {
        due = clock_now() + REPORT_INTERVAL;
        report.progress.done_bytes = (input->pass * input->size + position) / input->passes;
        report.progress.total_bytes = input->size;
        if (!send_report())
            cancel(SIGPIPE);
    }
    return cancelled ? error_set(input->error, -ECANCELED, "the job was cancelled") : 0;
}

static bool receive(void *data, size_t length)
{
    return !length || recv(STDIN_FILENO, data, length, MSG_WAITALL) == (ssize_t)length;
}

static int confine(const struct extractor_setup *setup, bool for_daemon)
{
    gid_t *groups = calloc((size_t)setup->group_count + 1, sizeof *groups);
    struct child_rights rights = {setup->uid, setup->gid, groups, setup->group_count};
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = cancel}, NULL);
    signal(SIGXFSZ, SIG_IGN);
    if (for_daemon)
        umask(setup->umask);
    bool confined = groups && receive(groups, rights.group_count * sizeof *groups) &&
                    child_confine(setup->parent, for_daemon ? &rights : NULL, SIGTERM);
    free(groups);
    return confined ? 0
                    : error_set(&report.error, -EPERM, "cannot confine " EXTRACTOR_NAME ": %s",
                                strerror(errno));
}

/*
 * Opens a path below `root`, and fails with ESTALE unless it is the very inode that the daemon
 * meant, whatever has been renamed or mounted since.
 */
static int open_on_mount(int root, const char *path, uint64_t flags, uint64_t ino)
{
    struct open_how how = {.flags = flags, .resolve = RESOLVE_BENEATH | RESOLVE_NO_XDEV};
    struct stat st;
    struct statfs volume;
    path += strspn(path, "/");
    int fd = (int)syscall(SYS_openat2, root, *path ? path : ".", &how, sizeof how);
    if (fd < 0 || (!fstat(fd, &st) && st.st_ino == ino && !fstatfs(fd, &volume) &&
                   volume.f_type == FUSE_SUPER_MAGIC))
        return fd;
    close(fd);
    errno = ESTALE;
    return -1;
}

static int cannot(const char *what, const char *path)
{
    int cause = errno;
    return error_set(&report.error, -cause, "cannot %s %.400s: %s", what, path, strerror(cause));
}

/* The caller may be unable to reach the mount point, so it is opened before rights are dropped. */
static int open_files(char **arguments, const struct extractor_setup *setup, int *archive,
                      int *directory)
{
    bool for_daemon = arguments[MOUNTPOINT];
    int root = for_daemon ? open(arguments[MOUNTPOINT], O_PATH | O_DIRECTORY) : AT_FDCWD;
    int status = root == -1 ? cannot("reach", arguments[MOUNTPOINT]) : confine(setup, for_daemon);
    if (status)
        return status;
    *archive = for_daemon ? open_on_mount(root, arguments[ARCHIVE], O_RDONLY | O_NONBLOCK,
                                          setup->archive_ino)
                          : CHILD_PASSED_FD;
    if (*archive < 0)
        return cannot("read", arguments[NAME]);
    *directory = for_daemon ? open_on_mount(root, arguments[DIRECTORY], O_PATH | O_DIRECTORY,
                                            setup->directory_ino)
                            : open(arguments[DIRECTORY], O_PATH | O_DIRECTORY);
    return *directory < 0 ? cannot("extract to", arguments[DIRECTORY]) : 0;
}

static int run(char **arguments, const struct extractor_setup *setup)
{
    struct host_node root = {.dir = -1};
    struct input input = {.name = arguments[NAME], .error = &report.error, .passes = 1};
    int status = open_files(arguments, setup, &input.fd, &root.fd);
    if (status)
        return status;
    struct tree tree = {.target = &host_target,
                        .root = &root,
                        .error = &report.error,
                        .keeps_root = !setup->made_directory};
    status = tree_finish(&tree, extract_input(&input, &tree));
    input.warnings |= tree.lost_acl ? WARNING_LOST_ACL : 0;
    report.result = (struct extracted){tree.members, tree.bytes, input.warnings};
    input_close(&input);
    return status;
}

int main(int argc, char **argv)
{
    struct extractor_setup setup;
    if ((argc != DIRECTORY + 1 && argc != ARCHIVE + 1) || !receive(&setup, sizeof setup)) {
        fputs(EXTRACTOR_NAME ": this is a part of 'vramctl extract'; run that instead\n", stderr);
        return EXIT_USAGE;
    }
    report.status =
        setup.version == EXTRACTOR_VERSION
            ? run(argv, &setup)
            : error_set(&report.error, -EPROTO, EXTRACTOR_NAME " is of another version of vramfs");
    report.ended = true;
    return send_report() ? EXIT_SUCCESS : EXIT_FAILURE;
}
