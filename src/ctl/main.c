/* vramctl: finds the mounts that its paths are on, and has their daemons do the work. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/attach.h"
#include "ctl/blockdev.h"
#include "ctl/call.h"
#include "ctl/environment.h"
#include "ctl/extract.h"
#include "ctl/mount.h"
#include "ctl/top.h"
#include "ctl/unmount.h"
#include "request/words.h"

struct command {
    struct ctl_message message;
    struct request request;
    struct place *places; /* one for each path */
    struct locator locator;
    struct output output;
};

/* Commands that are no job of a daemon's. `run` returns an exit status, or a negative errno. */
static const struct local_command {
    const struct operation *syntax;
    int (*run)(const struct request *request, struct error *error);
} local_commands[] = {
    {&operation_blockdev, blockdev_command},
};

static const struct local_command *find_local(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(local_commands); i++)
        if (!strcmp(name, local_commands[i].syntax->name))
            return &local_commands[i];
    return NULL;
}

static void print_summary(FILE *to, const struct operation *operation)
{
    fprintf(to, "  %s %s\n      %s\n", operation->name, operation->synopsis, operation->summary);
}

static void print_usage(FILE *to)
{
    fputs("Usage: vramctl COMMAND [ARGUMENT]...\n"
          "Works on the files of a vramfs mount where they lie, in device memory.\n\n",
          to);
    for (size_t i = 0; i < OPERATION_COUNT; i++)
        print_summary(to, operations[i]);
    for (size_t i = 0; i < ARRAY_LEN(local_commands); i++)
        print_summary(to, local_commands[i].syntax);
    fputs("\nEvery command takes --json and --help. 'vramctl --version' prints the version.\n", to);
}

static int print_help(const struct operation *operation, struct error *error)
{
    struct buf text = {0};
    operation_describe(operation, &text);
    int status = text.failed ? error_no_memory(error) : 0;
    if (!status)
        printf("Usage: vramctl %s", text.data);
    buf_free(&text);
    return status;
}

/* With no path on a mount there is no daemon to say what is wrong with them. */
static int report_paths(const struct command *command)
{
    const struct request *request = &command->request;
    for (size_t i = 0; i < request->path_count; i++) {
        int error = command->places[i].binding.status;
        if (!request->silent || error == -EMEDIUMTYPE)
            fprintf(stderr, "%s: %s: %s\n", request->operation->name, request->paths[i],
                    request_path_error(error));
    }
    return request->operation->failure_status;
}

/*
 * Runs the paths from `*next` on, up to the first that is on a second mount, so that output keeps
 * their order. If none is on a mount, the first mount answers for them.
 */
static int run_stretch(struct command *command, size_t *next, struct error *error)
{
    size_t first = *next, end = first, count = command->request.path_count;
    const struct place *places = command->places;
    while (end < count && places[end].binding.status)
        end++;
    size_t mount = end < count ? places[end].mount : 0;
    while (end < count && (places[end].binding.status || places[end].mount == mount))
        end++;
    *next = end;

    struct buf *bindings = &command->message.bindings;
    buf_truncate(bindings, 0);
    for (size_t i = 0; i < count; i++) {
        struct binding binding = places[i].binding;
        if (i < first || i >= end)
            binding.status = BINDING_SKIP;
        if (!BUF_PUSH(bindings, binding))
            return error_no_memory(error);
    }
    if (command->request.output && !BUF_PUSH(bindings, command->output.binding))
        return error_no_memory(error);
    int ctl = BUF_ITEMS(&command->locator.mounts, struct mount)[mount].ctl;
    return call_daemon(ctl, &command->message, &command->output, error);
}

/* An error outranks success, which outranks grep's "nothing found". */
static int run_stretches(struct command *command, struct error *error)
{
    const struct request *request = &command->request;
    int failure = request->operation->failure_status, overall = 0;
    for (size_t next = 0; next < request->path_count;) {
        bool first = !next;
        int status = run_stretch(command, &next, error);
        if (status < 0 || (!status && request->grep.report == GREP_REPORT_NOTHING))
            return status;
        if (first || status >= failure || (!status && overall < failure))
            overall = status;
    }
    return overall;
}

