/*
 * vramfs-zgrep does `vramctl grep --decompress`. It is a program of its own so that the
 * decompression libraries neither run in the daemon nor slow the start of vramctl, which replaces
 * itself with it.
 *
 *   plan.c           the options that the daemons and the system's grep get
 *   walk.c           lists the files, and sorts them into tasks
 *   search_device.c  has a daemon search the files that it can
 *   search_host.c    has the system's grep search one other file
 *   feed.c           gives it that file's text, through formats.c and sieve.c
 *   report.c         prints the tasks' outputs in order
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/sync.h"
#include "cmd/vramctl/attachments.h"
#include "cmd/zgrep/search.h"
#include "text/words.h"

/* A task that has finished keeps its thread until its turn, so there are more than cores. */
#define THREADS_PER_CORE 2
#define MAX_THREADS 64

struct search {
    struct plan plan;
    struct report report;
    pthread_mutex_t lock; /* for the two below */
    struct walk walk;
    uint64_t next_turn;
};

static void run_task(const struct plan *plan, const struct task *task, struct section *section)
{
    if (task->paths.failed)
        section_fatal(section, "out of host memory");
    else if (task->kind == TASK_DEVICE)
        search_on_device(plan, task, section);
    else if (task->kind == TASK_HOST)
        search_on_host(plan, task, section);
    else if (task->error != -EDEADLK)
        section_file_error(section, task->paths.data, strerror(-task->error));
    else if (!section->report->request->silent)
        buf_printf(&section->messages, "grep: %s" REQUEST_LOOP_WARNING "\n", task->paths.data);
}

static void *work(void *context)
{
    struct search *search = context;
    for (;;) {
        pthread_mutex_lock(&search->lock);
        struct task task = walk_next(&search->walk);
        struct section section = {.report = &search->report, .turn = search->next_turn++};
        pthread_mutex_unlock(&search->lock);
        if (!task.kind)
            return NULL;
        run_task(&search->plan, &task, &section);
        buf_free(&task.paths);
        section_end(&section);
    }
}

static size_t thread_count(const struct request *request)
{
    size_t count = min_u64((size_t)sync_cpu_count() * THREADS_PER_CORE, MAX_THREADS);
    return request->recursive ? count : min_u64(count, request->path_count);
}

/* If some threads cannot be started, the others do their work. */
static void work_on_all_cores(struct search *search)
{
    pthread_t threads[MAX_THREADS];
    size_t started = 0, wanted = thread_count(search->report.request);
    while (started + 1 < wanted && !pthread_create(&threads[started], NULL, work, search))
        started++;
    work(search);
    while (started)
        pthread_join(threads[--started], NULL);
}

/* Returns an exit status, or a negative errno. */
static int run(const struct ctl_message *message, const struct request *request,
               struct error *error)
{
    if (grep_is_pointless(request))
        return GREP_EXIT_NOTHING_FOUND;
    struct search search = {
        .report = {request, PTHREAD_MUTEX_INITIALIZER, .turn_passed = PTHREAD_COND_INITIALIZER},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .walk.request = request,
    };
    int status = plan_make(&search.plan, message, request, error);
    if (!status) {
        work_on_all_cores(&search);
        status = search.report.failed  ? operation_grep.failure_status
                 : search.report.found ? 0
                                       : GREP_EXIT_NOTHING_FOUND;
    }
    plan_free(&search.plan);
    walk_free(&search.walk);
    buf_free(&search.report.warnings);
    return status;
}

/* Keeps a pipe from getting the number of a closed standard stream, which still cannot be used. */
static bool reserve_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd ? O_RDONLY : O_WRONLY) < 0)
            return false;
    return true;
}

int main(int argc, char **argv)
{
    if (!reserve_standard_streams())
        return operation_grep.failure_status;
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, the greps' exit statuses would be lost */
    struct ctl_message message = {.operation = &operation_grep};
    for (int i = 1; i < argc; i++)
        words_add(&message.words, argv[i]);
    struct request request;
    struct error error;
    struct request_loader loader = attachments_loader(&message);
    int status = request_parse(&request, &operation_grep_on_host, &message.words, &loader, &error);
    if (!status && (request.help || request.json || !grep_options(&request)->decompress))
        status =
            error_set(&error, -EINVAL,
                      "vramfs-zgrep is a part of 'vramctl grep --decompress'; run that instead");
    if (!status)
        status = run(&message, &request, &error);
    if (status < 0)
        fprintf(stderr, "grep: %s\n%s", error.text,
                status == -EINVAL ? "Try 'vramctl grep --help'.\n" : "");
    request_free(&request);
    attachments_free(&message);
    ctl_message_free(&message);
    return status < 0 ? operation_grep.failure_status : status;
}
