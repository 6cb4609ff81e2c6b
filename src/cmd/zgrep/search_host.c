/* One thread feeds the file's text to the system's grep, while the task's own takes the output. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/vramctl/system_grep.h"
#include "cmd/zgrep/feed.h"
#include "cmd/zgrep/search.h"
#include "os/child.h"
#include "os/io.h"
#include "text/words.h"

#define PIPE_BYTES (512 << 10)
#define READ_BYTES (64 * KIB)
#define STREAMS 3

/* The ends of the pipes to grep, by the number that they have there. A closed one is -1. */
struct pipes {
    int ours[STREAMS], theirs[STREAMS];
};

struct feeder {
    int from, to;
    struct sieve sieve;
    int status;
    struct error error;
};

static void close_ends(int *ends)
{
    for (int i = 0; i < STREAMS; i++) {
        close_if_open(ends[i]);
        ends[i] = -1;
    }
}

static int open_pipes(struct pipes *pipes)
{
    *pipes = (struct pipes){{-1, -1, -1}, {-1, -1, -1}};
    for (int i = 0; i < STREAMS; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC))
            return -errno;
        pipes->ours[i] = ends[i == STDIN_FILENO];
        pipes->theirs[i] = ends[i != STDIN_FILENO];
    }
    /* If this is refused, the search only switches between processes more often. */
    fcntl(pipes->ours[STDIN_FILENO], F_SETPIPE_SZ, PIPE_BYTES);
    return 0;
}

static int start_grep(pid_t *pid, const struct plan *plan, const char *name, const int *streams)
{
    struct buf words = {0};
    buf_add(&words, plan->host_words.data, plan->host_words.length);
    buf_add_string(&words, "--label=");
    words_add(&words, name);
    char **arguments = words_to_arguments(&words);
    int status = arguments ? child_spawn_with_streams(pid, plan->grep_path.data,
                                                      (const char *const *)arguments, streams)
                           : -ENOMEM;
    free(arguments);
    buf_free(&words);
    return status;
}

static void *run_feeder(void *context)
{
    struct feeder *feeder = context;
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);
    feeder->status = feed_text(feeder->from, feeder->to, feeder->sieve, &feeder->error);
    close(feeder->to);
    return NULL;
}

static int take_output(const int *streams, struct section *section)
{
    struct pollfd ends[] = {{streams[STDOUT_FILENO], POLLIN, 0},
                            {streams[STDERR_FILENO], POLLIN, 0}};
    char data[READ_BYTES];
    while (ends[0].fd >= 0 || ends[1].fd >= 0) {
        if (TEMP_FAILURE_RETRY(poll(ends, ARRAY_LEN(ends), -1)) < 0)
            return -errno;
        struct pollfd *ready = ends[0].revents ? &ends[0] : &ends[1];
        ssize_t got = TEMP_FAILURE_RETRY(read(ready->fd, data, sizeof data));
        if (got < 0)
            return -errno;
        if (!got)
            ready->fd = -1;
        else if (ready == ends)
            section_print(section, data, (size_t)got);
        else
            buf_add(&section->messages, data, (size_t)got);
    }
    return 0;
}

/* grep reads only a pipe, so its own errors are about the patterns or memory, and end the search.
 */
static int await_grep(pid_t pid, struct section *section)
{
    int how;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &how, 0)) < 0)
        return -errno;
    if (WIFSIGNALED(how)) {
        section->fatal = true;
        buf_printf(&section->messages, "grep: the system's grep died (%s)\n",
                   strsignal(WTERMSIG(how)));
    } else {
        section->found = !WEXITSTATUS(how);
        section->fatal = WEXITSTATUS(how) > GREP_EXIT_NOTHING_FOUND;
    }
    return 0;
}

/* The feeder starts first, so that it decodes while grep is being loaded. */
static int search_file(const struct plan *plan, int fd, const char *name, struct pipes *pipes,
                       struct section *section)
{
    struct feeder feeder = {.from = fd, .to = pipes->ours[STDIN_FILENO], .sieve = plan->sieve};
    pthread_t thread;
    int status = -pthread_create(&thread, NULL, run_feeder, &feeder);
    if (status)
        return status;
    pipes->ours[STDIN_FILENO] = -1;
    pid_t pid = 0;
    status = start_grep(&pid, plan, name, pipes->theirs);
    close_ends(pipes->theirs);
    if (!status) {
        status = take_output(pipes->ours, section);
        close_ends(pipes->ours);
        int awaited = await_grep(pid, section);
        status = status ? status : awaited;
    }
    pthread_join(thread, NULL);
    if (feeder.status)
        section_file_error(section, name, feeder.error.text);
    return status;
}

static void search_with_pipes(const struct plan *plan, int fd, const char *name,
                              struct section *section)
{
    struct pipes pipes;
    int status = open_pipes(&pipes);
    if (!status)
        status = search_file(plan, fd, name, &pipes, section);
    close_ends(pipes.ours);
    close_ends(pipes.theirs);
    if (status) {
        struct error error;
        error_format(&error, "cannot run %.400s: %s", plan->grep_path.data, strerror(-status));
        section_fatal(section, error.text);
    }
}

/* Searching such a file would go on until the disk is full. */
static bool is_the_output(int fd, const struct grep_options *options)
{
    struct stat in, out;
    return options->report == GREP_REPORT_LINES && options->max_count > 1 && !fstat(fd, &in) &&
           S_ISREG(in.st_mode) && !fstat(STDOUT_FILENO, &out) && in.st_dev == out.st_dev &&
           in.st_ino == out.st_ino;
}

void search_on_host(const struct plan *plan, const struct task *task, struct section *section)
{
    const struct grep_options *options = grep_options(section->report->request);
    const char *name = task->paths.data;
    if (task->standard_input) {
        name = options->label ? options->label : "(standard input)";
        section_await_turn(section); /* it may be named twice */
    }
    int fd = task->standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                  : open(name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0) {
        section_file_error(section, name, strerror(errno));
        return;
    }
    if (is_the_output(fd, options))
        section_file_error(section, name, "input file is also the output");
    else
        search_with_pipes(plan, fd, name, section);
    close(fd);
}
