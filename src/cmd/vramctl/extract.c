#include "cmd/vramctl/extract.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json.h"
#include "base/words.h"
#include "cmd/vramctl/listeners.h"
#include "cmd/vramctl/progress.h"
#include "tools/extract/extractor.h"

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

static int ask_daemon(struct ctl_message *message, const struct request *request,
                      bool made_directory, struct locator *locator, struct error *error)
{
    if (!strcmp(request->paths[0], "-"))
        return EXIT_NOT_OURS;
    struct place from = mount_locate(locator, request->paths[0]);
    struct place to = mount_locate(locator, request->output);
    int status = EXIT_NOT_OURS;
    if (!from.binding.status && !to.binding.status && from.mount == to.mount &&
        !mount_is_read_only(to.real_path)) {
        int ctl = BUF_ITEMS(&locator->mounts, struct mount)[from.mount].ctl;
        struct output none = {0};
        struct listener listener = printing_listener(&none);
        BUF_PUSH(&message->bindings, from.binding);
        status = BUF_PUSH(&message->bindings, to.binding) &&
                         (!made_directory || add_made_directory_option(message))
                     ? call_daemon(ctl, message, &listener, error)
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

static void add_text(struct buf *out, const char *key, const char *text)
{
    if (!text)
        return;
    buf_printf(out, "\"%s\": \"", key);
    json_add_escaped(out, text, strlen(text));
    buf_add_string(out, "\", ");
}

/* Prints the same JSON document as the daemon's extract job. */
static int print_result(struct extracted result, const char *warning, const char *failure)
{
    struct buf out = {0};
    buf_printf(&out,
               "{\"operation\": \"extract\", \"members\": %" PRIu64 ", \"bytes\": %" PRIu64
               ", \"ran_on\": \"host\", ",
               result.members, result.bytes);
    add_text(&out, "warning", warning);
    add_text(&out, "error", failure);
    buf_printf(&out, "\"exit_status\": %d}", failure != NULL);
    int status = out.failed ? -ENOMEM : puts(out.data) < 0 || fflush(stdout) ? -errno : 0;
    buf_free(&out);
    return status;
}

int extract_command(struct ctl_message *message, const struct request *request,
                    struct locator *locator, struct error *error)
{
    struct extractor_order order = {
        .name = request->paths[0], .directory = request->output, .watch = show};
    struct extracted result = {0};
    order.fd = open_archive(order.name, error);
    int status =
        order.fd < 0 ? order.fd : make_directories(order.directory, &order.made_directory, error);
    bool answered = !status && (status = ask_daemon(message, request, order.made_directory, locator,
                                                    error)) != EXIT_NOT_OURS;
    if (status == EXIT_NOT_OURS) {
        progress_begin(-1, request->operation->name);
        status = extractor_run(&order, &result, error);
        progress_end();
    }
    if (order.fd >= 0)
        close(order.fd);
    struct error words;
    const char *warning = extracted_warning(&result, order.name, &words) ? words.text : NULL;
    if (warning)
        fprintf(stderr, "%s: %s\n", request->operation->name, warning);
    int printed =
        answered || !request->json ? 0 : print_result(result, warning, status ? error->text : NULL);
    return status || !printed ? status
                              : error_set(error, printed, "write error: %s", strerror(-printed));
}
