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
 *   output.c       takes the members from the readers, and holds them until they are checked
 *   host.c         makes the files, for tools/extract/tree.c
 *   writer.c       writes large files on a second thread
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "cmd/extract/internal.h"
#include "proto/request.h"

#define REPORT_INTERVAL (50 * MILLISECOND)
#define RECORD_BATCH_BYTES (64 * KIB)
#define TIDY_SECONDS 1

enum {
    NAME = 1,
    DIRECTORY,
    MOUNTPOINT,
    ARCHIVE
};

static struct extractor_report report;
static struct selection_rules rules;
static struct output output;
static volatile sig_atomic_t cancelled;

/* The alarm leaves time to remove a temporary name and finish the directories, but ends a hang. */
static void cancel(int number)
{
    (void)number;
    if (!cancelled)
        alarm(TIDY_SECONDS);
    cancelled = true;
}

/* Returns where a batch of whole records that starts at `at` should end. */
static size_t end_of_batch(const struct buf *records, size_t at)
{
    struct record record;
    for (size_t start = at; at < records->length && at - start < RECORD_BATCH_BYTES;) {
        memcpy(&record, records->data + at, sizeof record);
        at += sizeof record + record.text_bytes;
    }
    return at;
}

/* Sends as many reports as the records need, and at least one. */
static bool send_report(bool ended)
{
    struct buf *records = &output.selection.records;
    size_t at = 0;
    bool sent;
    if (records->failed) /* the last record may be incomplete */
        buf_truncate(records, 0);
    do {
        report.record_bytes = end_of_batch(records, at) - at;
        report.ended = ended && at + report.record_bytes == records->length;
        sent = child_send(STDIN_FILENO, &report, sizeof report) &&
               child_send(STDIN_FILENO, buf_string(records) + at, report.record_bytes);
        at += report.record_bytes;
    } while (sent && at < records->length);
    buf_truncate(records, 0);
    return sent;
}

int report_progress(struct input *input, uint64_t position)
{
    static uint64_t due;
    if (clock_now() >= due || output.selection.records.length >= RECORD_BATCH_BYTES) {
        due = clock_now() + REPORT_INTERVAL;
        report.progress.done_bytes = max_u64(
            report.progress.done_bytes, (input->pass * input->size + position) / input->passes);
        report.progress.total_bytes = input->size;
        if (!send_report(false))
            cancel(SIGPIPE);
    }
    return cancelled ? error_set(input->error, -ECANCELED, "the job was cancelled") : 0;
}

static int confine(const struct extractor_setup *setup, bool for_daemon)
{
    gid_t *groups = calloc((size_t)setup->group_count + 1, sizeof *groups);
    struct child_rights rights = {setup->uid, setup->gid, groups, setup->group_count};
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = cancel}, NULL);
    signal(SIGXFSZ, SIG_IGN);
    if (for_daemon)
        umask(setup->umask);
    bool confined = groups && child_receive(groups, rights.group_count * sizeof *groups) &&
                    child_receive_into(&rules.names, setup->name_bytes) &&
                    child_receive_into(&rules.exclusions, setup->exclusion_bytes) &&
                    child_confine(setup->parent, for_daemon ? &rights : NULL, SIGTERM);
    free(groups);
    return confined ? 0
                    : error_set(&report.error, -EPERM, "cannot confine " EXTRACTOR_NAME ": %s",
                                strerror(errno));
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
    *archive = for_daemon ? child_open_on_mount(root, arguments[ARCHIVE], O_RDONLY | O_NONBLOCK,
                                                setup->archive_ino)
                          : CHILD_PASSED_FD;
    if (*archive < 0)
        return cannot("read", arguments[NAME]);
    if (!selection_makes_files(&rules))
        return 0;
    *directory = for_daemon ? child_open_on_mount(root, arguments[DIRECTORY], O_PATH | O_DIRECTORY,
                                                  setup->directory_ino)
                            : open(arguments[DIRECTORY], O_PATH | O_DIRECTORY);
    return *directory < 0 ? cannot("extract to", arguments[DIRECTORY]) : 0;
}

static int run(char **arguments, const struct extractor_setup *setup)
{
    static struct host_node root = {.dir = -1};
    struct input input = {.name = arguments[NAME], .error = &report.error, .passes = 1};
    rules.settings = setup->settings;
    int status = open_files(arguments, setup, &input.fd, &root.fd);
    if (status)
        return status;
    struct tree *tree = &output.tree;
    struct selection *selection = &output.selection;
    if ((status = selection_init(selection, &rules, &report.error)))
        return status;
    *tree = (struct tree){.target = &host_target,
                          .root = &root,
                          .error = &report.error,
                          .keeps_root = !setup->made_directory};
    tree_select(tree, selection);
    status = tree_finish(tree, extract_input(&input, &output));
    input.warnings |= tree->lost_acl ? WARNING_LOST_ACL : 0;
    report.result = selection_makes_files(&rules)
                        ? (struct extracted){tree->members, tree->bytes, input.warnings}
                        : (struct extracted){selection->members, selection->bytes, input.warnings};
    input_close(&input);
    return status;
}

int main(int argc, char **argv)
{
    struct extractor_setup setup;
    if ((argc != DIRECTORY + 1 && argc != ARCHIVE + 1) || !child_receive(&setup, sizeof setup)) {
        fputs(EXTRACTOR_NAME ": this is a part of 'vramctl extract'; run that instead\n", stderr);
        return EXIT_USAGE;
    }
    report.status =
        setup.version == EXTRACTOR_VERSION
            ? run(argv, &setup)
            : error_set(&report.error, -EPROTO, EXTRACTOR_NAME " is of another version of vramfs");
    return send_report(true) ? EXIT_SUCCESS : EXIT_FAILURE;
}
