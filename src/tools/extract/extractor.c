/*
 * The parent's side of vramfs-extract. The program runs as the caller, so its reports are not
 * trusted.
 */
#include "tools/extract/extractor.h"
#include "os/sibling.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define WATCH_MILLISECONDS 10
#define TIDY_MILLISECONDS 80 /* how long a cancelled program gets to remove a temporary file */
#define LARGEST_ERRNO 4095

static int start(struct child *child, const struct extractor_order *order, struct error *error)
{
    char path[PATH_MAX];
    char *arguments[] = {EXTRACTOR_NAME,           (char *)order->name,
                         (char *)order->directory, (char *)order->mountpoint,
                         (char *)order->archive,   NULL};
    bool found = !sibling_path(EXTRACTOR_NAME, path);
    int status = found ? child_start(child, path, arguments, order->fd) : -ENOENT;
    return status ? error_set(error, status, "cannot start %.400s, which this archive needs: %s",
                              found ? path : EXTRACTOR_NAME, strerror(-status))
                  : 0;
}

/* Errors are ignored here: if sending fails, follow() finds that the reports end. */
static void send_setup(int socket, const struct extractor_order *order)
{
    const struct child_rights *rights = &order->rights;
    struct extractor_setup setup = {EXTRACTOR_VERSION,
                                    (uint32_t)rights->group_count,
                                    getpid(),
                                    rights->uid,
                                    rights->gid,
                                    order->umask,
                                    order->archive_ino,
                                    order->directory_ino,
                                    order->made_directory,
                                    order->rules->settings,
                                    order->rules->names.length,
                                    order->rules->exclusions.length};
    child_send(socket, &setup, sizeof setup);
    child_send(socket, rights->groups, rights->group_count * sizeof(gid_t));
    child_send(socket, order->rules->names.data, setup.name_bytes);
    child_send(socket, order->rules->exclusions.data, setup.exclusion_bytes);
}

/* Fails with -EPIPE if the bytes never come, or as `order->watch` does. */
static int receive(int socket, const struct extractor_order *order, struct ctl_progress progress,
                   void *data, size_t length)
{
    int status = 0;
    for (size_t have = 0; have < length && !(status = order->watch(order->context, progress));) {
        poll(&(struct pollfd){socket, POLLIN, 0}, 1, WATCH_MILLISECONDS);
        ssize_t got = recv(socket, (char *)data + have, length - have, MSG_DONTWAIT);
        if (!got || (got < 0 && errno != EAGAIN && errno != EINTR))
            return -EPIPE;
        have += got < 0 ? 0 : (size_t)got;
    }
    return status;
}

static int print_records(int socket, const struct extractor_order *order,
                         const struct extractor_report *report)
{
    struct buf records = {0};
    int status = report->record_bytes > EXTRACTOR_RECORD_BYTES ? -EPROTO
                 : !buf_extend(&records, report->record_bytes)
                     ? -ENOMEM
                     : receive(socket, order, report->progress, records.data, records.length);
    if (!status)
        status = listing_print(order->listing, &records);
    buf_free(&records);
    return status;
}

/* Reads reports until the last, and prints their records. */
static int follow(int socket, const struct extractor_order *order, struct extractor_report *report)
{
    int status = 0;
    while (!status && !report->ended) {
        status = receive(socket, order, report->progress, report, sizeof *report);
        if (!status && report->record_bytes)
            status = print_records(socket, order, report);
    }
    return status;
}

bool extracted_warning(const struct extracted *result, const char *name, struct error *warning)
{
    static const struct {
        enum extract_warning bit;
        const char *text;
    } texts[] = {
        {WARNING_NO_END_MARKER,
         "the tar's end marker is short or missing, so it may have been cut off"},
        {WARNING_TRAILING_BYTES, "bytes after the compressed data were ignored"},
        {WARNING_EARLIER_ZIP, "it holds more than one zip, and only the last was extracted"},
        {WARNING_LOST_ACL, "an ACL names someone unknown here or cannot be set, and was left out; "
                           "the group has its own rights, not the mask's"},
    };
    const char *separator = ": warning: ";
    error_format(warning, "%.300s", name);
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        struct error before = *warning;
        if (!(result->warnings & texts[i].bit))
            continue;
        error_format(warning, "%.500s%s%s", before.text, separator, texts[i].text);
        separator = "; ";
    }
    return result->warnings != 0;
}

int extractor_run(const struct extractor_order *order, struct extracted *result,
                  struct error *error)
{
    struct child child;
    struct extractor_report report = {0};
    int status = start(&child, order, error);
    if (status)
        return status;
    send_setup(child.socket, order);
    status = follow(child.socket, order, &report);
    if (status && status != -EPIPE && !kill(child.pid, SIGTERM))
        poll(&(struct pollfd){child.socket, POLLRDHUP, 0}, 1, TIDY_MILLISECONDS);
    int how = child_stop(&child);
    if (status == -EPIPE)
        return error_set(error, -EIO, "%.400s: " EXTRACTOR_NAME " died (%s) while reading it",
                         order->name, WIFSIGNALED(how) ? strsignal(WTERMSIG(how)) : "it gave up");
    if (status)
        return status;
    *result = report.result;
    if (report.status)
        error_format(error, "%.*s", (int)sizeof report.error.text - 1, report.error.text);
    return report.status <= 0 && report.status >= -LARGEST_ERRNO ? report.status : -EPROTO;
}
