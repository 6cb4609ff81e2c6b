/* Requests about whole volumes. Most run the command that a user would type. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cmd/vramctl/listeners.h"
#include "cmd/web/paths.h"
#include "cmd/web/programs.h"
#include "cmd/web/routes.h"
#include "lib/command.h"
#include "stats/options.h"
#include "text/json.h"
#include "text/words.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static int answer_volumes(struct exchange *exchange)
{
    return program_answer(exchange, WORDS("vramctl", "list", "--json"), -1, false);
}

static int answer_devices(struct exchange *exchange)
{
    return program_answer(exchange, WORDS("vramfs", "--list-devices"), -1, false);
}

static int answer_check(struct exchange *exchange)
{
    return program_answer(exchange, WORDS("vramfs", "--check"), -1, false);
}

static int answer_home(struct exchange *exchange)
{
    const char *home = getenv("HOME");
    buf_add_string(&exchange->json, "{\"home\": ");
    json_add_string(&exchange->json, home && *home == '/' ? home : "");
    buf_add_char(&exchange->json, '}');
    return 0;
}

/* Watching */

static int add_top(struct exchange *exchange)
{
    struct command command = {.message.operation = &operation_top};
    struct collected_answer answer = {0};
    struct listener listener = collecting_listener(&answer);
    words_add(&command.message.words, "--json");
    words_add(&command.message.words, exchange->mount);
    int status = request_parse(&command.request, &operation_top, &command.message.words, NULL,
                               &exchange->error);
    if (!status && !(status = command_locate(&command, &exchange->error)))
        status = command.locator.mounts.length
                     ? command_run(&command, (struct binding){0}, &listener, &exchange->error)
                     : exchange_fail(exchange, exchange->mount, -command.places->binding.status);
    if (status > 0)
        status = error_set(&exchange->error, -EIO, "%.600s", buf_string(&answer.messages));
    buf_add_string(&exchange->json, buf_string(&answer.output));
    buf_free(&answer.output);
    buf_free(&answer.messages);
    command_free(&command);
    return status;
}

static int answer_sample(struct exchange *exchange)
{
    buf_add_string(&exchange->json, "{\"figures\": ");
    int status = add_top(exchange);
    if (status)
        return status;
    buf_add_string(&exchange->json, ", \"trace\": ");
    status =
        exchange_slurp(paths_open_any(exchange, ".vramfs/trace.json", O_RDONLY), &exchange->json);
    buf_add_char(&exchange->json, '}');
    return status ? exchange_fail(exchange, exchange->mount, -status) : 0;
}

/* Making a volume */

/* An absolute path cannot be taken for an option. */
static int get_path(struct exchange *exchange, const char *key, const char **path)
{
    *path = exchange_argument(exchange, key);
    if (*path && **path != '/')
        return error_set(&exchange->error, -EINVAL, "'%.400s' must start with / or ~/", *path);
    return 0;
}

static int get_number(struct exchange *exchange, const char *key, const char **digits)
{
    int status = exchange_require(exchange, key, digits);
    if (!status && (*digits)[strspn(*digits, "0123456789")])
        return error_set(&exchange->error, -EINVAL, "the %s must be a whole number", key);
    return status;
}

static int make_folder(struct exchange *exchange, const char *path)
{
    int status = program_answer(exchange, WORDS("mkdir", "-p", "--", path), -1, true);
    buf_truncate(&exchange->json, 0);
    return status;
}

/* A mount would hide the files of its folder, which looks like their loss. */
static int check_empty(struct exchange *exchange, const char *folder)
{
    struct program_result found;
    int status = program_capture(WORDS("find", "-H", folder, "-mindepth", "1", "-print", "-quit"),
                                 -1, &found, &exchange->error);
    if (!status && found.output.length)
        status = error_set(&exchange->error, -ENOTEMPTY,
                           "%.400s is not empty, and the volume would hide what is in it", folder);
    program_result_free(&found);
    return status;
}

