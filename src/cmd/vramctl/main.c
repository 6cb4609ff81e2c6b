/* vramctl: finds the mounts that its paths are on, and has their daemons do the work. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/vramctl/attachments.h"
#include "cmd/vramctl/blockdev.h"
#include "cmd/vramctl/compress.h"
#include "cmd/vramctl/environment.h"
#include "cmd/vramctl/extract.h"
#include "cmd/vramctl/grep.h"
#include "cmd/vramctl/listeners.h"
#include "cmd/vramctl/login/enable.h"
#include "cmd/vramctl/login/unit.h"
#include "cmd/vramctl/run.h"
#include "cmd/vramctl/top/top.h"
#include "cmd/vramctl/unmount/unmount.h"
#include "cmd/vramctl/volumes/default_mount.h"
#include "cmd/vramctl/volumes/list.h"
#include "cmd/vramctl/web.h"
#include "image/options.h"
#include "lib/command.h"
#include "stats/options.h"
#include "text/words.h"
#include "tools/compress/options.h"
#include "tools/extract/options.h"
#include "tools/grep/options.h"
#include "tools/hash/options.h"
#include "tools/table.h"

/*
 * Commands that vramctl runs by itself, with no job in a daemon. `run` returns an exit status, or a
 * negative errno.
 */
static const struct local_command {
    const struct operation *syntax;
    int (*run)(const struct request *request, struct error *error);
} local_commands[] = {
    {&operation_list, list_command},         {&operation_enable, enable_command},
    {&operation_disable, disable_command},   {&operation_run, run_command},
    {&operation_blockdev, blockdev_command}, {&operation_web, web_command},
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
    if (request->operation == &operation_grep && grep_is_pointless(request))
        return GREP_EXIT_NOTHING_FOUND;
    for (size_t i = 0; i < request->path_count; i++) {
        int error = command->places[i].binding.status;
        struct buf room = {0};
        if (!request->silent || error == -EMEDIUMTYPE)
            fprintf(stderr, "%s: %s: %s\n", request->operation->name,
                    request_shown_name(request, request->paths[i], &room),
                    request_path_error(error));
        buf_free(&room);
    }
    return request->operation->failure_status;
}

static int run_jobs(struct command *command, struct output *output, struct error *error)
{
    struct listener listener = printing_listener(output);
    return command_run(command, output->binding, &listener, error);
}

static int run_unmount(struct command *command, struct mount *mount, struct output *output,
                       struct error *error)
{
    int status = unmount_confirm(mount, command->places, &command->request, error);
    if (!status)
        status = unmount_prepare(mount, save_options(&command->request)->wait, error);
    if (!status)
        status = unmount_finish(mount, run_jobs(command, output, error), error);
    return status == -EBUSY ? unmount_report_busy(mount, error) : status;
}

/* Runs `save` or `unmount`, which need steps of our own around the job. */
static int run_saving(struct command *command, struct output *output, struct error *error)
{
    struct mount *mount = BUF_ITEMS(&command->locator.mounts, struct mount);
    int status = save_prepare(mount, output, error);
    if (status)
        return status;
    return command->request.operation == &operation_save
               ? run_jobs(command, output, error)
               : run_unmount(command, mount, output, error);
}

/*
 * `hash --check` needs a daemon to print its results even if all the listed files are gone. This
 * tries the mount of the working directory, and then that of the first list.
 */
static void locate_near_list(struct command *command)
{
    const char *near[] = {
        ".", BUF_ITEMS(&hash_options(&command->request)->lists, struct hash_list)->name};
    for (size_t i = 0; i < ARRAY_LEN(near) && !command->locator.mounts.length; i++)
        free(mount_locate(&command->locator, near[i]).real_path);
}

/* Returns an exit status, or a negative errno. */
static int run_request(struct command *command, struct output *output, struct error *error)
{
    const struct request *request = &command->request;
    if (request->help)
        return print_help(request->operation, error);
    const struct local_command *local = find_local(request->operation->name);
    if (local)
        return local->run(request, error);
    if (request->operation == &operation_extract)
        return extract_command(&command->message, request, &command->locator, error);
    if (request->operation == &operation_compress || request->operation == &operation_decompress)
        return compress_command(request);
    if (request->operation == &operation_top)
        return top_command(request, error);
    int status = command_locate(command, error);
    if (status)
        return status;
    if (request->operation == &operation_hash && hash_options(request)->check)
        locate_near_list(command);

    size_t mount_count = BUF_COUNT(&command->locator.mounts, struct mount);
    if (!mount_count && request->operation == &operation_unmount &&
        (status = unmount_dead(request, command->places, error)) <= 0)
        return status;
    if (!mount_count)
        return report_paths(command);
    if (mount_count > 1 && request->json)
        return error_set(error, -EXDEV, "--json takes the paths of one mount at a time");
    if (mount_count > 1 && request->output)
        return error_set(error, -EXDEV, "it takes the paths of one mount at a time");
    status = request->output ? output_open(output, &command->locator, request, error) : 0;
    const struct operation *operation = request->operation;
    if (!status && (operation == &operation_save || operation == &operation_unmount))
        return run_saving(command, output, error);
    return status ? status : run_jobs(command, output, error);
}

static int run_operation(const struct operation *operation, char **arguments)
{
    struct command command = {.message.operation = operation};
    struct output output = {0};
    environment_add_options(operation, &command.message.words);
    size_t implied_bytes = command.message.words.length;
    for (; *arguments; arguments++)
        words_add(&command.message.words, *arguments);
    struct error error;
    if (operation == &operation_grep && grep_hand_over(&command, implied_bytes, &error)) {
        fprintf(stderr, "%s: %s\n", operation->name, error.text);
        command_free(&command);
        return operation->failure_status;
    }
    struct request_loader loader = attachments_loader(&command.message);
    int status = default_mount_supply(operation, &command.message.words, &error);
    if (!status)
        status =
            request_parse(&command.request, operation, &command.message.words, &loader, &error);
    if (status) {
        fprintf(stderr, "%s: %s\n", operation->name, error.text);
        if (status == -EINVAL)
            fprintf(stderr, "Try 'vramctl %s --help'.\n", operation->name);
        status = request_failure_status(operation, status);
    } else if ((status = run_request(&command, &output, &error)) < 0) {
        fprintf(stderr, "%s: %s\n", operation->name, error.text);
        status = operation->failure_status;
    }
    output_close(&output);
    attachments_free(&command.message);
    command_free(&command);
    return status;
}

int main(int argc, char **argv)
{
    if (argc && !strcmp(basename(argv[0]), operation_grep.name))
        return run_operation(&operation_grep, argv + 1);
    login_unit_main(argc, argv);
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
    fprintf(stderr, "vramctl: unknown command '%s'%s\nTry 'vramctl --help'.\n", argv[1],
            *argv[1] == '-' ? "; options come after the command" : "");
    return EXIT_USAGE;
}
