#include "cmd/vramctl/extract.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/vramctl/listeners.h"
#include "cmd/vramctl/progress.h"
#include "os/announce.h"
#include "text/words.h"
#include "tools/extract/extractor.h"
#include "tools/extract/options.h"

#define FLUSH_BYTES (64 * KIB)

static int open_archive(const char *path, struct error *error)
{
    int opened =
        strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY) : dup(STDIN_FILENO);
    int fd = opened < 0 ? -1 : fcntl(opened, F_DUPFD_CLOEXEC, CHILD_PASSED_FD + 1);
    int cause = errno;
    if (opened >= 0)
        close(opened);
    return fd < 0 ? error_set(error, -cause, "%.400s: %s", path, strerror(cause)) : fd;
}

static int make_directories(const char *path, bool *made, struct error *error)
{
    char *copy = strdup(path);
    if (!copy)
        return error_no_memory(error);
    int cause = 0;
    for (size_t end = 0; !cause && path[end];) {
        end += 1 + strcspn(path + end + 1, "/");
        copy[end] = '\0';
        bool missing = access(copy, F_OK), is_new = missing && !mkdir(copy, ACCESSPERMS);
        if (missing && !is_new && errno != EEXIST)
            cause = errno;
        if (path[end - 1] != '/') /* else it is the same directory again */
            *made = is_new;
        copy[end] = path[end];
    }
    free(copy);
    return cause ? error_set(error, -cause, "cannot extract to %.400s: %s", path, strerror(cause))
                 : 0;
}

/* The option goes first, since after a "--" among the other words it would be an operand. */
static bool add_made_directory_option(struct ctl_message *message)
{
    struct buf words = {0};
    words_add(&words, "--made-directory");
    buf_add(&words, message->words.data, message->words.length);
    buf_free(&message->words);
    message->words = words;
    return !words.failed;
}

static int print(enum ctl_channel channel, const char *data, size_t length, struct error *error)
{
    return printing_listener(NULL).take(NULL, channel, data, length, error);
}

/* In place of an output file, the job sends the paths of what it has made. */
static int take_frame(void *made, enum ctl_channel channel, const char *data, size_t length,
                      struct error *error)
{
    if (channel != CTL_FILE)
        return print(channel, data, length, error);
    return buf_add(made, data, length) ? 0 : error_no_memory(error);
}

static int run_job(int ctl, const struct ctl_message *message, const char *directory,
                   struct error *error)
{
    struct buf made = {0};
    struct listener listener = printing_listener(NULL);
    listener.take = take_frame;
    listener.context = &made;
    int status = call_daemon(ctl, message, &listener, error);
    int dir = directory && made.length ? open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (dir >= 0) {
        announce_files(dir, &made);
        close(dir);
    }
    buf_free(&made);
    return status;
}

static int ask_daemon(struct ctl_message *message, const struct request *request,
                      bool made_directory, struct locator *locator, struct error *error)
{
    /* The daemon would print times in its own time zone. */
    bool needs_our_zone =
        getenv("TZ") && !request->json && extract_options(request)->rules.settings.verbosity > 1;
    if (!strcmp(request->paths[0], "-") || needs_our_zone)
        return EXIT_NOT_OURS;
    struct place from = mount_locate(locator, request->paths[0]);
    struct place to = request->output ? mount_locate(locator, request->output) : (struct place){0};
    int status = EXIT_NOT_OURS;
    if (!from.binding.status &&
        (!request->output ||
         (!to.binding.status && from.mount == to.mount && !mount_is_read_only(to.real_path)))) {
        int ctl = BUF_ITEMS(&locator->mounts, struct mount)[from.mount].ctl;
        BUF_PUSH(&message->bindings, from.binding);
        if (request->output)
            BUF_PUSH(&message->bindings, to.binding);
        status =
            !message->bindings.failed && (!made_directory || add_made_directory_option(message))
                ? run_job(ctl, message, request->output, error)
                : error_no_memory(error);
    }
    free(from.real_path);
    free(to.real_path);
    return status;
}

static int show(void *context, struct ctl_progress progress)
{
    (void)context;
    progress_show(progress);
    return 0;
}

/* What vramctl prints itself, when no daemon answers. */
struct printer {
    struct buf out;
    struct document document;
    struct error *error;
};

static int flush(struct printer *printer, struct error *error)
{
    int status = print_answer(&printer->out, error);
    buf_truncate(&printer->out, 0);
    return status;
}

static int flush_listing(void *context, const char *complaint)
{
    struct printer *printer = context;
    int status =
        complaint || printer->out.length >= FLUSH_BYTES ? flush(printer, printer->error) : 0;
    if (status || !complaint)
        return status;
    struct buf line = {0};
    buf_printf(&line, "%s: %s\n", operation_extract.name, complaint);
    status = line.failed ? error_no_memory(printer->error)
                         : print(CTL_STDERR, line.data, line.length, printer->error);
    buf_free(&line);
    return status;
}

/* Ends the same JSON document as the daemon's extract job prints. */
static void end_document(struct document *document, struct extracted result, const char *warning,
                         const char *failure)
{
    document_number(document, "members", result.members);
    document_number(document, "bytes", result.bytes);
    document_string(document, "ran_on", "host");
    if (warning)
        document_string(document, "warning", warning);
    if (failure)
        document_string(document, "error", failure);
    document_number(document, "exit_status", failure != NULL);
    document_close(document);
}

/* Runs vramfs-extract if `status` is EXIT_NOT_OURS, and prints the result or the failure. */
static int answer(const struct request *request, struct extractor_order order, int status,
                  struct error *error)
{
    struct printer printer = {.document.out = &printer.out, .error = error};
    struct listing listing = {&printer.document, request->json, order.rules->settings.verbosity,
                              flush_listing, .context = &printer};
    struct extracted result = {0};
    struct error words, unprinted;
    order.listing = &listing;
    if (request->json) {
        document_open_object(&printer.document, NULL);
        document_string(&printer.document, "operation", request->operation->name);
    }
    if (status == EXIT_NOT_OURS) {
        error_format(error, "the listing could not be printed");
        progress_begin(-1, request->operation->name);
        status = extractor_run(&order, &result, error);
        progress_end();
    }
    listing_end(&listing);
    const char *warning = extracted_warning(&result, order.name, &words) ? words.text : NULL;
    if (request->json)
        end_document(&printer.document, result, warning, status ? error->text : NULL);
    int printed = flush(&printer, status ? &unprinted : error);
    if (warning)
        fprintf(stderr, "%s: %s\n", request->operation->name, warning);
    buf_free(&printer.out);
    return status ? status : printed;
}

int extract_command(struct ctl_message *message, const struct request *request,
                    struct locator *locator, struct error *error)
{
    struct extractor_order order = {.name = request->paths[0],
                                    .directory = request->output ? request->output : "",
                                    .rules = &extract_options(request)->rules,
                                    .watch = show};
    order.fd = open_archive(order.name, error);
    int status =
        order.fd < 0 ? order.fd : make_directories(order.directory, &order.made_directory, error);
    if (status || (status = ask_daemon(message, request, order.made_directory, locator, error)) ==
                      EXIT_NOT_OURS)
        status = answer(request, order, status, error);
    if (order.fd >= 0)
        close(order.fd);
    return status;
}