/* Answers with the mount point as `vramctl list` has it, since the folder may lie behind a link. */
static int answer_mounted(struct exchange *exchange, const char *folder)
{
    char path[PATH_MAX];
    buf_truncate(&exchange->json, 0);
    buf_add_string(&exchange->json, "{\"mount\": ");
    json_add_string(&exchange->json, realpath(folder, path) ? path : folder);
    buf_add_char(&exchange->json, '}');
    return 0;
}

static int answer_mount(struct exchange *exchange)
{
    const char *folder, *size, *device, *image, *backing;
    int status;
    if ((status = exchange_require(exchange, "folder", &folder)) ||
        (status = get_path(exchange, "folder", &folder)) ||
        (status = get_path(exchange, "image", &image)) ||
        (status = get_path(exchange, "backing", &backing)) ||
        (status = get_number(exchange, "size", &size)) ||
        (status = get_number(exchange, "device", &device)))
        return status;
    if (!paths_check_mount(exchange, folder))
        return error_set(&exchange->error, -EEXIST, "a volume is mounted at %.400s already",
                         folder);
    if ((status = make_folder(exchange, folder)) ||
        ((!backing || strcmp(backing, folder) != 0) && (status = check_empty(exchange, folder))))
        return status;

    bool at_login = exchange_argument(exchange, "login");
    const char *words[16] = {"vramctl", at_login ? "enable" : "vramfs", folder, size, "--device",
                             device};
    const char **end = words + 6;
    if (exchange_argument(exchange, "compress"))
        *end++ = "--compress", *end++ = "--dedup";
    if (image)
        *end++ = "--image", *end++ = image, *end++ = "--save-every", *end++ = "5m";
    if (backing)
        *end++ = "--backing", *end++ = backing;
    status = program_answer(exchange, words + !at_login, -1, true);
    return status ? status : answer_mounted(exchange, folder);
}

/* Changing one. These hold no descriptor of the mount, which would keep it busy. */

/* Runs the command that the route is named after. `last` is an argument after the mount, or NULL.
 */
static int run_on_mount(struct exchange *exchange, const char *last)
{
    const char *mount;
    int status = exchange_require(exchange, "volume", &mount);
    if (status || (status = paths_check_mount(exchange, mount)))
        return status;
    return program_answer(exchange, WORDS("vramctl", exchange->route->name, "--", mount, last), -1,
                          true);
}

static int answer_command(struct exchange *exchange)
{
    return run_on_mount(exchange, NULL);
}

/* These two are for a volume that is enabled for login, which need not be mounted. */
static int answer_login(struct exchange *exchange)
{
    const char *mount;
    int status = exchange_require(exchange, "volume", &mount);
    if (status || (status = get_path(exchange, "volume", &mount)))
        return status;
    return program_answer(exchange, WORDS("vramctl", exchange->route->name, mount), -1, true);
}

static int answer_resize(struct exchange *exchange)
{
    const char *size;
    int status = get_number(exchange, "size", &size);
    return status ? status : run_on_mount(exchange, size);
}

static int answer_save(struct exchange *exchange)
{
    const char *file;
    int status = get_path(exchange, "file", &file);
    if (!status && file && !access(file, F_OK) && !exchange_argument(exchange, "replace"))
        return exchange_fail(exchange, file, EEXIST);
    return status ? status : run_on_mount(exchange, file);
}

const struct route volume_routes[] = {
    {"GET", "volumes", .answer = answer_volumes},
    {"GET", "devices", .answer = answer_devices},
    {"GET", "home", .answer = answer_home},
    {"GET", "sample", answer_sample, .on_volume = true},
    {"POST", "check", .answer = answer_check},
    {"POST", "mount", .answer = answer_mount},
    {"POST", "save", .answer = answer_save},
    {"POST", "resize", .answer = answer_resize},
    {"POST", "release", .answer = answer_command},
    {"POST", "reclaim", .answer = answer_command},
    {"POST", "unmount", .answer = answer_command},
    {"POST", "enable", .answer = answer_login},
    {"POST", "disable", .answer = answer_login},
    {0},
};
