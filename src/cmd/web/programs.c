#include "cmd/web/programs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/sibling.h"
#include "text/json.h"

static int arrange(posix_spawn_file_actions_t *actions, int directory, int output, int errors)
{
    int cause = directory < 0 ? posix_spawn_file_actions_addchdir_np(actions, "/")
                              : posix_spawn_file_actions_addfchdir_np(actions, directory);
    if (!cause && !(cause = posix_spawn_file_actions_adddup2(actions, output, STDOUT_FILENO)) &&
        !(cause = posix_spawn_file_actions_adddup2(actions, errors, STDERR_FILENO)) &&
        !(cause =
              posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0)))
        cause = posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1);
    return cause;
}

/* A session of its own keeps Ctrl-C, which ends the server, from ending a save or a browser. */
static int spawn(pid_t *pid, const char *path, const char *const *arguments,
                 const posix_spawn_file_actions_t *actions)
{
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    int cause = posix_spawnattr_init(&attributes);
    if (cause)
        return cause;
    if (!(cause = posix_spawnattr_setsigmask(&attributes, &none)) &&
        !(cause =
              posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID)))
        cause = posix_spawnp(pid, path, actions, &attributes, (char *const *)arguments, environ);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

pid_t program_start(const char *const *arguments, int directory, int output, int errors)
{
    char sibling[PATH_MAX];
    bool ours = !strcmp(*arguments, "vramfs") || !strcmp(*arguments, "vramctl");
    posix_spawn_file_actions_t actions;
    pid_t pid = 0;
    int cause = ours ? -sibling_path(*arguments, sibling) : 0;
    if (cause || (cause = posix_spawn_file_actions_init(&actions)))
        return -cause;
    if (!(cause = arrange(&actions, directory, output, errors)))
        cause = spawn(&pid, ours ? sibling : *arguments, arguments, &actions);
    posix_spawn_file_actions_destroy(&actions);
    return cause ? -cause : pid;
}

static int collect(int fd, int status, struct buf *out)
{
    if (!status && !lseek(fd, 0, SEEK_SET))
        return exchange_slurp(fd, out);
    close_if_open(fd);
    return status ? status : -EIO;
}

/* The output goes to files, since a daemon that the program leaves behind could keep a pipe open.
 */
int program_capture(const char *const *arguments, int directory, struct program_result *result,
                    struct error *error)
{
    *result = (struct program_result){0};
    int output = memfd_create("output", MFD_CLOEXEC), errors = memfd_create("errors", MFD_CLOEXEC);
    pid_t pid =
        output < 0 || errors < 0 ? -errno : program_start(arguments, directory, output, errors);
    int outcome = 0;
    int status = pid < 0 ? pid : TEMP_FAILURE_RETRY(waitpid(pid, &outcome, 0)) < 0 ? -errno : 0;
    result->exit_status = WIFEXITED(outcome) ? WEXITSTATUS(outcome) : 128 + WTERMSIG(outcome);
    status = collect(errors, collect(output, status, &result->output), &result->errors);
    return status ? error_set(error, -EIO, "cannot run %s: %s", *arguments, strerror(-status)) : 0;
}

void program_result_free(struct program_result *result)
{
    buf_free(&result->output);
    buf_free(&result->errors);
}

int program_answer(struct exchange *exchange, const char *const *arguments, int directory,
                   bool must_succeed)
{
    struct program_result result;
    int status = program_capture(arguments, directory, &result, &exchange->error);
    buf_printf(&exchange->json, "{\"exit_status\": %d, \"output\": ", result.exit_status);
    json_add_string(&exchange->json, buf_string(&result.output));
    buf_add_string(&exchange->json, ", \"errors\": ");
    json_add_string(&exchange->json, buf_string(&result.errors));
    buf_add_char(&exchange->json, '}');
    if (!status && must_succeed && result.exit_status)
        status = error_set(&exchange->error, -EINVAL, "%.600s",
                           result.errors.length ? result.errors.data : "the program was killed");
    program_result_free(&result);
    return status;
}