/* For save and unmount. */
static int run_saving(struct command *command, struct error *error)
{
    struct mount *mount = BUF_ITEMS(&command->locator.mounts, struct mount);
    int status = save_prepare(mount, &command->output, error);
    if (status || command->request.operation->id == OPERATION_SAVE)
        return status ? status : run_stretches(command, error);
    status = unmount_prepare(mount, command->places, error);
    return status ? status : unmount_finish(mount, run_stretches(command, error), error);
}

/* A check needs a daemon for its verdicts even if all its files are gone. */
static void locate_near_list(struct command *command)
{
    const char *near[] = {".", BUF_ITEMS(&command->request.hash.lists, struct hash_list)->name};
    for (size_t i = 0; i < ARRAY_LEN(near) && !command->locator.mounts.length; i++)
        free(mount_locate(&command->locator, near[i]).real_path);
}

/* Returns an exit status, or a negative errno. */
static int run_request(struct command *command, struct error *error)
{
    const struct request *request = &command->request;
    if (request->help)
        return print_help(request->operation, error);
    const struct local_command *local = find_local(request->operation->name);
    if (local)
        return local->run(request, error);
    if (request->operation->id == OPERATION_EXTRACT)
        return extract_command(&command->message, request, &command->locator, error);
    if (request->operation->id == OPERATION_TOP)
        return top_command(request, error);
    command->places = calloc(request->path_count, sizeof *command->places);
    if (!command->places)
        return error_no_memory(error);
    command->locator.keeps_links = request->trees;
    for (size_t i = 0; i < request->path_count; i++)
        command->places[i] = mount_locate(&command->locator, request->paths[i]);
    if (request->hash.check)
        locate_near_list(command);

    size_t mount_count = BUF_COUNT(&command->locator.mounts, struct mount);
    if (!mount_count)
        return report_paths(command);
    if (mount_count > 1 && request->json)
        return error_set(error, -EXDEV, "--json takes the paths of one mount at a time");
    if (mount_count > 1 && request->output)
        return error_set(error, -EXDEV, "it takes the paths of one mount at a time");
    int status =
        request->output ? output_open(&command->output, &command->locator, request, error) : 0;
    enum operation_id id = request->operation->id;
    if (!status && (id == OPERATION_SAVE || id == OPERATION_UNMOUNT))
        return run_saving(command, error);
    return status ? status : run_stretches(command, error);
}

static void free_command(struct command *command)
{
    for (size_t i = 0; command->places && i < command->request.path_count; i++)
        free(command->places[i].real_path);
    free(command->places);
    output_close(&command->output);
    mount_close_all(&command->locator);
    request_free(&command->request);
    attach_free(&command->message);
    ctl_message_free(&command->message);
}

static int run_operation(const struct operation *operation, char **arguments)
{
    struct command command = {.message.operation = operation};
    environment_add_options(operation, &command.message.words);
    for (; *arguments; arguments++)
        words_add(&command.message.words, *arguments);
    struct error error;
    struct request_loader loader = attach_loader(&command.message);
    int status =
        request_parse(&command.request, operation, &command.message.words, &loader, &error);
    if (status) {
        fprintf(stderr, "%s: %s\n", operation->name, error.text);
        if (status == -EINVAL)
            fprintf(stderr, "Try 'vramctl %s --help'.\n", operation->name);
        status = request_failure_status(operation, status);
    } else if ((status = run_request(&command, &error)) < 0) {
        fprintf(stderr, "%s: %s\n", operation->name, error.text);
        status = operation->failure_status;
    }
    free_command(&command);
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    const struct local_command *local = find_local(argv[1]);
    const struct operation *operation = local ? local->syntax : operation_find(argv[1]);
    if (operation)
        return run_operation(operation, argv + 2);
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        print_usage(stdout);
        return 0;
    }
    if (!strcmp(argv[1], "--version")) {
        puts("vramctl " VRAMFS_VERSION);
        return 0;
    }
    fprintf(stderr, "vramctl: unknown command '%s'\nTry 'vramctl --help'.\n", argv[1]);
    return EXIT_USAGE;
}
